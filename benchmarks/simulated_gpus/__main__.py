"""Run the recipes of this folder on simulated GPUs, and print each cell's verdict."""

import argparse
import statistics
import tempfile
from pathlib import Path

from harness.base.model.record import Entry
from harness.base.model.verdict import Verdict
from harness.base.text import one_line
from harness.pipeline.runner import open_results_runner
from harness.pipeline.session import Options, Session
from harness.pipeline.tasks import CellTask
from harness.recipes import load_recipe

_FOLDER = Path(__file__).parent


def _run_cells(path: Path, options: Options) -> list[Entry]:
    """Run a recipe's cells, without the experiments that `repro matrix` adds at a boundary."""
    with Session(options) as session, open_results_runner(session, load_recipe(path)) as runner:
        entries = runner.run_or_raise([CellTask(cell, runner.runs) for cell in runner.plan.cells])
    for entry in entries:
        detail = "" if entry.verdict == Verdict.NOT_REPRODUCED else one_line(entry.detail or "", 200)
        print(f"{path.stem}: {entry.describe()}: {entry.verdict} {detail}", flush=True)
    return entries


def _median_seconds(entry: Entry) -> float:
    assert entry.evidence
    return statistics.median(run.seconds for run in entry.evidence.runs)


def _print_time_ratios(entries: list[Entry]) -> None:
    """Compare each simulated cell with the same one on a CPU, if the recipe has that."""
    on_cpu = {entry.but(variant="cuda-sim").key: entry for entry in entries if entry.variant == "cpu"}
    for entry in entries:
        if entry.key in on_cpu:
            simulated = _median_seconds(entry)
            plain = _median_seconds(on_cpu[entry.key])
            print(f"{entry.describe()}: {simulated:.1f} s / {plain:.1f} s on a CPU = {simulated / plain:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.simulated_gpus", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="RECIPE", help="default: all")
    parser.add_argument("--runs", type=int, help="default: each recipe's own number")
    parser.add_argument("--results", help="keep the records in this folder")
    arguments = parser.parse_args()
    paths = [path for path in sorted(_FOLDER.glob("*/*.yaml")) if path.stem in (arguments.names or [path.stem])]
    right_by_bug = {}
    with tempfile.TemporaryDirectory() as temporary:
        for path in paths:
            is_bug = path.parent.name == "bugs"
            options = Options(results=arguments.results or temporary, runs=arguments.runs, no_fork=not is_bug)
            entries = _run_cells(path, options)
            _print_time_ratios(entries)
            if is_bug:
                verdicts = [entry.verdict for entry in entries]
                right_by_bug[path.stem] = verdicts == [Verdict.REPRODUCED, Verdict.NOT_REPRODUCED]
    print(f"{sum(right_by_bug.values())} of {len(right_by_bug)} bugs reproduce, and are clean on the fix's release")


main()
