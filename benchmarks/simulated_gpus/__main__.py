"""Run the recipes of this folder on simulated GPUs."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from benchmarks import recipe_folder
from harness.base.model.record import Entry


def _median_seconds(entry: Entry) -> float:
    assert entry.evidence
    return statistics.median(run.seconds for run in entry.evidence.runs)


def _print_time_ratios(entries: Sequence[Entry]) -> None:
    """Compare each simulated cell with the same one on a CPU, if the recipe has that."""
    on_cpu = {entry.but(variant="cuda-sim").key: entry for entry in entries if entry.variant == "cpu"}
    for entry in entries:
        if entry.key in on_cpu:
            simulated = _median_seconds(entry)
            plain = _median_seconds(on_cpu[entry.key])
            print(f"{entry.describe()}: {simulated:.1f} s / {plain:.1f} s on a CPU = {simulated / plain:.2f}")


recipe_folder.main(Path(__file__).parent, _print_time_ratios)
