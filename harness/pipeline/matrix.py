"""Run every cell of a recipe, then its workarounds and any candidates."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import product

from harness.base.errors import MachineError, Untestable
from harness.base.model.record import Entry
from harness.base.model.verdict import AFFECTED, Verdict
from harness.base.text import count
from harness.environments.candidates import Candidate
from harness.judge.claims import by_series
from harness.recipes import plan

from .reference_cells import known_bug, runs_against
from .runner import Runner
from .search.blame import explain_boundaries
from .tasks import CellTask

NOTHING_TO_FIX = "No cell reproduces, so there is nothing for a candidate to fix."


def newest_affected(entries: Iterable[Entry]) -> list[Entry]:
    """Pick in each series the newest cell that reproduces or, failing that, the newest flaky one."""
    columns = by_series(entry for entry in entries if entry.verdict in AFFECTED and not entry.stale).values()
    return [max(column, key=lambda entry: (entry.verdict == Verdict.REPRODUCED, entry.order)) for column in columns]


def recorded_affected(runner: Runner) -> list[Entry]:
    """Return the record's newest affected cell in each series of the matrix."""
    return newest_affected(entry for entry in runner.record.cells if entry.series in runner.plan.series)


def remedies(
    runner: Runner, parents: Iterable[Entry], *, resume: bool, candidates: Sequence[Candidate] = ()
) -> list[CellTask]:
    """Order a run of each workaround and candidate, on each of these affected cells."""
    orders = []
    for parent in parents:
        bug, workarounds = known_bug(runner, parent), runner.recipe.spec.workarounds
        runs = runs_against(bug, runner.runs)
        orders += [CellTask(parent.but(workaround=name), runs, resume, None, bug) for name in workarounds]
        orders += [CellTask(parent.but(candidate=one.label), runs, resume, one, bug) for one in candidates]
    return orders


def run_matrix(runner: Runner, *, resume: bool = False, candidates: Sequence[Candidate] = ()) -> list[Entry]:
    """Run the cells, then the workarounds and candidates, then the experiments that say whose fault a boundary is."""
    _refuse_bad_candidates(runner, candidates)
    entries = runner.run([CellTask(cell, runner.runs, resume) for cell in runner.plan.cells])
    parents = newest_affected(entries)
    entries += runner.run(remedies(runner, parents, resume=resume, candidates=candidates))
    if not runner.troubles:
        _explain_boundaries(runner)
    if candidates and not parents:
        runner.progress.notice(NOTHING_TO_FIX)
    _say_what_was_kept(runner, entries)
    runner.saw(entry.version for entry in entries if entry.verdict)
    return entries


def _explain_boundaries(runner: Runner) -> None:
    try:
        with runner.experiments_apart():
            explain_boundaries(runner)
    except MachineError as trouble:
        if trouble not in runner.troubles:
            runner.troubles.append(trouble)


def _say_what_was_kept(runner: Runner, entries: Iterable[Entry]) -> None:
    for entry in entries:
        if entry.was_run and (kept := runner.entry(entry)) and kept.verdict != entry.verdict:
            runner.progress.notice(
                f"{entry.describe()} was {entry.verdict} this time ({entry.detail}); "
                f"the table keeps the {kept.verdict} of {count(kept.total, 'earlier run')}."
            )


def _refuse_bad_candidates(runner: Runner, candidates: Sequence[Candidate]) -> None:
    """Refuse a bad candidate before any run, where the record already says which release it goes onto."""
    known = [runner.entry(cell) for cell in runner.plan.cells]
    if candidates and all(entry and entry.verdict and not entry.stale for entry in known):
        for parent, candidate in product(newest_affected(filter(None, known))[:1], candidates):
            with suppress(Untestable):
                candidate.applied(runner.run_context, parent, plan.trial(runner.recipe, parent))
