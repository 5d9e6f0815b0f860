"""Say whether one checkout, ref, wheel or patch has the bug. Nothing is recorded."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.base.errors import HarnessError, InputError
from harness.base.model.cell import SIMULATED_GPUS, Cell
from harness.base.model.record import Entry
from harness.environments.candidates.candidate import Candidate
from harness.judge.claims import claims_even_if_dismissed
from harness.pipeline.reference_cells import (
    choose_reference_cells,
    known_bug,
    recipe_for_unreleased_code,
    runs_to_test_fix,
)
from harness.pipeline.runner import Runner, open_runner
from harness.pipeline.session import Options, Session
from harness.pipeline.tasks import CellTask
from harness.recipes import load_recipe, normalise
from harness.recipes.load import Recipe
from harness.results.storage.rulings import read_ruling
from harness.sources import checkout


@dataclass(frozen=True)
class CheckResult:
    """Whether a source has the bug, and the runs that show it."""

    source: str
    has_bug: bool | None
    """None if the runs could not tell."""
    entries: tuple[Entry, ...] = ()
    """One for each series."""
    obstacle: str | None = None
    """Why the source could not be run at all."""


def check(
    recipe: str | Path, source: str | Path = ".", options: Options | None = None, *, variant: str | None = None
) -> CheckResult:
    """Run a recipe's probe on a checkout, ref, wheel or patch. `variant` takes the place of the recipe's own.

    Raises InputError only for a recipe or a source that does not exist or cannot be read.
    """
    loaded = load_recipe(recipe)
    if variant:
        loaded = _with_variant(loaded, variant)
    location = _locate(str(source))
    options = options or Options()
    record_folder = Path(options.results, loaded.name)
    try:
        with Session(options) as session, session.cache.scratch() as scratch:
            # A copy of the record gives the same packages as the recorded runs had, and how often the bug showed.
            copy = scratch / "record"
            if record_folder.is_dir():
                shutil.copytree(record_folder, copy, ignore=shutil.ignore_patterns("commits", "dockerfiles"))
            return _check_in(copy, session, loaded, location)
    except HarnessError as error:
        # To `git bisect run`, the exit status of an error would mean that the commit has the bug.
        return CheckResult(location, has_bug=None, obstacle=str(error))


def _with_variant(recipe: Recipe, variant: str) -> Recipe:
    try:
        spec = recipe.spec.model_copy(update={"variant": (normalise.variant(variant),)})
    except ValueError as error:
        raise InputError(str(error)) from None
    return replace(recipe, spec=spec)


def _locate(source: str) -> str:
    """Return the source as a candidate is written. A bare ref means a ref of the repository in the current folder."""
    if Path(source).expanduser().exists() or checkout.split_git_url(source):
        return source
    if Path(".git").exists() and not source.endswith((".whl", ".patch", ".diff")):
        return f".@{source}"
    raise InputError(f"{source}: no such patch, wheel or folder, and not a git URL or a ref of this folder")


def _check_in(record_folder: Path, session: Session, recipe: Recipe, location: str) -> CheckResult:
    candidate = Candidate.read(location, session.sources)
    ruling = read_ruling(recipe.name)
    runner = open_runner(session, recipe_for_unreleased_code(session, recipe), record_folder, ruling)
    entries = _run_candidate(runner, choose_reference_cells(runner), candidate)

    all_series = runner.plan.series
    done = {entry.series for entry in entries}
    remaining = [key for key, cell in all_series.items() if key not in done and runner.can_run(cell)]
    if remaining:
        # No release can be installed in these series, but the source may work with their packages.
        source_runner = open_runner(session, recipe.without_releases(), record_folder, ruling)
        entries += _run_candidate(source_runner, [source_runner.plan.series[key] for key in remaining], candidate)
    if not all(runner.can_run(cell) for cell in all_series.values()):
        session.progress.notice("The cuda series are left out, since there is no GPU here.")

    if not entries:
        return CheckResult(
            candidate.label, has_bug=None, obstacle="none of the recipe's series can run on this machine"
        )
    telling = [entry for entry in entries if entry.has_sighting or not _never_showed_in_simulation(runner, entry)]
    if not telling:
        obstacle = f"the bug is not shown on {SIMULATED_GPUS} in any release, so clean runs there say nothing"
        return CheckResult(candidate.label, has_bug=None, obstacle=obstacle)
    return CheckResult(candidate.label, has_bug=_has_bug(telling), entries=tuple(entries))


def _never_showed_in_simulation(runner: Runner, entry: Entry) -> bool:
    """Say whether releases were run in this cell's series, on simulated GPUs, and none has the bug."""
    finding = claims_even_if_dismissed(runner.record).finding_for(entry)
    return bool(entry.is_simulated and finding and not finding.affected)


def _run_candidate(runner: Runner, cells: Sequence[Cell], candidate: Candidate) -> list[Entry]:
    tasks = []
    for cell in cells:
        # It does not matter here whether a checkout is older than the bug: it has the bug, or it does not.
        bug = replace(known_bug(runner, cell), first_affected=None, first_published=None)
        runs = runs_to_test_fix(bug, runner.runs)
        tasks.append(CellTask(cell.but(candidate=candidate.label), runs, candidate=candidate, bug=bug, quiet=True))
    # Earlier runs of a candidate with the same label must not be added to these.
    runner.record_store.move_to_history(lambda entry: not entry.is_plain)
    return runner.run_or_raise(tasks)


def _has_bug(entries: Sequence[Entry]) -> bool | None:
    if any(entry.has_sighting for entry in entries):
        return True
    if all(entry.effect == "works" and not entry.crashed_at_exit for entry in entries):
        return False
    return None
