import pytest
from support.made_up import entry, evidence, raised, record, returned, run

from harness.base.model.observation import Statement
from harness.base.model.record import About
from harness.results.pages.runs import failing_statement, flaky_hash_seed, output_sections, source_lines

TRACEBACK = """\
  File "/work/bug.py", line 3, in <module>
    1)
  File "/lib/site-packages/widget/outer.py", line 1, in outer
    inner()
  File "/lib/site-packages/widget/inner.py", line 2, in inner
    numpy.mean()
  File "/lib/site-packages/numpy/core.py", line 3, in mean
    raise ValueError
ValueError: the bug"""
PROBE = "if True:\n    work(\n    1)\nlast()\n"


@pytest.mark.parametrize(("subject", "file"), [("widget", "widget/inner.py"), ("gadget", "numpy/core.py")])
def test_the_source_line_is_the_innermost_of_the_subject_or_else_of_any_package(subject, file):
    both_ranks = run(raised(traceback=TRACEBACK), raised(rank=1, traceback=TRACEBACK))
    assert [line.file for line in source_lines(both_ranks, subject)] == [file]


@pytest.mark.parametrize(
    ("probe", "rank", "statement"),
    [
        (PROBE, raised(traceback=TRACEBACK), "work(\n1)"),
        (PROBE, returned(statements=(Statement(number=0),)), "last()"),
        (PROBE, returned(), ""),
        ("print 1", raised(traceback=TRACEBACK), ""),
    ],
)
def test_the_failing_statement_is_quoted_whole_if_it_is_known(probe, rank, statement):
    made = record("", about=About(probe="bug.py", files={"bug.py": probe}))
    assert failing_statement(made, run(rank)) == statement


@pytest.mark.parametrize(("sign", "seed"), [("F", "2"), ("B", None)])
def test_only_a_flaky_cell_keeps_the_seed_of_its_failing_run(sign, seed):
    runs = [run(returned(hash_seed="1"), result="clean"), run(raised(hash_seed="2"), result="symptom")]
    assert flaky_hash_seed(entry(1, sign, evidence=evidence(*runs))) == seed


@pytest.mark.parametrize(("stderr", "title"), [(TRACEBACK, "rank 0, stderr"), ("", "rank 0, traceback")])
def test_a_traceback_is_shown_once(stderr, title):
    assert output_sections(run(raised(traceback=TRACEBACK, stderr=stderr))) == [(title, TRACEBACK)]


def test_a_dependency_whose_name_is_part_of_the_subjects_is_not_taken_for_it():
    traceback = TRACEBACK.replace("widget/", "torchvision/").replace("numpy/", "torch/")
    (line,) = source_lines(run(raised(traceback=traceback)), "torchvision")
    assert line.file == "torchvision/inner.py"
