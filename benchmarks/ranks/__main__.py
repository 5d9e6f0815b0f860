"""Run the recipes of this folder."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks import recipe_folder
from harness.base.model.record import Entry
from harness.base.text import format_size, one_line


def _print_each_run(entries: Sequence[Entry]) -> None:
    for entry in entries:
        assert entry.evidence
        for run in entry.evidence.runs:
            memory = format_size(run.peak_memory or 0)
            print(f"{entry.describe()}: {run.seconds:.2f} s, {memory}; {one_line(run.ranks[0].stdout)}")


recipe_folder.main(Path(__file__).parent, _print_each_run)
