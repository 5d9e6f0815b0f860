import json
import subprocess
import sys

import pytest
import yaml
from packaging.version import Version
from support.lab import BAD, BROKEN, GOOD, PROBE

from harness import InputError
from harness.base.model.release import Release
from harness.commands.try_it import try_it
from harness.reports.parsing.flags import Flags
from harness.reports.parsing.notebook import read_notebook
from harness.reports.parsing.script import read_script
from harness.reports.reproduction.context import open_context


def tried(lab, name="bug.py", **flags):
    result = try_it(name, Flags(**flags), lab.options(runs=1))
    return result, yaml.safe_load(result.recipe.read_text())


def test_the_failure_of_the_newest_release_that_has_one_is_the_bug(lab):
    lab.releases({"0.7": GOOD, "0.8": BROKEN, "0.9": GOOD, "1.0": BAD, "1.1": BAD, "2.0": GOOD})
    lab.write("bug.py", PROBE)
    assert "Fixed in widget 2.0" in lab.repro("try", "bug.py", "--with", "widget>=0.7", "--runs", "1").stdout
    assert [version for version, verdict in lab.verdicts().items() if verdict == "reproduced"] == ["1.0", "1.1"]


@pytest.mark.parametrize(
    "releases",
    [
        {"1.0": "def work(size): pass", "2.0": GOOD},
        {"1.0": GOOD, "2.0": "raise AttributeError('broken')"},
        {"1.0": GOOD, "2.0": "def work(): open('/data/rows.csv')"},
    ],
    ids=["too old", "a failed import", "a missing file"],
)
def test_what_a_script_lacks_is_not_drafted_as_its_bug(lab, releases):
    lab.releases(releases)
    lab.write("bug.py", PROBE)
    result, draft = tried(lab, packages=["widget"])
    assert draft["symptom"] == {"output": "PUT WHAT THE BUG PRINTS HERE"}
    assert sorted(str(entry.verdict) for entry in result.record.cells) == ["not-reproduced", "other-failure"]


def test_a_failure_in_one_series_only_is_found(lab):
    lab.releases({"1.0": "import os\ndef work():\n    if os.environ['MODE'] == 'a': raise ValueError('the bug')"})
    lab.write("bug.py", PROBE)
    record = tried(lab, env=["MODE=a", "MODE=b"])[0].record
    assert {entry.env["MODE"]: entry.verdict for entry in record.cells} == {"a": "reproduced", "b": "not-reproduced"}


def test_a_scripts_hang_is_its_bug(lab):
    lab.releases({"1.0": "def work():\n    while True: pass"})
    lab.write("bug.py", PROBE)
    assert tried(lab, timeout="1")[1]["symptom"] == {"hangs": True}


def test_curly_quotes_in_a_script_are_put_right(lab):
    lab.releases({"1.0": BAD})
    lab.write("bug.py", "import widget\nif\u00a0\u201ca\u201d:\n\u00a0\u00a0widget.work()\n")
    result, draft = tried(lab)
    assert draft["symptom"]["raises"] == "ValueError"
    assert "were replaced with plain ones" in result.notes[0]


def test_todays_dependencies_are_tried_when_all_is_clean(lab):
    lab.index.publish("widget", "1.0", "from dep import work", requires=["dep"])
    lab.index.publish("dep", "1.0", GOOD)
    lab.index.publish("dep", "2.0", BAD, day="2025-01-01")
    lab.write("bug.py", PROBE)
    _, draft = tried(lab, packages=["widget"])
    assert draft["as_of"] == "latest"
    assert draft["symptom"] == {"raises": "ValueError", "message": "the bug", "any_wording": True}


def test_a_freeze_pins_what_the_script_needs(lab):
    lab.index.publish("widget", "1.0", "from dep import work", requires=["dep"])
    lab.index.publish("dep", "1.0", GOOD)
    lab.index.publish("dep", "2.0", BAD, day="2025-01-01")
    lab.write("bug.py", PROBE)
    lab.write("freeze.txt", "Dep==2.0\npywin32==306\n-e git+https://example.invalid/x#egg=x\nwidget==1.0\n")
    _, draft = tried(lab, freeze="freeze.txt")
    assert (draft["pins"], draft["symptom"]["raises"]) == ({"dep": "2.0"}, "ValueError")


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
    script = read_script(lab.write(name, source))
    known = {Version("1.0"): Release(version="1.0", files=())}
    context = open_context(script.report, Flags(**flags).with_script_requirements(script), lambda _: known, script)
    return context.program(script.interpretation).draft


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
    assert draft(desk, PROBE, packages=["widget"]).save(None).name == "bug_2.yaml"
    assert mine.read_text() == "mine"


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        ("import utils\nutils.work()", {}, "repro try bug.py --with PACKAGE"),
        ('{"a": true}', {}, "bug.py is JSON, and not Python"),
        (PROBE, {"packages": ["widget @ file:///x"]}, "not a package with a range"),
        (PROBE, {"packages": ["widget"], "launcher": ["mpi"]}, '^bug.py: launcher: "mpi" is not a launcher'),
        (PROBE, {"packages": ["absent"]}, 'the package index has no package "absent"'),
        ("import widget widget", {"packages": ["widget"]}, "bug.py:1: syntax error"),
    ],
)
def test_bad_input_is_explained(desk, source, flags, message):
    desk.releases({"1.0": BAD})
    desk.write("bug.py", source)
    with pytest.raises(InputError, match=message):
        tried(desk, **flags)


def test_a_table_of_which_nothing_could_be_tested_does_not_look_clean(lab):
    lab.index.publish("widget", "1.0", tag="py3-none-win_amd64")
    lab.write("bug.py", PROBE)
    assert tried(lab, packages=["widget"])[0].notes[0] == "The code could not be run, so nothing is claimed."


def test_a_notebook_cell_shows_its_last_value_unless_a_semicolon_ends_it():
    cells = [{"cell_type": "code", "source": source} for source in ("é = 1; [é,\n 2]  # shown", "3;")]
    script = read_notebook("", json.dumps({"cells": cells}).encode()).script
    assert subprocess.check_output([sys.executable, "-c", script]) == b"[1, 2]\n"


def test_a_rewording_does_not_bound_the_span(lab):
    raising = "def work(): raise ValueError({!r})".format
    lab.releases({"1.0": GOOD, "1.1": raising("the size is too large"), "1.2": raising("that size is far too large")})
    lab.write("bug.py", PROBE)
    assert tried(lab, packages=["widget>=1"])[0].record.introduced_in == "1.1"
