import pytest

from harness.base.model.report import Post
from harness.reports.parsing.blocks import Block
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.steps import Step


def typed(code="f()", block=1, comment=None, result=""):
    return Step(code, "typed", Block(Post(text="", comment=comment), code, number=block), result=result)


def session(*blocks):
    """Make a session with one block for each text. A line may give its result after " -> "."""
    steps = []
    for number, text in enumerate(blocks, 1):
        block = Block(Post(text=""), text, number=number)
        for line in text.split("\n"):
            code, _, result = line.partition(" -> ")
            steps.append(Step(code, "typed", block, result=result))
    return Interpretation(tuple(steps))


@pytest.mark.parametrize(
    ("steps", "origin"),
    [
        ([typed(), typed()], "from the 1st code block of the issue"),
        ([typed(block=2), typed(block=3), typed(block=12)], "from the 2nd, 3rd and 12th code blocks of the issue"),
        ([typed(block=0)], "from the text of the issue"),
        (
            [typed(), typed(block=0), typed(comment=7)],
            "from the 1st code block and the text of the issue and from the 1st code block of comment 7",
        ),
    ],
)
def test_the_description_names_the_blocks_and_their_posts(steps, origin):
    assert Interpretation(tuple(steps)).describe() == [f"The code was taken {origin}."]


def test_a_long_list_of_comments_is_cut_short():
    (sentence,) = Interpretation(tuple(typed(comment=number) for number in range(1, 7))).describe()
    assert sentence.endswith("of comment 4 and from elsewhere in the thread.")


@pytest.mark.parametrize(
    ("written_by", "sentence"),
    [
        (None, "The probe is mine.py, and not the reporter's own code."),
        ("small", "The probe was written by the model small."),
    ],
)
def test_a_supplied_probe_is_not_attributed_to_the_report(written_by, sentence):
    assert Interpretation((typed(),), supplied_probe_name="mine.py", written_by=written_by).describe() == [sentence]


def test_the_description_lists_added_steps_and_files():
    interpretation = Interpretation((Step("import numpy as np"),), files={"a.csv": ""})
    assert interpretation.describe() == ["The harness added `import numpy as np`.", "Files written for it: a.csv."]


def test_a_shell_script_fails_if_any_of_its_commands_does():
    source = Interpretation((Step("false"), Step("true")), "shell").source
    assert source == "exec 2>&1\nset +e\nstatus=0\ntrap 'status=$?' ERR\nfalse\ntrue\nexit $status\n"


def test_the_imports_of_its_files_count_but_the_files_themselves_do_not():
    interpretation = Interpretation((Step("import os, app.views, widget"),), files={"app/views.py": "import yaml"})
    assert interpretation.imports == ("widget", "yaml")


def test_a_statement_is_added_after_the_setup():
    interpretation = Interpretation((Step("set_up()"), Step("f()")), setup_step_count=1)
    assert interpretation.with_statements(["import widget"]).source == "set_up()\nimport widget\nf()\n"


def test_a_step_needs_what_defines_or_may_change_its_names():
    interpretation = session("import widget\nrows = []\nspare = 1\nrows.append(2)\nlen(rows) -> 1", "widget.f(rows)")
    assert interpretation.needed_for(5) == [0, 1, 3, 5]


def test_a_step_needs_the_side_effects_in_its_own_block():
    assert session("seed(0)", "set_mode('fast')\nversion() -> 1\nf()").needed_for(3) == [1, 3]


@pytest.mark.parametrize(("second_block", "kept"), [("a = 2\nf(a)", [0, 2, 3]), ("b = 2\nf(a)", [0, 1, 2, 3])])
def test_other_blocks_are_dropped_unless_a_name_would_be_undefined(second_block, kept):
    assert session("from widget import f\na = 1", second_block).within_block([0, 1, 2, 3]) == kept


@pytest.mark.parametrize(
    ("call", "module"), [("print(np.sum(load()))", "numpy"), ("load(np.pi)", "widget"), ("print(1)", None)]
)
def test_the_called_module_is_that_of_the_outermost_call(call, module):
    assert session(f"import numpy as np\nfrom widget import load\n{call}").called_module(2) == module
