import json
import subprocess
import sys

import pytest
from support.lab import ROOT

from benchmarks.accuracy.patch_check import output_differs, reversed_patch
from benchmarks.accuracy.tasks import read_tasks

REPORT = """`work` fails
With widget 1.0:
```python
>>> import widget
>>> widget.work()
Traceback (most recent call last):
ValueError: the bug
```
"""
HEADER = "--- a/widget/__init__.py\n+++ b/widget/__init__.py\n"
FIX = HEADER + "@@ -1,2 +1,2 @@\n def work():\n-    raise ValueError('the bug')\n+    return 'fine'\n"
OTHER_CHANGE = HEADER + "@@ -3,2 +3,2 @@\n def other():\n-    return 1\n+    return 2\n"


def task(number, patch):
    return json.dumps(
        {
            "instance_id": f"team__widget-{number}",
            "repo": "team/widget",
            "problem_statement": REPORT,
            "created_at": "2024-07-01T00:00:00Z",
            "patch": patch,
        }
    )


def test_a_reversed_patch_swaps_its_lines_and_ranges():
    assert reversed_patch(HEADER + "@@ -1,2 +1,3 @@\n a\n-b\n+c\n+d\n") == HEADER + "@@ -1,3 +1,2 @@\n a\n+b\n-c\n-d\n"


def test_a_line_that_differs_between_runs_is_no_difference():
    assert not output_differs([["a", "1"], ["a", "2"]], [["a", "3"], ["a", "4"]])
    assert output_differs([["a", "1"], ["a", "2"]], [["b", "3"], ["b", "4"]])


def test_a_bad_line_of_the_data_is_named(tmp_path):
    data = tmp_path / "issues.jsonl"
    data.write_text(task(1, FIX) + "\n\n" + task("../2", FIX))
    with pytest.raises(ValueError, match=r"issues\.jsonl:3: instance_id: "):
        read_tasks(data)


def test_only_a_patch_that_changes_the_probes_result_is_the_fix(lab):
    lab.releases(
        {
            "1.0": "def work():\n    raise ValueError('the bug')\ndef other():\n    return 1\n",
            "2.0": "def work():\n    return 'fine'\ndef other():\n    return 2\n",
        }
    )
    data = lab.write("issues.jsonl", "\n".join([task(1, FIX), task(2, OTHER_CHANGE)]))
    command = [sys.executable, "-m", "benchmarks.accuracy", data, lab.folder / "out"]
    output = subprocess.check_output(command, cwd=ROOT, text=True)
    assert output.splitlines()[:2] == ['team__widget-1: "fixed": the fix', 'team__widget-2: "fixed": not the fix']
