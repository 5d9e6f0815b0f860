"""Which torch `try` takes. The torch here is a tiny package of that name."""

import random

import pytest
from support.lab import BAD, GOOD

from harness.commands.try_it import try_it
from harness.reports.parsing.flags import Flags

REPORT = "# widget 1.0 fails\n```python\nimport widget\nwidget.work()\n```\n```\nValueError: the bug\n```\n"
NEEDS_OLD_TORCH = "import torch\ndef work():\n    if torch.OLD:\n        raise ValueError('the bug')"


@pytest.fixture
def two_torches(lab):
    """torch 2.4 is older than every widget, and 2.5 is newer and in the cache."""
    padding = random.Random(str(lab.folder)).randbytes(2 << 20).hex()
    lab.index.publish("torch", "2.4", f"OLD = True  # {padding}", day="2024-06-01")
    lab.index.publish("torch", "2.5", f"OLD = False  # {lab.folder}", day="2025-01-01")
    lab.repro("shell", "torch", "2.5", "--", "python", "-c", "import torch")
    return lab


def answer(lab, source, text=REPORT, needs="torch", **options):
    lab.index.publish("widget", "1.0", source, requires=[needs], day="2024-07-01")
    lab.index.publish("widget", "2.0", GOOD, requires=[needs], day="2024-08-01")
    return try_it(str(lab.write("issue.md", text)), Flags(), lab.options(runs=1, **options))


def test_a_subject_that_only_depends_on_torch_gets_the_cached_one(two_torches):
    record = answer(two_torches, BAD).record
    assert record.fixed_in == "2.0"
    assert "torch: '2.5'" in (two_torches.folder / "recipes/issue.yaml").read_text().replace('"', "'")


def test_the_torch_of_the_release_date_is_tried_if_the_bug_does_not_show(two_torches):
    assert answer(two_torches, NEEDS_OLD_TORCH).record.fixed_in == "2.0"


def test_a_refused_download_is_what_is_missing_and_says_nothing_about_a_hang(two_torches):
    text = "# widget 1.0 hangs\n```python\nimport widget\nwidget.work()\n```\n"
    notes = answer(two_torches, BAD, text, needs="torch<2.5", max_download="1m").notes
    assert notes[0] == "The code could not be run, so nothing is claimed."
    assert notes[-1] == "Missing: your consent to the download."
