"""Say whether one checkout, ref, wheel or patch has the bug. Nothing is recorded."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base.errors import HarnessError, InputError
from harness.base.model.cell import Cell
from harness.base.model.record import Entry
from harness.environments.candidates.candidate import Candidate
from harness.pipeline.reference_cells import for_sources, host_cells, known_bug, runs_against
from harness.pipeline.runner import Runner, open_runner
from harness.pipeline.session import Options, Session
from harness.pipeline.tasks import CellTask
from harness.recipes import load_recipe
from harness.recipes.load import Recipe
from harness.results.storage.rulings import read_ruling
from harness.sources import checkout


@dataclass(frozen=True)
class CheckResult:
    source: str
    has_bug: bool | None
    """None if the runs could not tell."""
    entries: tuple[Entry, ...] = ()
    """One for each series."""
    obstacle: str | None = None
    """What kept it from being run at all."""


def _has_bug(entries: Sequence[Entry]) -> bool | None:
    if any(entry.has_sighting for entry in entries):
        return True
    clean = all(entry.effect == "works" and not entry.crashed_at_exit for entry in entries)
    return False if entries and clean else None


def _source(given: str) -> str:
    """Make sense of the source that the user gave. A bare ref means one of the repository in the working folder."""
    if Path(given).expanduser().exists() or checkout.split_git_url(given):
        return given
    if Path(".git").exists() and not given.endswith((".whl", ".patch", ".diff")):
        return f".@{given}"
    raise InputError(f"{given}: no such patch, wheel or folder, and not a git URL or a ref of this folder")


def _run_on(runner: Runner, cells: Sequence[Cell], candidate: Candidate) -> list[Entry]:
    orders = []
    for cell in cells:
        # The age of a checkout does not matter here: it has the bug, or it does not.
        bug = replace(known_bug(runner, cell), first_affected=None, first_published=None)
        runs = runs_against(bug, runner.runs)
        orders.append(CellTask(cell.but(candidate=candidate.label), runs, False, candidate, bug, quiet=True))
    # What the record knows of this very candidate must not be pooled in.
    runner.record_store.retire(lambda entry: not entry.is_plain)
    return runner.run_all(orders)


def _run(session: Session, recipe: Recipe, given: str, folder: Path) -> CheckResult:
    candidate = Candidate.read(given, session.sources)
    ruling = read_ruling(recipe.name)
    runner = open_runner(session, for_sources(session, recipe), folder, ruling)
    entries = _run_on(runner, host_cells(runner), candidate)
    done, series = {entry.series for entry in entries}, runner.plan.series
    # The sources may live with packages that no release can.
    if left := [key for key, cell in series.items() if key not in done and runner.can_run(cell)]:
        bare = open_runner(session, recipe.without_releases(), folder, ruling)
        entries += _run_on(bare, [bare.plan.series[key] for key in left], candidate)
    if not all(map(runner.can_run, series.values())):
        session.progress.notice("The cuda series are left out, since there is no GPU here.")
    obstacle = None if entries else "no series can run here"
    return CheckResult(candidate.label, _has_bug(entries), tuple(entries), obstacle)


def check(recipe: str | Path, source: str | Path = ".", options: Options | None = None) -> CheckResult:
    """Run a recipe's probe on a checkout, ref, wheel or patch.

    Raises InputError only for a recipe or a source that is not there or cannot be read.
    """
    loaded, given, options = load_recipe(recipe), _source(str(source)), options or Options()
    recorded = Path(options.results, loaded.name)
    try:
        with Session(options) as session, session.cache.scratch() as scratch:
            # A copy gives the same packages, and the bug's rate, as the recorded runs had.
            if recorded.is_dir():
                left_out = shutil.ignore_patterns("commits", "dockerfiles")
                shutil.copytree(recorded, scratch / "record", ignore=left_out)
            return _run(session, loaded, given, scratch / "record")
    except HarnessError as error:
        # To `git bisect run`, any other status would mean that the commit has the bug.
        return CheckResult(given, None, obstacle=str(error))
