"""What `triage` makes of an issue's comments and rulings, and what it writes back. Cells are run by the test double."""

import pytest
from markdown_it import MarkdownIt

import harness

SCRIPT = "```python\nimport widget\nprint(widget.total())\n```\n"
ERROR = "OverflowError: the basket is full"
OVERFLOWS = "def total(*given): raise OverflowError('the basket is full')\n"
UNEXPLAINED = f"widget 2.0 gives a strange sum:\n{SCRIPT}"


def returning(value, name="total"):
    return f"def {name}(*given): return {value}\n"


def session(call, result):
    return f"```pycon\n>>> import widget\n>>> {call}\n{result}\n```\n"


def triage(double, github, **more):
    (row,) = harness.triage(github.address, double.options(runs=1), **more).rows
    return row.state, row.fixed_in


def prose_of(comment):
    """Return the text outside code, which is where GitHub looks for mentions."""
    blocks = MarkdownIt().parse(comment)
    spans = [span for block in blocks for span in block.children or []]
    return " ".join(span.content for span in spans if span.type == "text")


@pytest.fixture
def accepted_issue(double, github):
    """An issue whose change in 2.1 a maintainer has accepted as the fix."""
    double.releases({"2.0": returning(12), "2.1": returning(14)})
    address = github.open(UNEXPLAINED)
    triage(double, github)
    harness.accept(address, double.options(runs=1))


def test_backticks_in_an_error_do_not_let_a_comment_mention_anybody(double, github):
    message = "no ` room ``` ask @shop/owners"
    double.releases({"2.0": f"def total(): raise OverflowError({message!r})\n", "2.1": returning(12)})
    github.open(f"With widget 2.0:\n{SCRIPT}~~~\nOverflowError: {message}\n~~~\n", "Please look, @shop/owners")
    triage(double, github, comment=True)
    comment = github.comments[1]["body"]
    assert "@shop/owners" in comment
    assert "@shop" not in prose_of(comment)


def test_a_question_about_usage_gets_no_comment(double, github):
    double.releases({"2.0": returning(12), "2.1": returning(12)})
    pasted = session("widget.total()", "12")
    github.open(f"In widget 2.0 this gives euros. What should I call for cents?\n{pasted}", "Sums in cents?")
    assert triage(double, github, comment=True) == ("not-shown", None)
    assert github.writes == []


def test_a_maintainers_workaround_does_not_hide_the_fix(double, github):
    workaround = returning(14, "gross")
    double.releases({"2.0": returning(12) + workaround, "2.1": returning(14) + workaround})
    pasted = session("widget.total()", "12")
    github.open(f"With widget 2.0:\n{pasted}It should return `14`.\n")
    advice = session("widget.gross()", "14")
    github.add_comment(1, f"For the time being you can call:\n{advice}", author_association="OWNER")
    assert triage(double, github) == ("fixed", "2.1")


def test_an_issue_is_not_fixed_while_a_comments_variant_still_fails(double, github):
    half_fixed = "def total(unit):\n    if unit == 'kg': raise OverflowError('the basket is full')\n"
    double.releases({"2.0": OVERFLOWS, "2.1": half_fixed})
    github.open("With widget 2.0:\n" + session("widget.total('g')", ERROR))
    assert triage(double, github) == ("fixed", "2.1")
    github.add_comment(1, "It still fails in 2.1 with another unit:\n" + session("widget.total('kg')", ERROR))
    assert triage(double, github) == ("open", None)


def test_the_code_for_a_pasted_error_may_come_after_several_comments_without_any(double, github):
    double.releases({"2.0": OVERFLOWS, "2.1": returning(12)})
    github.open(f"Our till runs widget 2.0, and logs:\n```\n{ERROR}\n```\n")
    for text in ("+1", "We see that too.", "Is anybody on it?", f"I cut it down to:\n{SCRIPT}"):
        github.add_comment(1, text)
    assert triage(double, github) == ("fixed", "2.1")


@pytest.mark.usefixtures("accepted_issue")
def test_an_accepted_issue_is_open_again_when_the_old_value_comes_back(double, github):
    assert triage(double, github) == ("fixed", "2.1")
    double.releases({"2.2": returning(12)})
    assert triage(double, github) == ("open", None)


@pytest.mark.usefixtures("accepted_issue")
def test_the_comment_on_an_accepted_change_has_none_of_the_harnesss_own_terms(double, github):
    triage(double, github, comment=True)
    comment = github.comments[1]["body"]
    assert "Fixed in widget 2.1" in comment
    own_terms = ("not-reproduced", "other-failure", "instead_of", "exec(", "--fetch", "block 1", "`repro ")
    assert [term for term in own_terms if term in comment] == []


def test_deleting_the_ruling_on_a_maintainers_own_recipe_takes_the_fix_back(double, github):
    double.releases({"2.0": returning(12), "2.1": returning(14)})
    address = github.open(UNEXPLAINED)
    double.recipe("import widget\nprint(widget.total())\n", name="widget_1", symptom={"prints": "12"})
    triage(double, github)
    ruling = harness.accept(address, double.options(runs=1)).ruling
    assert triage(double, github) == ("fixed", "2.1")
    ruling.unlink()
    assert triage(double, github) == ("changed", None)
