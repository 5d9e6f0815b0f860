import pytest
from support.made_up import returned, run

from harness.base.model.observation import ObservedError, Statement
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.outcomes import StatementOutcome, outcomes, raising
from harness.reports.parsing.output_matcher import OutputMatcher
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.report import of_text
from harness.reports.parsing.steps import Step

CODE = "```python\nimport widget\nwidget.f()\n```\n"


def fenced(text):
    return f"\n```\n{text}\n```\n"


def error(name, message, raised_by="package"):
    return raising((ObservedError(type=name, message=message),), raised_by)


def group(*members):
    return raising(
        (ObservedError(type="ExceptionGroup", message="in a task (1 sub-exception)"), *(one.error for one in members)),
        "package",
    )


def weigh(text, did):
    parsed = parse(of_text("issue", "issue.md", text))
    evidence, interpretation = (
        OutputMatcher(parsed, {}),
        Interpretation(([one for one in parsed.steps if "widget." in one.code][-1],)),
    )
    return (
        "evidence"
        if evidence.proof(interpretation, 0, did)
        else "expected"
        if evidence.is_wished(interpretation, 0, did)
        else None
    )


@pytest.mark.parametrize(
    ("pasted", "did", "weight"),
    [
        (fenced("KeyError: 'x'"), error("KeyError", "'x'"), "evidence"),
        (fenced("KeyError: 'x'"), error("KeyError", "'y'"), None),
        (fenced("ValueError: too large"), error("OverflowError", "too large"), None),
        (fenced("ValueError: size 3"), error("ValueError", "size 4"), None),
        (fenced("ValueError: bad again"), error("ValueError", "bad"), None),
        (
            fenced("OSError: no /home/a/x.png at 0x7f00aa11"),
            error("OSError", "no /work/x.png at 0x55aa00ff"),
            "evidence",
        ),
        (fenced("RecursionError: too deep in comparison"), error("RecursionError", "too deep"), "evidence"),
        (fenced("\x1b[35mValueError\x1b[0m: bad\u00a0size"), error("ValueError", "bad size"), "evidence"),
        ("> E   pkg.errors.Odd: bad\n", error("pkg.Odd", "bad"), "evidence"),
        ("It raises a ValueError.\n", error("ValueError", ""), None),
        ("I expected a ValueError here.\n", error("ValueError", "bad"), "expected"),
        ("### Expected result\n" + fenced("ValueError: bad"), error("ValueError", "bad"), "expected"),
        (fenced("RuntimeError: too old"), error("RuntimeError", "too old", "check"), None),
        (fenced("NameError: name 'x' is not defined"), error("NameError", "name 'x' is not defined", "probe"), None),
        ("I'm stuck.\n", StatementOutcome("hang", "", raised_by="package"), None),
        ("It hangs.\n", StatementOutcome("hang", "", raised_by="package"), "evidence"),
        ("It hangs.\n", StatementOutcome("hang", "", raised_by="probe"), None),
        ("This should return 1. Traceback:" + fenced("ValueError: bad"), error("ValueError", "bad"), "evidence"),
        ("That should reproduce it:" + fenced("ValueError: bad"), error("ValueError", "bad"), "evidence"),
        ("On my laptop it is fine:" + fenced("42"), StatementOutcome("value", "42\n"), None),
        (fenced("KeyError: 'x'"), group(error("KeyError", "'x'")), "evidence"),
        (
            fenced("  | ExceptionGroup: in a task (1 sub-exception)\n    | KeyError: 'x'"),
            group(error("KeyError", "'y'")),
            None,
        ),
        (fenced("KeyError: \u2018x\u2019"), error("KeyError", "'x'"), "evidence"),
        ("It should raise an error.\n", error("ValueError", "bad"), "expected"),
        ("It should not raise an error.\n", error("ValueError", "bad"), None),
        ("It should be empty." + fenced("[1, 2]"), StatementOutcome("value", "[1, 2]\n"), "evidence"),
        ("Expected: `5`\n", StatementOutcome("value", "'5'\n"), None),
        ("I get:" + fenced("5") + "Expected: `'5'`\n", StatementOutcome("value", "'5'\n"), "expected"),
        ("I get:" + fenced("5") + "and it should be:" + fenced("4"), StatementOutcome("value", "5\n"), "evidence"),
        ("I get:" + fenced("5") + "and it should be:" + fenced("4"), StatementOutcome("value", "4\n"), "expected"),
        ("Expected: `True`\n", StatementOutcome("value", "True\n"), "expected"),
        ("It should return `4`, but I get `5`.\n", StatementOutcome("value", "4\n"), "expected"),
        ("It should return `4`, but I get `5`.\n", StatementOutcome("value", "5\n"), "evidence"),
        ("It gives 5 instead of 4 for this input.\n", StatementOutcome("value", "4\n"), "expected"),
        ("### Expected behavior\n\n4\n", StatementOutcome("value", "4\n"), "expected"),
        ("It should return `4` instead of `None`.\n", StatementOutcome("value", "None"), None),
        ("I expected it to work instead of raising an error.\n", error("KeyError", "'x'"), None),
        ("I don't expect an error here.\n", error("KeyError", "'x'"), None),
        ("It should raise an error.\n", error("AttributeError", "'NoneType' has no size"), None),
        ("### Expected behavior\n\nReturns `4`.\n", StatementOutcome("value", "4\n"), "expected"),
        ("It should not raise, and return `4`.\n", StatementOutcome("value", "4\n"), "expected"),
        ("I would expect `f()` to return `4`.\n", StatementOutcome("value", "4\n"), "expected"),
        ("Expected: `'2021-02-28 00:00'`\n", StatementOutcome("value", "'2021-02-28 00:00'\n"), "expected"),
        ("Expected: `'2021-02-28 00:00'`\n", StatementOutcome("value", "'2021-03-03 00:00'\n"), None),
        ("Expected: `array([1], dtype=int64)`\n", StatementOutcome("value", "array([1], dtype=object)\n"), None),
        ("Expected: `1000000.0`\n", StatementOutcome("value", "1000001.0\n"), None),
        ("Expected: `True`\n", StatementOutcome("value", "'True'\n"), None),
        ("It should work with `4`.\n", StatementOutcome("value", "4\n"), None),
        ("It should not return `4`.\n", StatementOutcome("value", "4\n"), None),
        ("There are 5 of them, or `5`.\n", StatementOutcome("value", "5\n"), None),
    ],
)
def test_only_what_was_pasted_as_having_happened_is_evidence(pasted, did, weight):
    assert weigh(CODE + pasted, did) == weight


