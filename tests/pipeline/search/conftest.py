"""A scripted runner for the searches among releases and dates."""

from dataclasses import replace

import pytest
from support.made_up import entry, ran, record
from support.scripted import Scripted

from harness.pipeline.tasks import CellTask


class ScriptedReleases(Scripted):
    """Runs the releases 1, 2, ... of widget, which have no dependencies.

    `truth` has a sign for each: B has the bug, G is clean, F is flaky, ? fails otherwise, and - cannot be installed.
    """

    def __init__(self, truth, **record_fields):
        self.truth = {str(version): sign for version, sign in enumerate(truth, 1)}
        super().__init__({version: {} for version in self.truth}, has_bug=None)
        self._blank_record = record("." * len(truth), **record_fields)

    @property
    def record(self):
        return replace(self._blank_record, cells=tuple(self._entries.values()), blames=tuple(self.blames))

    @property
    def totals(self):
        """The number of runs of each release that was tried."""
        return {known.version: known.total for known in self._entries.values()}

    def run_release(self, version, runs=1):
        return self.run_or_raise([CellTask(entry(version, "G").but(), runs)])[0]

    def run_or_raise(self, tasks):
        for task in tasks:
            self._entries[task.cell.key] = self._run(task)
        return [self.entry(task.cell) for task in tasks]

    def _run(self, task):
        sign = self.truth[task.cell.version]
        fields = task.cell.axes() | {"fingerprint": task.cell.version}
        if sign == "-":
            return entry("", sign, **fields)
        earlier = self.entry(task.cell)
        earlier_runs = earlier.total if earlier else 0
        total = max(earlier_runs, task.runs) if task.resume else earlier_runs + task.runs
        pattern = {"B": "S", "G": "C", "F": "SC", "?": "F"}[sign]
        return ran("", (pattern * total)[:total], **fields)


@pytest.fixture
def scripted_releases():
    return ScriptedReleases
