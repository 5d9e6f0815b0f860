from support.made_up import entry, evidence, raised, returned, run

from harness.base.model.observation import Rank, Stack
from harness.judge.locations import locate_failure

IN_PACKAGE = (
    'File "/work/bug.py", line 2, in <module>\n    widget.work()\n'
    'File "/lib/site-packages/widget/api.py", line 3, in work\n    load()\n'
    'File "/lib/site-packages/widget/core.py", line 9, in load\n    raise\n'
)


def location(*ranks):
    runs = [run(returned(), result="clean"), run(*ranks, result="symptom")]
    return locate_failure(entry(1, "F", evidence=evidence(*runs)))


def test_an_error_is_placed_in_the_innermost_function_of_a_package():
    rank = raised("KeyError", message="no row 12 in [3, 4]\nmore", traceback=IN_PACKAGE)
    assert location(rank) == ("KeyError", "widget/core.py:load", "no row  in ")


def test_a_recursion_error_is_placed_where_the_package_was_entered():
    assert location(raised("RecursionError", traceback=IN_PACKAGE)) == ("RecursionError", "widget/api.py:work", "")


def test_an_error_in_the_probe_is_placed_at_its_line():
    traceback = 'File "/work/bug.py", line 2, in <module>\n    assert total == 4\n'
    assert location(raised("AssertionError", traceback=traceback)).where == "assert total == 4"


def test_a_hang_is_placed_in_the_outermost_function_of_the_rank_that_still_runs():
    dump = 'File "/site-packages/widget/core.py", line 9 in spin\nFile "/site-packages/widget/api.py", line 3 in work'
    hanging = Rank(rank=1, outcome="running", stacks=(Stack(text=dump),))
    assert location(returned(), hanging) == ("running", "widget/api.py:work", "")


def test_a_clean_cell_has_no_location():
    assert locate_failure(entry(1, "G", evidence=evidence(run(returned(), result="clean")))) is None
