"""The note that `try` writes can be rerun by a reporter, with `python` alone."""

import json
import re
import subprocess
import sys

REPORT = """# Wrong size in widget 1.0

```pycon
>>> import widget
>>> widget.prepare()
Traceback (most recent call last):
KeyError: 'ignored'
>>> widget.size()
5
```
"""
PASTED_ERROR = "# Crash in widget 1.0\n\n```pycon\n>>> import widget\n>>> widget.size()\nValueError: no size yet\n```\n"
SIZE_AFTER_PREPARE = """
state = []
def prepare():
    state.append({size})
    raise KeyError('ignored')
def size(): return state[0]
"""


def rerun_note(desk, module):
    """Run the note's script on a release's code, and return the note and the script's output."""
    note = (desk.folder / "results/issue/evidence.md").read_text()
    (script,) = re.findall(r"(?s)```python\n(.*?)```", note)
    desk.write("elsewhere/widget.py", module)
    path = desk.write("elsewhere/probe.py", script)
    process = subprocess.run([sys.executable, "-SB", path], capture_output=True, text=True)
    return note, process.stdout + process.stderr


def test_the_note_of_a_fix_runs_the_reporters_own_lines(double):
    broken = "def size(): raise ValueError('no size yet')"
    double.releases({"1.0": broken, "1.1": "def size(): return 5"})
    double.write("issue.md", PASTED_ERROR)
    double.repro("try", "issue.md", "--runs=1")
    note, output = rerun_note(double, broken)
    assert output.endswith("ValueError: no size yet\n")
    assert "--with widget==1.0 python issue.py" in note
    assert "exec(" not in note


def test_the_note_of_a_change_goes_on_after_a_statement_that_fails(double):
    double.releases({"1.0": SIZE_AFTER_PREPARE.format(size=5), "1.1": SIZE_AFTER_PREPARE.format(size=6)})
    double.write("issue.md", REPORT)
    record = json.loads(double.repro("try", "issue.md", "--runs=1", "--format=json").stdout)
    assert record["changed_in"] == "1.1"
    _, output = rerun_note(double, SIZE_AFTER_PREPARE.format(size=6))
    assert output == "KeyError('ignored')\n6\n"


def test_a_freeze_with_a_development_version_starts_at_the_release_before_it(double):
    double.releases({"1.0": "def size(): raise ValueError('no size yet')", "1.1": "def size(): return 5"})
    double.write("issue.md", PASTED_ERROR)
    double.write("freeze.txt", "widget==1.1.dev0\n")
    record = json.loads(double.repro("try", "issue.md", "--freeze=freeze.txt", "--runs=1", "--format=json").stdout)
    assert record["fixed_in"] == "1.1"


def test_try_says_which_release_it_is_running_and_why(double):
    broken = "def size(): raise ValueError('no size yet')"
    double.releases({"1.0": broken, "1.1": "def size(): return 5", "2.0": "def size(): return 5"})
    double.write("issue.md", PASTED_ERROR)
    stderr = double.repro("try", "issue.md", "--runs=1").stderr
    assert sorted(re.findall("Running the code on widget (.*)", stderr)) == [
        "1.0, which the report names.",
        "1.1, to look for the bug.",
        "2.0, the newest release.",
    ]