@pytest.mark.parametrize(("printed", "weight"), [("3", "evidence"), ("4", "expected"), ("34", None)])
def test_a_comment_can_give_both_values(printed, weight):
    assert (
        weigh(fenced("import widget\nprint(widget.f())  # 3, expected 4"), StatementOutcome("value", printed)) == weight
    )


@pytest.mark.parametrize(
    "below",
    ["3  # should be 4", "3 <- wrong, expected 4", "3 (should be 4)", "3 \u2190 expected: 4", "3 but it should be 4"],
)
@pytest.mark.parametrize(("printed", "weight"), [("3", "evidence"), ("4", "expected"), ("5", None)])
def test_a_remark_may_follow_a_pasted_value(below, printed, weight):
    assert weigh(fenced(f">>> widget.f()\n{below}"), StatementOutcome("value", printed)) == weight


def after(code, kind, message, **more):
    """What two statements did, of which the first failed."""
    first = Statement(number=0, error=ObservedError(type=kind, message=message))
    steps = (Step(code), Step("table.size()"))
    return outcomes(Interpretation(steps), run(returned(statements=(first, Statement(number=1, printed="0")), **more)))


@pytest.mark.parametrize(
    ("kind", "message", "lacks"),
    [
        ("FileNotFoundError", "[Errno 2] No such file or directory: 'a.csv'", "a file"),
        ("ValueError", "Unable to find '/data/train.json'", "a file"),
        ("OSError", "Network is unreachable", "the network or a program"),
        ("ConnectionError", "connection to port 5432 refused", "the network or a program"),
        ("FileNotFoundError", "No such file or directory: '/usr/lib/site-packages/widget/a.json'", None),
        ("ValueError", "could not find a constructor", None),
    ],
)
def test_what_a_statement_lacks_the_later_ones_on_its_result_lack_too(kind, message, lacks):
    assert [did.lacks for did in after("table = widget.load()", kind, message).values()] == [lacks, lacks]


@pytest.mark.parametrize("line", ["assert False", "self.fail('see above')", "raise"])
def test_a_failure_on_purpose_is_no_error(line):
    traceback = f'  File "/work/issue.py", line 1, in <module>\n    {line}\nAssertionError\n'
    statement = Statement(number=0, error=ObservedError(type="AssertionError", message=""), traceback=traceback)
    (did,) = outcomes(Interpretation((Step("test()"),)), run(returned(statements=(statement,)))).values()
    assert weigh(CODE + fenced("AssertionError"), did) is None
