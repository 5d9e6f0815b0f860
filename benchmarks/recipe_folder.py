"""Run a folder's recipes: `bugs` has real bugs with the release before and after the fix, `workloads` has the rest."""

import argparse
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from harness.base.model.record import Entry
from harness.base.model.verdict import Verdict
from harness.base.text import one_line
from harness.judge.desync import describe_in_lines
from harness.pipeline.runner import open_results_runner
from harness.pipeline.session import Options, Session
from harness.pipeline.tasks import CellTask
from harness.recipes import load_recipe


def _run_cells(path: Path, options: Options) -> list[Entry]:
    """Run a recipe's cells, without the experiments that `repro matrix` adds at a boundary."""
    with Session(options) as session, open_results_runner(session, load_recipe(path)) as runner:
        entries = runner.run_or_raise([CellTask(cell, runner.runs) for cell in runner.plan.cells])
    for entry in entries:
        detail = "" if entry.verdict == Verdict.NOT_REPRODUCED else one_line(entry.detail or "", 200)
        print(f"{path.stem}: {entry.describe()}: {entry.verdict} {detail}", flush=True)
        if entry.desync:
            print(*describe_in_lines(entry.desync), sep="\n", flush=True)
    return entries


def main(folder: Path, print_measurements: Callable[[Sequence[Entry]], None]) -> None:
    """Print each cell's verdict. `print_measurements` gets the cells of each workload, which ran one at a time."""
    parser = argparse.ArgumentParser(prog=f"python -m benchmarks.{folder.name}", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="RECIPE", help="default: all")
    parser.add_argument("--runs", type=int, help="default: each recipe's own number")
    parser.add_argument("--results", help="keep the records in this folder")
    arguments = parser.parse_args()
    paths = [path for path in sorted(folder.glob("*/*.yaml")) if path.stem in (arguments.names or [path.stem])]
    right_by_bug = {}
    with tempfile.TemporaryDirectory() as temporary:
        results = arguments.results or temporary
        for path in paths:
            if path.parent.name == "bugs":
                entries = _run_cells(path, Options(results=results, runs=arguments.runs))
                verdicts = [entry.verdict for entry in entries]
                right_by_bug[path.stem] = verdicts == [Verdict.REPRODUCED, Verdict.NOT_REPRODUCED]
            else:
                print_measurements(
                    _run_cells(path, Options(results=results, runs=arguments.runs, no_fork=True, jobs=1))
                )
    if right_by_bug:
        print(f"{sum(right_by_bug.values())} of {len(right_by_bug)} bugs reproduce, and are clean on the fix's release")
