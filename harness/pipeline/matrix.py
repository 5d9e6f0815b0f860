"""Run every cell of a recipe, then its workarounds and any candidates."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from harness.base.errors import MachineError, Untestable
from harness.base.model.record import Entry
from harness.base.model.verdict import AFFECTED, Verdict
from harness.base.text import count
from harness.environments.candidates import Candidate
from harness.judge.claims import by_series
from harness.recipes import plan

from .reference_cells import known_bug, runs_to_test_fix
from .runner import Runner
from .search.blame import explain_boundaries
from .tasks import CellTask

NOTHING_TO_FIX = "No cell reproduces, so there is nothing for a candidate to fix."


def run_matrix(runner: Runner, *, resume: bool = False, candidates: Sequence[Candidate] = ()) -> list[Entry]:
    """Run the cells, then the workarounds and candidates, then the experiments that find each boundary's cause.

    Return the entries of all but the experiments. An infrastructure error is not raised: the runner keeps it.
    """
    _check_candidates_early(runner, candidates)
    entries = runner.run([CellTask(cell, runner.runs, resume=resume) for cell in runner.plan.cells])
    affected = newest_affected(entries)
    entries += runner.run(workaround_and_candidate_tasks(runner, affected, resume=resume, candidates=candidates))
    if not runner.infrastructure_errors:
        _explain_boundaries(runner)
    if candidates and not affected:
        runner.progress.notice(NOTHING_TO_FIX)
    _report_verdicts_kept(runner, entries)
    runner.mark_releases_seen(entry.version for entry in entries if entry.verdict)
    return entries


def newest_affected(entries: Iterable[Entry]) -> list[Entry]:
    """Pick in each series the newest cell that reproduces or, if none does, the newest flaky one."""
    affected = by_series(entry for entry in entries if entry.verdict in AFFECTED and not entry.stale)
    return [
        max(series, key=lambda entry: (entry.verdict == Verdict.REPRODUCED, entry.order))
        for series in affected.values()
    ]


def recorded_affected(runner: Runner) -> list[Entry]:
    """Return the record's newest affected cell in each series of the matrix."""
    return newest_affected(entry for entry in runner.record.cells if entry.series in runner.plan.series)


def workaround_and_candidate_tasks(
    runner: Runner, affected: Iterable[Entry], *, resume: bool, candidates: Sequence[Candidate] = ()
) -> list[CellTask]:
    """Make a task for each workaround and each candidate, on each of these affected cells."""
    tasks = []
    for entry in affected:
        bug = known_bug(runner, entry)
        runs = runs_to_test_fix(bug, runner.runs)
        for name in runner.recipe.spec.workarounds:
            tasks.append(CellTask(entry.but(workaround=name), runs, resume=resume, bug=bug))
        for candidate in candidates:
            cell = entry.but(candidate=candidate.label)
            tasks.append(CellTask(cell, runs, resume=resume, candidate=candidate, bug=bug))
    return tasks


def _check_candidates_early(runner: Runner, candidates: Sequence[Candidate]) -> None:
    """Raise InputError for a bad candidate before any run, if the record already says which release it goes onto."""
    if not candidates:
        return
    entries = []
    for cell in runner.plan.cells:
        entry = runner.entry(cell)
        if not entry or not entry.verdict or entry.stale:
            return
        entries.append(entry)
    affected = newest_affected(entries)
    if not affected:
        return
    for candidate in candidates:
        with suppress(Untestable):
            candidate.apply_to(runner.run_context, affected[0], plan.trial_for(runner.recipe, affected[0]))


def _explain_boundaries(runner: Runner) -> None:
    try:
        with runner.archiving_experiments():
            explain_boundaries(runner)
    except MachineError as error:
        if error not in runner.infrastructure_errors:
            runner.infrastructure_errors.append(error)


def _report_verdicts_kept(runner: Runner, entries: Iterable[Entry]) -> None:
    """Tell the user of each new verdict that did not replace the record's."""
    for entry in entries:
        if not entry.was_run:
            continue
        kept = runner.entry(entry)
        if kept and kept.verdict != entry.verdict:
            runner.progress.notice(
                f"{entry.describe()} was {entry.verdict} this time ({entry.detail}); "
                f"the table keeps the verdict of {count(kept.total, 'earlier run')}: {kept.verdict}."
            )
