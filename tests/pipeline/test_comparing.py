import pytest
from support.lab import PROBE

import harness


def run_comparison(lab, codes, symptom, source=PROBE, **keys):
    lab.releases(codes)
    lab.recipe(source, symptom=symptom | {"than": "1.0"}, **keys)
    return {entry.workaround or entry.version: entry for entry in lab.matrix().entries}


def sleeping(seconds, importing=0):
    return f"import time\ntime.sleep({importing})\ndef work(times=1): time.sleep({seconds} * times)\n"


def test_a_slowdown_shows_without_the_imports_and_a_failure_is_not_fast(lab):
    codes = {"1.0": sleeping(0.03), "1.1": sleeping(0.03, 0.3), "1.2": "def work(): 1 / 0", "1.3": sleeping(0.3)}
    cells = run_comparison(lab, codes, {"slower": 3})
    assert [entry.verdict for entry in cells.values()] == ["not-reproduced"] * 2 + ["other-failure", "reproduced"]
    assert cells["1.3"].ratio.low > 3
    harness.publish()
    assert 'class="plot"' in (lab.folder / "results/_site/bug/index.html").read_text()


def test_memory_counts_children_and_not_imports(lab):
    child = "import subprocess, sys\ndef work(): subprocess.run([sys.executable, '-c', {!r}])"
    codes = {
        "1.0": "def work(): return len(b'x' * (20 << 20))",
        "1.1": "TABLE = b'x' * (90 << 20)\ndef work(): return len(b'x' * (20 << 20))",
        "1.2": child.format("import time; hog = b'x' * (90 << 20); time.sleep(0.1)"),
    }
    cells = run_comparison(lab, codes, {"more_memory": 2})
    assert [entry.verdict for entry in cells.values()] == ["not-reproduced", "not-reproduced", "reproduced"]


def test_ranks_are_compared_by_their_values_and_a_workaround_with_the_baseline(lab):
    lab.publish_launcher()
    probe = "import os, widget\ndef go(): return widget.work() * own()\ndef own(): return int(os.environ['RANK'])"
    codes = {"1.0": "def work(): return 1", "2.0": "def work(): return 2"}
    cells = run_comparison(
        lab, codes, {"differs": True}, probe, launcher="torchrun:2", workarounds={"own": "own"}, probe="bug.py:go"
    )
    assert cells["2.0"].difference == ("- rank 1: -> 1", "+ rank 1: -> 2")
    assert cells["own"].effect == "works"


def test_a_baseline_that_fails_gives_no_verdict(lab):
    cells = run_comparison(lab, {"1.0": "def work(): 1 / 0", "2.0": "def work(): print(2)"}, {"differs": True})
    assert (cells["2.0"].verdict, cells["2.0"].reason) == ("other-failure", "control")


def test_try_compares_with_the_oldest_release(lab):
    lab.releases({"1.0": "def work(): print(1)", "2.0": "def work(): print(2)"})
    lab.write("bug.py", PROBE)
    assert "+ 2" in lab.repro("try", "bug.py", "--with", "widget", "--differs").stdout


def test_running_out_of_memory_can_be_the_symptom(lab):
    probe = "import time; hog = b'x' * (400 << 20); time.sleep(5)"
    assert lab.cell(probe, symptom={"out_of": "memory"}, limits={"memory": "128m"}).verdict == "reproduced"


def test_prepare_is_an_axis_and_its_failure_is_a_controls(lab):
    code = "def save(): open('/tmp/kept', 'w').write({0!r})\n"
    code += "def work():\n    if open('/tmp/kept').read() != {0!r}: raise ValueError"
    lab.releases({"0.9": "", "1.0": code.format("old"), "2.0": code.format("new")})
    lab.write("recipes/save.py", "import widget; widget.save()")
    lab.recipe(matrix={"widget": "2.0"}, prepare={"probe": "save.py", "with": {"widget": ["0.9", "1.0", "2.0"]}})
    cells = [(entry.verdict, entry.reason) for entry in lab.matrix().entries]
    assert cells == [("other-failure", "control"), ("reproduced", None), ("not-reproduced", None)]
    assert "prepared with widget 1.0" in lab.repro("matrix", "bug", "--resume").stdout
    assert "`prepare` needs a second" in lab.repro("export", "bug", "2.0", status=2).stderr
    harness.publish()


@pytest.mark.parametrize(
    ("symptom", "message"),
    [
        ({"slower": 2}, "slower needs `than`"),
        ({"slower": 2, "than": ">=1"}, "expected one release"),
        ({"slower": 2, "than": "1.0", "raises": "KeyError"}, "slower does not go with raises"),
        ([{"differs": True, "than": "1.0"}, {"hangs": True}], "cannot be one of several"),
        ({"differs": True, "than": "7.0"}, "no release 7.0 of widget"),
    ],
)
def test_a_comparison_that_cannot_be_made_is_refused(desk, symptom, message):
    desk.recipe(symptom=symptom)
    with pytest.raises(harness.InputError, match=message):
        desk.matrix()


def test_waiting_for_the_network_is_no_slowdown(lab):
    waits = "import socket, time\ndef work():\n    try: socket.getaddrinfo('x.test', 80)\n    finally: time.sleep(60)"
    cells = run_comparison(lab, {"1.0": sleeping(0.01), "2.0": waits}, {"slower": 2}, timeout=0.5)
    assert (cells["2.0"].verdict, cells["2.0"].reason) == ("other-failure", "sandbox")
