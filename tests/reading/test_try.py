import json
import subprocess
import sys

import pytest
import yaml
from harness.reading.script_draft import draft_of
from support.lab import BAD, BROKEN, GOOD, PROBE

from harness import InputError
from harness.commands.try_it import try_it
from harness.reading.flags import Flags
from harness.reading.notebook import read_notebook
from harness.reading.script import read_script


def tried(lab, name="bug.py", **flags):
    result = try_it(name, Flags(**flags), lab.options(runs=1))
    return result, yaml.safe_load(result.recipe.read_text())


def test_versions_are_grouped_by_ending_and_the_draft_reproduces_only_the_bug(lab):
    lab.releases(
        {"0.7": GOOD, "0.8": BROKEN, "0.9": "def work():\n    while True: pass", "1.0": BAD, "1.1": BAD, "2.0": GOOD}
    )
    lab.write("bug.py", PROBE)
    said = lab.repro("try", "bug.py", "--with", "widget>=0.7", "--runs", "1", "--timeout", "1").stdout
    for line in (
        "KeyError on widget 0.8",
        "hang on widget 0.9",
        "ValueError on widget 1.0 and 1.1",
        "clean on widget 0.7 and 2.0",
    ):
        assert line in said
    assert not (lab.folder / "results").exists()
    lab.matrix(runs=1)
    assert [version for version, verdict in lab.verdicts().items() if verdict == "reproduced"] == ["1.0", "1.1"]


def test_todays_dependencies_are_tried_when_all_is_clean(lab):
    lab.index.publish("widget", "1.0", "from dep import work", requires=["dep"])
    lab.index.publish("dep", "1.0", GOOD)
    lab.index.publish("dep", "2.0", BAD, day="2025-01-01")
    lab.write("bug.py", PROBE)
    _, draft = tried(lab, packages=["widget"])
    assert draft["as_of"] == ["release", "latest"] and draft["symptom"] == {
        "raises": "ValueError",
        "message": "the bug",
    }


def test_a_freeze_pins_what_the_script_needs(lab):
    lab.index.publish("widget", "1.0", "from dep import work", requires=["dep"])
    lab.index.publish("dep", "1.0", GOOD)
    lab.index.publish("dep", "2.0", BAD, day="2025-01-01")
    lab.write("bug.py", PROBE)
    lab.write("freeze.txt", "Dep==2.0\npywin32==306\n-e git+https://example.invalid/x#egg=x\nwidget==1.0\n")
    result, draft = tried(lab, freeze="freeze.txt")
    assert draft["pins"] == {"dep": "2.0"} and [group.name for group in result.groups] == ["ValueError"]


def test_a_notebook_runs_with_what_it_installs(lab):
    lab.releases({"1.0": BAD})
    cells = [
        ["%pip install -q widget==1.0\n", "%matplotlib inline"],
        ["%%time\n", "import widget"],
        ["%time widget.work()"],
    ]
    lab.write("bug.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": lines} for lines in cells]}))
    assert tried(lab, "bug.ipynb")[1]["symptom"]["raises"] == "ValueError"


def test_json_gives_the_drafts_record(lab):
    lab.releases({"1.0": BAD})
    lab.write("bug.py", PROBE)
    record = json.loads(lab.repro("try", "bug.py", "--with", "widget", "--runs", "1", "--format", "json").stdout)
    assert record["cells"][0]["verdict"] == "reproduced"


def draft(lab, source, name="bug.py", **flags):
    return draft_of(read_script(lab.write(name, source)), Flags(symptom={"raises": "KeyError"}, **flags), lambda _: {})


def test_a_pep_723_header_gives_the_subject_pins_and_python(desk):
    header = '# /// script\n# requires-python = ">=3.13"\n'
    header += '# dependencies = ["Widget>=1", "dep==2",\n#  "w; os_name==\'nt\'"]\n# ///\n'
    spec = draft(desk, header + PROBE).recipe().spec
    assert (spec.matrix["widget"].range, spec.pins, spec.python) == ((">=1",), {"dep": "2"}, ("3.13",))


def test_tests_that_the_file_never_calls_go_to_pytest(desk):
    source = "import widget\nsetup = dict()\ndef test_it(): widget.work()\n"
    assert draft(desk, source, packages=["widget"]).recipe().spec.probe.kind == "test"
    assert draft(desk, source + "test_it()", packages=["widget"]).recipe().spec.probe.kind == "script"


def test_a_script_named_after_its_package_does_not_hide_it(desk):
    assert draft(desk, PROBE, "widget.py", packages=["widget"]).recipe().files == {"widget_probe.py": PROBE.encode()}


def test_a_draft_overwrites_nothing(desk):
    mine = desk.write("recipes/bug.yaml", "mine")
    assert draft(desk, PROBE, packages=["widget"]).save(None).name == "bug_2.yaml" and mine.read_text() == "mine"


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        (PROBE, {}, "as in --with 'widget'"),
        (PROBE, {"packages": ["widget @ file:///x"]}, "not a package with a range"),
        (PROBE, {"packages": ["widget"], "launcher": ["mpi"]}, '^bug.py: launcher: "mpi" is not a launcher'),
        (PROBE, {"packages": ["absent"]}, '^bug.py: the package index has no package "absent"'),
        ("import widget widget", {"packages": ["widget"]}, "bug.py:1: syntax error"),
    ],
)
def test_bad_input_is_explained(desk, source, flags, message):
    desk.write("bug.py", source)
    with pytest.raises(InputError, match=message):
        tried(desk, **flags)


def test_progress_shows_endings_and_the_draft_keeps_whole_words(lab):
    lab.releases({"1.0": "def work(): raise ImportError(\"cannot import name 'Markup' from 'jinja2'\")"})
    lab.write("bug.py", PROBE)
    progress = lab.repro("try", "bug.py", "--with", "widget", "--runs", "1").stderr
    assert "ImportError 1/1" in progress and "other-failure" not in progress
    saved = yaml.safe_load((lab.folder / "recipes/bug.yaml").read_text())
    assert saved["symptom"]["message"] == "cannot import name 'Markup' from"


def test_a_table_of_which_nothing_could_be_tested_does_not_look_clean(lab):
    lab.index.publish("widget", "1.0", tag="py3-none-win_amd64")
    lab.write("bug.py", PROBE)
    assert tried(lab, packages=["widget"])[0].notes == ("No release could be tested, so nothing is known of the bug.",)


def test_a_notebook_cell_shows_its_last_value_unless_a_semicolon_ends_it():
    cells = [{"cell_type": "code", "source": source} for source in ("é = 1; [é,\n 2]  # shown", "3;")]
    script = read_notebook("", json.dumps({"cells": cells}).encode()).script
    assert subprocess.check_output([sys.executable, "-c", script]) == b"[1, 2]\n"


def test_a_message_that_gains_a_full_stop_and_advice_is_still_one_ending(lab):
    raising = "def work(): raise ValueError({!r})".format
    lab.releases({"1.0": GOOD, "1.1": raising("the bug"), "1.2": raising("the bug.\nDo something else.")})
    lab.write("bug.py", PROBE)
    result, draft = tried(lab, packages=["widget>=1"])
    assert draft["symptom"] == {"raises": "ValueError", "message": "the bug"}
    assert sorted(group.name for group in result.groups) == ["ValueError", "clean"]
