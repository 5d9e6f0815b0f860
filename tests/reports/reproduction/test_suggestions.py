"""Each kind of command that an answer offers is run here, and must give a better answer than the one beside it."""

import re
import shlex

import pytest
from support.lab import BAD, BROKEN, GOOD, PROBE

OFFER = re.compile(r": repro (try .*)", re.S)
CALL = "```python\nimport widget\nwidget.work()\n```\n"
RAISES = f"# widget 1.0 fails\n{CALL}```\nValueError: the bug\n```\n"
ODD = f"# widget 1.0 is odd\n{CALL}"


def returning(value):
    return f"def work(): return {value!r}"


def follow(lab, text, *flags, status=0, name="issue.md", **blanks):
    """What the offered command prints, with its blanks filled in."""
    lab.write(name, text)
    done = lab.repro("try", name, *flags, "--runs", "1", status=status)
    (offered,) = [text for output in (done.stdout, done.stderr) for text in OFFER.findall(output)]
    words = shlex.split(re.split(r"\n(?=For the|The |A note )", offered)[0])
    filled = [re.sub(r"\b[A-Z]{4,}$", lambda blank: blanks.get(blank[0], blank[0]), word) for word in words]
    return lab.repro(*filled, "--runs", "1").stdout


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (returning(5), returning(15)),
        (BAD, GOOD),
        (returning(-1), BAD),
        (
            "def work(): print('a long banner on top\\n' * 4 + 'it\\'s 5')",
            "def work(): print('a long banner on top\\n' * 4 + 'now 6')",
        ),
    ],
    ids=["a value", "an error goes", "an error comes", "a long output"],
)
def test_a_change_becomes_the_fix(lab, old, new):
    lab.releases({"1.0": old, "1.1": old, "1.2": new})
    assert "Fixed in widget 1.2" in follow(lab, ODD)


def test_no_command_is_offered_that_would_call_a_change_still_open(lab):
    lab.releases({"1.0": BAD + "other = work", "1.1": BAD + "other = int"})
    lab.write("issue.md", RAISES.replace("widget.work()", "widget.work()\nwidget.other()"))
    printed = lab.repro("try", "issue.md", "--runs", "1").stdout
    assert "Changed in widget 1.1" in printed
    assert "repro try" not in printed


def test_another_error_than_the_pasted_one_becomes_the_bug_where_a_release_fixes_it(lab):
    lab.releases({"1.0": BROKEN, "1.1": GOOD})
    assert "Fixed in widget 1.1" in follow(lab, RAISES)


def test_the_users_own_flags_are_kept(lab):
    lab.releases({"1.0": "import os\ndef work(): return os.environ['MODE']", "1.1": GOOD})
    assert "Fixed in widget 1.1" in follow(lab, ODD, "--env", "MODE=-a b")


def test_a_package_is_named(lab):
    lab.index.publish("widget", "1.0", BAD)
    text = "# It fails\n```python\nwork()\n```\n```\nValueError: the bug\n```\n"
    assert "Still open in widget 1.0" in follow(lab, text, status=2, PACKAGE="widget")


def test_a_missing_module_is_pinned(lab):
    lab.releases({"1.0": "def work():\n    import rulers\n    raise ValueError('the bug')"})
    lab.index.publish("rulers", "1.0", "")
    assert "Still open in widget 1.0" in follow(lab, RAISES, PACKAGE="rulers")


def test_a_missing_file_is_given(lab):
    lab.releases({"1.0": "def work(): raise ValueError(open('rows.txt').read())"})
    lab.write("rows.txt", "the bug")
    assert "Still open in widget 1.0" in follow(lab, RAISES, PATH="rows.txt")


def test_the_reporters_versions_are_given(lab):
    lab.index.publish("widget", "1.0", "from dep import work", requires=["dep"])
    lab.index.publish("dep", "1.0", BAD)
    lab.index.publish("dep", "2.0", "def work(): pass")
    lab.write("freeze.txt", "widget==1.0\ndep==1.0\n")
    assert "Still open in widget 1.0" in follow(lab, RAISES, FILE="freeze.txt")


def test_a_release_that_can_be_installed_is_named(lab):
    lab.index.publish("widget", "0.8", BAD)
    for version in ("0.9", "1.0"):
        lab.index.publish("widget", version, tag="py3-none-win_amd64")
    assert "Still open in widget 0.8" in follow(lab, RAISES, VERSION="0.8")


def test_a_release_to_compare_with_is_named(lab):
    lab.releases({"0.9": "def work(): print(1)", "1.0": "def work(): print(2)"})
    assert "Still open in widget 1.0" in follow(lab, ODD, "--differs", status=2, VERSION="0.9")


def test_a_scripts_draft_runs_once_it_has_a_symptom(lab):
    lab.releases({"1.0": "def work(): print('five')"})
    lab.write("bug.py", PROBE)
    words = shlex.split(re.search("repro (matrix .*)", lab.repro("try", "bug.py", "--runs", "1").stdout)[1])
    draft = lab.folder / words[1]
    draft.write_text(draft.read_text().replace("PUT WHAT THE BUG PRINTS HERE", "five"))
    assert "Still open in widget 1.0" in lab.repro(*words, "--runs", "1").stdout
