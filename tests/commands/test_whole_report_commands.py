"""Reports whose program is a shell command. These need a real engine."""

from pathlib import Path

import pytest
from support.lab import BAD, GOOD

import harness
from harness.base.model.state import State
from harness.commands.try_it import try_it
from harness.judge.claims import claims
from harness.reports.parsing.flags import Flags

UNUSED = "a.py:1: W1 the name os is never used"
LONG = "a.py:7: W2 this line has more than eighty characters"


def publish(lab, version, *lines, more=""):
    output = "\n".join(lines)
    code = f"def main(): print({output!r})\n{more}"
    lab.index.publish("widget", version, code, scripts={"widget": "widget:main"})


def claim_of(record):
    return claims(record).state, record.fixed_in or record.changed_in


def tried(lab, text):
    return claim_of(try_it(str(lab.write("issue.md", text)), Flags(), lab.options(runs=1)).record)


def rechecked(lab):
    return claim_of(harness.recheck(["issue"], lab.options(runs=1))[0].record)


@pytest.mark.parametrize(
    ("old", "half"),
    [((UNUSED, LONG), (UNUSED,)), ((UNUSED, LONG), (LONG,)), (("error: cannot read it",), ("error: no luck today",))],
    ids=["the first stays", "the second stays", "another diagnostic"],
)
def test_a_command_that_still_complains_is_not_fixed(lab, old, half):
    text = "# widget 1.0 complains\n```\n$ widget check\n{}\n```\n".format("\n".join(old))
    publish(lab, "1.0", *old)
    assert tried(lab, text) == (State.OPEN, None)
    publish(lab, "1.1", *half)
    assert rechecked(lab) == (State.CHANGED, "1.1")
    assert tried(lab, text) == (State.CHANGED, "1.1")
    publish(lab, "1.2", "all done")
    assert tried(lab, text)[0] is State.FIXED


def test_a_failure_that_the_recipe_cannot_watch_makes_the_fix_a_change(lab):
    publish(lab, "1.0", "error: cannot read it", more=BAD)
    publish(lab, "1.1", "all done", more=GOOD)
    text = "# widget 1.0\n```pycon\n>>> import widget\n>>> widget.work()\nValueError: the bug\n```\n"
    assert tried(lab, text + "```\n$ widget check\nerror: cannot read it\n```\n") == (State.CHANGED, "1.1")
    assert "unchecked" in Path("recipes/issue.yaml").read_text()


@pytest.mark.parametrize(
    "text",
    [
        '```\n$ python -c "import widget; widget.work()"\n```\n```\nValueError: the bug\n```\n',
        'When I run ```python -c "import widget; widget.work()"``` I get ```ValueError: the bug``` every time.\n',
        '```\nbash-5.1# python -c "import widget; widget.work()"\nValueError: the bug\n```\n',
        '```\n/app # python -c "import widget; widget.work()"\nValueError: the bug\n```\n',
        '```\n# python -c "import widget; widget.work()"\nValueError: the bug\n```\n',
        '```\n$python -c "import widget; widget.work()"\nValueError: the bug\n```\n',
    ],
    ids=["two fences", "in a sentence", "bash as root", "in a container", "a bare root prompt", "no space"],
)
def test_a_command_and_its_error_are_read_in_their_usual_forms(lab, text):
    lab.releases({"1.0": BAD, "1.1": GOOD})
    assert tried(lab, f"# widget 1.0 fails\n\n{text}") == (State.FIXED, "1.1")
