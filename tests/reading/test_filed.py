from contextlib import nullcontext
from textwrap import dedent

import pytest
from harness.reading.filed.fetch import Filed
from harness.reading.filed.obstacles import CannotRun
from harness.reading.filed.packages import packages_of
from harness.reading.filed.report import read_report
from harness.reading.filed.seen import Reported, symptom_of
from harness.reading.filed.versions import mentions
from packaging.version import Version

from harness.judge.symptoms import prints
from harness.model.observation import Rank, Run, Seen
from harness.reading.needs import advised_package
from harness.recipe.symptom import Symptom


def report(text):
    return read_report(Filed("issue", "issue.md", dedent(text)))


def fenced(code, language=""):
    return f"```{language}\n{dedent(code).strip()}\n```\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_blocks_are_joined_imports_supplied_and_the_workaround_left_out(line_end):
    text = "# Bug\n" + fenced("a = np.ones(2)", "python") + "Then this fails:\n" + fenced("print(a.sum())", "python")
    text += "It prints:\n" + fenced("3.0") + "It can be avoided with:\n" + fenced("print(a.mean())", "python")
    reading = report(text.replace("\n", line_end)).readings[0]
    assert reading.script.source == b"import numpy as np\na = np.ones(2)\nprint(a.sum())\n"
    assert "3.0" in reading.reported.outputs


def test_of_a_session_the_result_that_is_called_wrong_is_the_symptom():
    reading = report(
        "In [1]: import sympy\nIn [2]: 1 + 1\nOut[2]: 2 # good\nIn [3]: 2 + 2\nOut[3]: 5 # wrong\n"
    ).readings[0]
    assert b"\n1 + 1\n" in reading.script.source
    assert reading.reported.typed == ("5",)


def test_a_printed_version_is_no_part_of_the_symptom():
    reading = report(fenced("import click\nprint(click.__version__)\nprint(1)") + fenced("8.1.0\n2")).readings[0]
    assert b"__version__" not in reading.script.source
    assert "2" in reading.reported.outputs


@pytest.mark.parametrize("prompt", ["$", "(venv) me@box:~/x$", "[me@box x]$", "me@box x %", "~/x \u276f"])
def test_a_shell_session_gives_its_files_and_the_round_that_fails(prompt):
    rounds = "P pip install click==8.3\nP python a.py -v\nError: no\nP pip install click==8.2\nP python a.py -v\nyes"
    reading = report(fenced(("P cat a.py\nimport click\n" + rounds).replace("P ", prompt + " "))).readings[0]
    assert (reading.script.source, reading.script.files) == (b"python a.py -v\n", {"a.py": b"import click\n"})
    assert reading.reported.outputs[0] == "Error: no"


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        ("It is broken ![shot](a.png)", "screenshot"),
        (fenced("import click\norders.total()", "python"), "uses `orders` without defining it"),
        (fenced("import torch\ntorch.ones(1).cuda()", "python"), "needs a GPU"),
        (fenced("import winreg\nwinreg.x()", "python"), "needs Windows"),
    ],
)
def test_what_cannot_be_run_says_what_is_missing(text, missing):
    with pytest.raises(CannotRun, match=missing):
        report(text)


def subject(text):
    read = report(text)
    return packages_of(read, read.readings[0].script, ()).subject


def test_the_subject_comes_from_the_table_the_title_or_the_traceback():
    assert subject(fenced("import yaml, numpy\nyaml.load(numpy)")) == "pyyaml"
    assert subject("# pyparsing 3.0.5 breaks markers\n" + fenced("import packaging\npackaging.x()")) == "pyparsing"
    traceback = 'Traceback (most recent call last):\n  File "/x/site-packages/rich/a.py", line 1\nKeyError: 1'
    assert (
        subject("# Inspecting click fails\n" + fenced("import click, rich\nrich.x(click)") + fenced(traceback))
        == "rich"
    )


def test_a_name_that_is_only_guessed_is_never_installed():
    with pytest.raises(CannotRun, match="imports `ourutils`"):
        subject(fenced("import ourutils\nourutils.x()"))


@pytest.mark.parametrize(
    ("text", "affected", "working"),
    [
        ("It worked in 1.0, but fails with click 2.0.", ["2.0"], ["1.0"]),
        ("After going from 1.0 to 2.0 on Python 3.0", ["2.0"], ["1.0"]),
        ("click 2.0 cannot work, and 3.0 isn't correct", ["2.0", "3.0"], []),
        ("This is click (2.0).", ["2.0"], []),
        ("* Python: 3.0.0\n* ClickCLI: 2.0.0", ["2.0.0"], []),
        ("### Python and Click version\n" + fenced("2.0"), ["2.0"], []),
        (fenced("numpy==1.0\nclick==2.0"), ["2.0"], []),
    ],
)
def test_the_reporters_versions_are_found(text, affected, working):
    page = report(text + "\n\n# Code\n" + fenced("import click\nclick.x()")).page
    said = mentions(page, ["click"], list(map(Version, ("1.0", "2.0", "3.0"))))
    assert (list(map(str, said.affected)), list(map(str, said.working))) == (affected, working)


def raising(name, message):
    return Run(ending="failed", ranks=(Rank(rank=0, outcome="raised", exceptions=(Seen(type=name, message=message),)),))


def test_only_the_reported_error_is_the_symptom_whatever_its_paths():
    reported = Reported(errors=(("OSError", "cannot identify the file /home/a/x.png"),))
    found = symptom_of(reported, raising("OSError", "cannot identify the file /work/x.png"))
    assert found == {"raises": "OSError", "message": "cannot identify the file"}
    assert symptom_of(reported, raising("OSError", "the disk is on fire")) is None


