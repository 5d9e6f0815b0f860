"""Judge what a job brought back, and write it up as the record's entry."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from packaging.version import Version

from harness.base.errors import MachineError
from harness.base.model.observation import Run
from harness.base.model.record import RULES, Baseline, Control, Entry, Evidence, Outcome, Ratio
from harness.base.model.sandbox import ISOLATION
from harness.base.model.values import from_json, timestamp
from harness.base.model.verdict import Effect, Verdict
from harness.base.text import listed
from harness.base.version import __version__
from harness.containers.executors.job import JobResult
from harness.environments.candidates.candidate import Applied
from harness.inside import file_archive
from harness.judge.claims import is_right
from harness.judge.comparisons import ComparisonResult
from harness.judge.verdicts import (
    Allowed,
    RunJudgement,
    crashed_at_exit,
    effect,
    judge_cell,
    judge_control,
    judge_run,
    side_remarks,
)
from harness.recipes import Recipe
from harness.results.storage.locks import lock_name

from .comparing import Comparison, for_the_record, judge_pairs
from .jobs import Locked, Prepared, cell_label
from .tasks import CellTask, Finished, KnownBug, NeedsMoreRuns

_TORCH_BUILDS = {"index": "the package index's build", "cpu-index": "the build of PyTorch's CPU index"}


def _observations(answers: Sequence[bytes]) -> list[Run]:
    try:
        return [from_json(Run, answer) for answer in answers]
    except ValueError:
        raise MachineError("a container's report could not be read, so its cell has no verdict") from None


def unprepared(entry: Entry, why: str) -> Entry:
    """Return the entry of a cell whose `prepare` failed, and whose probe so was never run."""
    effect: Effect | None = "inconclusive" if entry.is_remedy else None
    detail = f"`prepare` failed: {why}"
    return replace(
        entry, verdict=Verdict.OTHER_FAILURE, reason="control", detail=detail, effect=effect, when=timestamp()
    )


def _preparation(recipe: Recipe, run: Run, result: JobResult) -> Control:
    check = judge_run(run, [], recipe.spec.without)
    if check.result == "clean" and not result.answers:
        check = RunJudgement("failed", "limit", f"it wrote more than {file_archive.MOST_BYTES >> 20} MiB")
    run = replace(for_the_record(run), result=check.result)
    return Control(name="prepare", passed=check.result == "clean", detail=check.detail, run=run)


def _controls(
    recipe: Recipe, locked: Locked, runs: Iterable[Run], allowed: Allowed
) -> Iterator[tuple[Control, RunJudgement]]:
    remaining = iter(runs)
    for control in locked.controls:
        run, check = None, RunJudgement("failed", "control", control.obstacle)
        if control.lock:
            check = judge_control(run := next(remaining), recipe.spec.symptom, recipe.spec.without, allowed)
            run = replace(for_the_record(run), result=check.result)
        yield Control(name=control.name, passed=check.result == "clean", detail=check.detail, run=run), check


def _evidence(prepared: Prepared, result: JobResult, runs: Sequence[Run], controls: Sequence[Control]) -> Evidence:
    position = prepared.sides.index("cell")
    step, machine = prepared.job.steps[position], result.machine
    return Evidence(
        lock=lock_name(cell_label(prepared.entry), step.lock),
        base=step.lock.base.name,
        base_digest=step.lock.base.digest,
        image=result.images[position],
        mounted=position in result.mounted,
        torch=_TORCH_BUILDS.get(step.lock.torch_source or ""),
        engine=machine.engine,
        engine_version=machine.version,
        platform=f"Linux {machine.kernel.partition('-')[0]} {machine.arch}",
        isolation=ISOLATION,
        limits=replace(step.sandbox, cpus=min(step.sandbox.cpus, machine.cpus)),
        unenforced=machine.unenforced,
        harness=__version__,
        trial=prepared.locked.trial,
        notes=step.lock.notes,
        runs=tuple(runs),
        rules=RULES,
        dependencies=step.lock.dependencies,
        controls=tuple(controls),
    )


def _with_comparison(
    recipe: Recipe, entry: Entry, prepared: Prepared, compared: ComparisonResult | None, theirs: Sequence[Run]
) -> Entry:
    baseline, symptom = prepared.locked.baseline, recipe.spec.compares
    assert symptom and entry.evidence
    if not baseline or not baseline.lock:
        if entry.verdict != Verdict.NOT_REPRODUCED:
            return entry
        unity = None if symptom.differs else Ratio(median=1, low=1, high=1)
        return replace(entry, ratio=unity, detail="it is the release that the others are compared with")
    lock, runs = lock_name(cell_label(entry), baseline.lock), tuple(map(for_the_record, theirs))
    entry = replace(
        entry, evidence=replace(entry.evidence, baseline=Baseline(version=baseline.name, lock=lock, runs=runs))
    )
    if not compared or entry.reason == "control":
        return entry
    return replace(entry, detail=compared.detail, ratio=compared.ratio, difference=compared.difference)


def judge_result(recipe: Recipe, prepared: Prepared, result: JobResult) -> Finished | NeedsMoreRuns:
    spec, cell = recipe.spec, prepared.entry
    answers, preparing = _observations(result.answers), _observations([result.first] if result.first else [])
    if missed := frozenset(name for run in (*preparing, *answers) for name in run.missed):
        return NeedsMoreRuns(prepared.order, missed)
    first = _preparation(recipe, preparing[0], result) if preparing else None
    if first and not first.passed:
        return Finished(unprepared(cell, first.detail))
    wanted = spec.symptom
    allowed = Allowed(
        exits=spec.exits,
        may_fail=spec.may_fail,
        runs_tests=spec.probe.kind == "test",
        blind=result.blind,
        expected=spec.expected,
        is_whole=not spec.unchecked,
    )
    observed: dict[str, list[Run]] = {
        "cell": [*prepared.order.earlier[0]],
        "baseline": [*prepared.order.earlier[1]],
        "control": [],
    }
    for side, run in zip(prepared.sides, answers, strict=True):
        observed[side].append(run)
    runs, controls = observed["cell"], list(_controls(recipe, prepared.locked, observed["control"], allowed))
    checks = [(control.name, check) for control, check in controls]
    if baseline := prepared.locked.baseline:
        comparison = judge_pairs(recipe, prepared, runs, observed["baseline"])
        if isinstance(comparison, NeedsMoreRuns):
            return comparison
        checks += [(f"{cell.subject} {baseline.name}", one) for one in [comparison.baseline_failure] if one]
    else:
        comparison = Comparison([judge_run(run, wanted, spec.without, allowed) for run in runs])
    judged = comparison.runs
    judgement = judge_cell(judged, checks)
    used = [rank.used_gpu for run in runs for rank in run.ranks]
    idle = "; the probe never used a GPU" if False in used and True not in used else ""
    runs = [replace(for_the_record(run), result=one.result) for run, one in zip(runs, judged, strict=True)]
    entry = replace(
        cell,
        verdict=judgement.verdict,
        reproduced=judgement.reproduced,
        total=judgement.total,
        reason=judgement.reason,
        detail=judgement.detail + idle,
        effect=effect(judgement, judged, prepared.order.bug.clean_runs_needed) if cell.is_remedy else None,
        outcome=None if judgement.reason == "control" else _shared_outcome(judged),
        seen=next((one.detail for one in judged if one.result == "symptom"), None),
        remarks=side_remarks(runs, wanted),
        crashed_at_exit=crashed_at_exit(runs, wanted),
        when=timestamp(),
        evidence=_evidence(prepared, result, runs, [*(control for control, _ in controls), *filter(None, [first])]),
    )
    if entry.reason == "no-gpu":
        return Finished(replace(entry, evidence=None, seen=None, remarks=()))
    if recipe.spec.compares:
        entry = _with_comparison(recipe, entry, prepared, comparison.compared, observed["baseline"])
    applied = prepared.locked.applied
    if applied and entry.verdict == Verdict.NOT_REPRODUCED:
        return Finished(_as_a_fix(entry, applied, prepared.order))
    return Finished(entry)


def _shared_outcome(runs: Sequence[RunJudgement]) -> Outcome | None:
    """If the runs disagree, return the outcome that is the weakest evidence of a fix."""
    if len({run.result == "symptom" for run in runs}) > 1:
        return None
    outcomes = [run.outcome for run in runs if run.outcome]
    return min(outcomes, key=lambda one: one.kind == "right") if len(outcomes) == len(runs) else None


def _predates(bug: KnownBug, version: Version, committed: datetime | None) -> bool:
    # A development version, or none at all, says nothing of a checkout's age.
    is_dated = Version(version.base_version) > Version("0.0.0") and not version.is_devrelease
    by_version = is_dated and bug.first_affected and Version(version.base_version) < bug.first_affected
    return bool(by_version or (committed and bug.first_published and committed < bug.first_published))


def _as_a_fix(clean: Entry, applied: Applied, order: CellTask) -> Entry:
    """Judge a candidate whose runs were clean.

    A clean candidate shows a fix only if it could have had the bug, and prints what is known to be right.
    """
    if applied.lacking:
        detail = f"it is clean, but lacks the release's compiled {listed(applied.lacking[:3])}, where the bug may lie"
        return replace(clean, verdict=Verdict.OTHER_FAILURE, reason="build", detail=detail, effect="inconclusive")
    if _predates(order.bug, Version(applied.wheel.version), order.candidate.committed if order.candidate else None):
        return replace(clean, effect="inconclusive", predates_bug=True)
    return clean if is_right(clean, order.bug.before) else replace(clean, effect="inconclusive")
