import pytest
from support.made_up import returned, run

from harness.model.observation import Seen, Statement
from harness.reading.evidence import Evidence
from harness.reading.outcomes import Did, outcomes
from harness.reading.parsed import parse
from harness.reading.reading import Reading
from harness.reading.report import of_text
from harness.reading.steps import Step

CODE = "```python\nimport widget\nwidget.f()\n```\n"


def fenced(text):
    return f"\n```\n{text}\n```\n"


def raising(name, message, raised_by="package"):
    return Did("error", f"{name}: {message}", Seen(type=name, message=message), raised_by)


def weigh(text, did):
    parsed = parse(of_text("issue", "issue.md", text))
    evidence, step = Evidence(parsed, {}), [one for one in parsed.steps if "widget." in one.code][-1]
    return "evidence" if evidence.proof(step, did) else "expected" if evidence.is_expected(step, did) else None


@pytest.mark.parametrize(
    ("pasted", "did", "weight"),
    [
        (fenced("KeyError: 'x'"), raising("KeyError", "'x'"), "evidence"),
        (fenced("KeyError: 'x'"), raising("KeyError", "'y'"), None),
        (fenced("ValueError: too large"), raising("OverflowError", "too large"), None),
        (fenced("ValueError: size 3"), raising("ValueError", "size 4"), None),
        (fenced("ValueError: bad again"), raising("ValueError", "bad"), None),
        (
            fenced("OSError: no /home/a/x.png at 0x7f00aa11"),
            raising("OSError", "no /work/x.png at 0x55aa00ff"),
            "evidence",
        ),
        (fenced("RecursionError: too deep in comparison"), raising("RecursionError", "too deep"), "evidence"),
        (fenced("\x1b[35mValueError\x1b[0m: bad\u00a0size"), raising("ValueError", "bad size"), "evidence"),
        ("> E   pkg.errors.Odd: bad\n", raising("pkg.Odd", "bad"), "evidence"),
        ("It raises a ValueError.\n", raising("ValueError", ""), None),
        ("I expected a ValueError here.\n", raising("ValueError", "bad"), "expected"),
        ("### Expected result\n" + fenced("ValueError: bad"), raising("ValueError", "bad"), "expected"),
        (fenced("RuntimeError: too old"), raising("RuntimeError", "too old", "check"), None),
        (fenced("NameError: name 'x' is not defined"), raising("NameError", "name 'x' is not defined", "probe"), None),
        ("I'm stuck.\n", Did("hang", "", raised_by="package"), None),
        ("It hangs.\n", Did("hang", "", raised_by="package"), "evidence"),
        ("It hangs.\n", Did("hang", "", raised_by="probe"), None),
        ("This should return 1. Traceback:" + fenced("ValueError: bad"), raising("ValueError", "bad"), "evidence"),
        ("That should reproduce it:" + fenced("ValueError: bad"), raising("ValueError", "bad"), "evidence"),
        ("On my laptop it is fine:" + fenced("42"), Did("value", "42\n"), "expected"),
        ("I get:" + fenced("5") + "and it should be:" + fenced("4"), Did("value", "5\n"), "evidence"),
        ("I get:" + fenced("5") + "and it should be:" + fenced("4"), Did("value", "4\n"), "expected"),
        ("Expected: `True`\n", Did("value", "True\n"), "expected"),
        ("It should return `4`, but I get `5`.\n", Did("value", "4\n"), "expected"),
        ("It should return `4`, but I get `5`.\n", Did("value", "5\n"), None),
        ("It should work with `4`.\n", Did("value", "4\n"), None),
        ("It should not return `4`.\n", Did("value", "4\n"), None),
        ("There are 5 of them, or `5`.\n", Did("value", "5\n"), None),
    ],
)
def test_only_what_was_pasted_as_having_happened_is_evidence(pasted, did, weight):
    assert weigh(CODE + pasted, did) == weight


@pytest.mark.parametrize(("printed", "weight"), [("3", "evidence"), ("4", "expected"), ("34", None)])
def test_a_comment_can_give_both_values(printed, weight):
    assert weigh(fenced("import widget\nprint(widget.f())  # 3, expected 4"), Did("value", printed)) == weight


@pytest.mark.parametrize("line", ["assert False", "self.fail('see above')", "raise"])
def test_a_failure_on_purpose_is_no_error(line):
    traceback = f'  File "/work/issue.py", line 1, in <module>\n    {line}\nAssertionError\n'
    statement = Statement(number=0, error=Seen(type="AssertionError", message=""), traceback=traceback)
    (did,) = outcomes(Reading((Step("test()"),)), run(returned(statements=(statement,)))).values()
    assert weigh(CODE + fenced("AssertionError"), did) is None