def test_a_release_that_changes_only_an_earlier_result_is_not_clean():
    symptom = Symptom(prints="<Table>\n...\n5")
    assert prints.doubt(symptom, Rank(rank=0, outcome="returned", stdout="<Frame>\n5\n"))
    assert not prints.doubt(symptom, Rank(rank=0, outcome="returned", stdout="<Table>\n4\n"))


def test_the_words_of_the_title_say_nothing_of_the_blocks():
    text = "# A variable of the environment should count\n" + fenced("import click\nclick.x()") + fenced("on: 1.5")
    assert "on: 1.5" in report(text).readings[0].reported.outputs


@pytest.mark.parametrize("listing", ["Name: click\nVersion: 2.0\nRequires:", '{"click": {"version": "2.0"}}'])
def test_a_version_is_read_from_pip_show_and_json(listing):
    page = report(fenced("import click\nclick.x()") + fenced(listing)).page
    assert mentions(page, ["click"], [Version("2.0")]).affected == (Version("2.0"),)


def test_of_a_table_only_the_wrong_values_are_the_symptom():
    table = "| given | 1.4.0 | right answer |\n|---|---|---|\n| a | `5` (**too much**) | `2` |\n| b | 1 | 1 |\n"
    assert report(fenced("import click\nprint(click.x())") + table).readings[0].reported.outputs == ("5",)


@pytest.mark.parametrize(("call", "error"), [("int(1)", AssertionError), ("int(None)", TypeError), ("int('x')", None)])
def test_an_error_that_should_be_raised_becomes_an_assert(call, error):
    source = report(fenced(f"x = 1\n{call}  # should raise ValueError, but passes")).readings[0].script.source
    with pytest.raises(error) if error else nullcontext():
        exec(source, {})


def test_a_function_that_is_only_called_is_imported_from_the_package_that_is_named():
    text = "It is not in the more-itertools docs.\n" + fenced(">>> list(chunked([1], 1))\n[]")
    assert report(text).readings[0].script.source.startswith(b"from more_itertools import chunked\n")


def test_a_formatter_gets_its_file_and_not_that_files_imports():
    text = "Running `isort draft.py` hangs on this:\n" + fenced("import ourutils")
    assert report(text).readings[0].script.files == {"draft.py": b"import ourutils\n"}
    assert subject(text) == "isort"


def test_a_command_without_a_prompt_is_told_from_its_traceback():
    run = "export ON=1\npython a.py\nTraceback (most recent call last):\nKeyError: 1"
    reading = report(fenced("# a.py\nimport click") + fenced(run, "python")).readings[0]
    assert (reading.script.source, reading.reported.errors) == (b"export ON=1\npython a.py\n", (("KeyError", "1"),))


def printing(text):
    return Run(ending="finished", ranks=(Rank(rank=0, outcome="returned", stdout=text),))


def test_a_release_that_prints_only_the_right_ones_of_the_commented_values_does_not_show_the_bug():
    code = "import click\nprint(click.a())  # Days(3)\nprint(click.b())  # Days(4)\nprint(1)  # just to see"
    reported = report(fenced(code)).readings[0].reported
    assert symptom_of(reported, printing("Days(3)\nDays(3)\n1\n")) is None
    assert symptom_of(reported, printing("Days(3)\nDays(4)\n1\n")) == {"prints": "Days(3)\nDays(4)"}


def test_of_two_outputs_that_differ_by_their_release_the_newer_is_the_bug():
    read = report(fenced("import click\nclick.x()") + "On 1.0:\n" + fenced("old") + "On 2.0:\n" + fenced("new"))
    assert set(read.readings[0].reported.outputs) == {"new"}
    said = mentions(read.page, ["click"], [Version("1.0"), Version("2.0")])
    assert (said.affected, said.working) == ((Version("2.0"),), (Version("1.0"),))


@pytest.mark.parametrize("command", ['python -W error -c "import yaml; yaml.x()"', "python - <<EOF\nimport yaml\nEOF"])
def test_the_imports_within_a_command_name_the_package(command):
    assert subject(fenced(f"$ python -m platform\nLinux\n$ {command}")) == "pyyaml"


def test_a_dependency_that_the_title_blames_is_not_the_subject_of_anothers_traceback():
    traceback = 'Traceback (most recent call last):\n  File "/x/site-packages/flask/a.py", line 1\nKeyError: 1'
    assert subject("# Broken by werkzeug 3.0\n" + fenced("import flask\nflask.x()") + fenced(traceback)) == "flask"


@pytest.mark.parametrize(
    "pair",
    [
        "What it printed earlier, and what it prints now:\n" + fenced("right") + fenced("wrong"),
        "I get:\n" + fenced("wrong") + "I expected\n" + fenced("right") + "or\n" + fenced("good"),
        "Up to 1.0 it printed `right`. Mine:\n" + fenced("wrong"),
    ],
)
def test_the_right_output_beside_the_wrong_one_is_never_the_symptom(pair):
    assert set(report(fenced("import click\nclick.x()") + pair).readings[0].reported.outputs) == {"wrong"}


def test_a_checkers_message_implies_its_command():
    script = report(fenced("def f(a: int): pass") + fenced("m.py:1: error: No return  [misc]")).readings[0].script
    assert (script.source, script.files) == (b"mypy m.py\n", {"m.py": b"def f(a: int): pass\n"})


def test_a_package_that_the_runs_error_names_is_added_only_if_it_is_known():
    assert advised_package(raising("RuntimeError", "Run: pip install python-multipart")) == "python-multipart"
    assert advised_package(raising("RuntimeError", "Run: pip install our-utils")) is None
