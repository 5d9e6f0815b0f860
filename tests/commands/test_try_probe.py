import json
import re
import shlex

import pytest
from support.lab import BAD, GOOD

import harness

PROSE = "# work is off by one\n\nIn widget 1.1 it gives five, where the manual says six. Expected: `6`\n"
FIVE = "def work(): return 5"
SIX = "def work(): return 6"


def summary(lab, probe, *flags, text=PROSE):
    lab.write("issue.md", text)
    lab.write("mine.py", probe)
    printed = lab.repro("try", "issue.md", "--probe", "mine.py", "--runs", "1", "--format", "summary", *flags).stdout
    assert len(printed) < 1500
    return json.loads(printed)


@pytest.mark.parametrize(
    "probe",
    [
        "import widget\nassert widget.work() == 6\n",
        "\ufeffimport widget\r\ndef test_it():\r\n    assert widget.work() == 6\r\n",
        "import subprocess as s\nout = s.check_output(['python', '-c', 'import widget; print(widget.work())'])\n"
        "assert int(out) == 6\n",
    ],
    ids=["plain", "a test from Windows", "in a child"],
)
def test_a_probe_that_asserts_the_expected_result_finds_the_fix(lab, probe):
    lab.releases({"1.0": SIX, "1.1": FIVE, "1.2": FIVE, "1.3": SIX})
    answer = summary(lab, probe)
    assert [answer[key] for key in ("state", "introduced_in", "first_fix")] == ["fixed", "1.1", "1.3"]


def test_forward_runs_nothing_before_the_reporters_release(lab):
    lab.releases({"1.0": SIX, "1.1": FIVE, "1.2": SIX})
    answer = summary(lab, "import widget\nassert widget.work() == 6\n", "--forward")
    assert (answer["introduced_in"], answer["fixed_in"]) == (None, "1.2")
    assert list(lab.verdicts("issue")) == ["1.1", "1.2"]
    assert harness.bisect("issue", lab.options(), forward=True).record.introduced_in is None
    assert harness.bisect("issue", lab.options()).record.introduced_in == "1.1"


def test_a_probe_may_do_what_was_pasted(lab):
    lab.releases({"1.1": BAD})
    answer = summary(lab, "import widget\nwidget.work()\n", text="widget 1.1 says\n```\nValueError: the bug\n```\n")
    assert (answer["state"], answer["old"]["outcome"]) == ("open", "ValueError: the bug")


@pytest.mark.parametrize(
    "probe",
    [
        "import widget\nassert widget.NEW\n",
        "import widget\nassert 'return 6' in open(widget.__file__).read()\n",
        "import widget\nwidget.work()\nseen = widget.__version__\nassert seen > '1.1'\n",
    ],
    ids=["a constant", "the source", "the version"],
)
def test_a_probe_that_only_tells_releases_apart_claims_nothing(lab, probe):
    lab.releases(
        {
            "1.1": f"{FIVE}\nwork()\n__version__, NEW = '1.1', 0",
            "1.2": f"{FIVE}\n# return 6\n__version__, NEW = '1.2', 1",
        }
    )
    assert summary(lab, probe)["state"] == "not-shown"


def test_every_assert_must_pass_in_the_fix(lab):
    lab.releases({"1.1": BAD, "1.2": GOOD})
    probe = "import widget\nvalue = widget.work()\nassert value == 6\n"
    assert summary(lab, probe, text="widget 1.1 says\n```\nValueError: the bug\n```\n")["state"] == "changed"


def test_a_check_that_no_release_passes_needs_the_users_word(lab):
    lab.releases({"1.1": FIVE, "1.2": "def work(): return 7"})
    answer = summary(lab, "import widget\nvalue = widget.work()\nassert value == 6, value\n")
    assert answer["state"] == "not-shown"
    assert "AssertionError: 7" in answer["ran"]["widget 1.2"]
    assert "Still open in widget 1.2" in lab.repro(*shlex.split(answer["next"])[1:]).stdout


@pytest.mark.parametrize(("probe", "message"), [("def f(:", "mine.py:1: this is not Python"), ("", "0 statements")])
def test_what_is_no_probe_is_refused_by_name(desk, probe, message):
    desk.releases({"1.1": FIVE})
    desk.write("mine.py", probe)
    assert message in desk.refusal("try", desk.write("issue.md", PROSE), "--probe", "mine.py")


def test_the_summary_of_a_declined_report_says_what_it_lacks(desk):
    desk.releases({"1.1": FIVE})
    answer = json.loads(desk.repro("try", desk.write("issue.md", PROSE), "--format", "summary", status=2).stdout)
    assert (answer["state"], answer["next"].split()[-2:]) == ("declined", ["--probe", "FILE"])


def test_a_shell_opens_on_a_release_without_a_recipe(lab):
    lab.releases({"1.1": FIVE, "1.2": SIX})
    assert (
        lab.repro("shell", "widget", "1.1", "--", "python", "-c", "import widget; print(widget.work())").stdout == "5\n"
    )
    assert "The package index has no package" in lab.refusal("shell", "wodget", "1.1")
    assert not list(lab.folder.iterdir())


def test_a_start_that_does_not_reproduce_shows_why(lab):
    lab.recipe("print('halfway')\n{}['a key']")
    printed = lab.repro("bisect", "bug", "--from", "1.0").stdout
    assert "| halfway" in printed
    assert "is other-failure: KeyError: 'a key'" in printed


def test_the_skill_is_short_and_names_only_flags_that_exist(desk):
    skill = desk.repro("skill").stdout
    assert re.match(r"---\nname: repro-probes\ndescription: .{1,1024}\n---\n", skill)
    assert len(skill.split()) <= 600
    helps = "".join(desk.repro(name, "--help").stdout for name in ("try", "triage", "accept"))
    assert [flag for flag in re.findall(r"--\w+", skill) if flag not in helps] == []
