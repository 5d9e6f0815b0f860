"""Judge what a job brought back, and write it up as the record's entry."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from ..candidates.candidate import Applied
from ..errors import InputsMissed, MachineError
from ..executors.job import Result
from ..inside import parcel
from ..judge.comparisons import Compared
from ..judge.verdicts import RunJudgement, crashed_at_exit, effect, judge_cell, judge_control, judge_run, side_remarks
from ..ledger.locks import lock_name
from ..model.observation import Run
from ..model.record import RULES, Baseline, Control, Entry, Evidence, Ratio
from ..model.sandbox import ISOLATION
from ..model.values import from_json, timestamp
from ..model.verdict import Effect, Verdict
from ..recipe import Recipe
from ..text import listed
from ..version import __version__
from .comparing import Comparison, for_the_record, judge_pairs
from .jobs import Locked, Prepared, cell_label
from .order import Order

_TORCH_BUILDS = {"index": "the package index's build", "cpu-index": "the build of PyTorch's CPU index"}


def _observations(answers: Sequence[bytes]) -> list[Run]:
    try:
        observed = [from_json(Run, answer) for answer in answers]
    except ValueError:
        raise MachineError("a container's report could not be read, so its cell has no verdict") from None
    if missed := frozenset(name for run in observed for name in run.missed):
        raise InputsMissed(missed)
    return observed


def unprepared(entry: Entry, why: str) -> Entry:
    """The entry of a cell whose `prepare` failed, and whose probe so was never run."""
    effect: Effect | None = "inconclusive" if entry.is_remedy else None
    detail = f"`prepare` failed: {why}"
    return replace(
        entry, verdict=Verdict.OTHER_FAILURE, reason="control", detail=detail, effect=effect, when=timestamp()
    )


def _preparation(recipe: Recipe, result: Result) -> Control | None:
    if result.first is None:
        return None
    (run,) = _observations([result.first])
    check = judge_run(run, [], recipe.spec.without)
    if check.result == "clean" and not result.answers:
        check = RunJudgement("failed", "limit", f"it wrote more than {parcel.MOST_BYTES >> 20} MiB")
    run = replace(for_the_record(run), result=check.result)
    return Control(name="prepare", passed=check.result == "clean", detail=check.detail, run=run)


def _controls(recipe: Recipe, locked: Locked, runs: Iterable[Run]) -> Iterator[tuple[Control, RunJudgement]]:
    remaining = iter(runs)
    for control in locked.controls:
        run, check = None, RunJudgement("failed", "control", control.obstacle)
        if control.lock:
            check = judge_control(run := next(remaining), recipe.spec.symptom, recipe.spec.without)
            run = replace(for_the_record(run), result=check.result)
        yield Control(name=control.name, passed=check.result == "clean", detail=check.detail, run=run), check


def _evidence(prepared: Prepared, result: Result, runs: Sequence[Run], controls: Sequence[Control]) -> Evidence:
    place = prepared.sides.index("cell")
    step, machine = prepared.job.steps[place], result.machine
    return Evidence(
        lock=lock_name(cell_label(prepared.entry), step.lock),
        base=step.lock.base.name,
        base_digest=step.lock.base.digest,
        image=result.images[place],
        mounted=place in result.mounted,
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
    recipe: Recipe, entry: Entry, prepared: Prepared, compared: Compared | None, theirs: Sequence[Run]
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


def judged_entry(recipe: Recipe, prepared: Prepared, result: Result) -> Entry:
    """Raises InputsMissed or Unsettled if the cell must be run again."""
    wanted, cell, first = recipe.spec.symptom, prepared.entry, _preparation(recipe, result)
    if first and not first.passed:
        return unprepared(cell, first.detail)
    observed: dict[str, list[Run]] = {
        "cell": [*prepared.order.earlier[0]],
        "baseline": [*prepared.order.earlier[1]],
        "control": [],
    }
    for side, run in zip(prepared.sides, _observations(result.answers), strict=True):
        observed[side].append(run)
    runs, controls = observed["cell"], list(_controls(recipe, prepared.locked, observed["control"]))
    checks = [(control.name, check) for control, check in controls]
    if baseline := prepared.locked.baseline:
        comparison = judge_pairs(recipe, prepared, runs, observed["baseline"])
        checks += [(f"{cell.subject} {baseline.name}", one) for one in [comparison.baseline_failure] if one]
    else:
        comparison = Comparison([judge_run(run, wanted, recipe.spec.without) for run in runs])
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
        effect=effect(judgement, judged, prepared.order.clean_runs_needed) if cell.is_remedy else None,
        seen=next((one.detail for one in judged if one.result == "symptom"), None),
        remarks=side_remarks(runs, wanted),
        crashed_at_exit=crashed_at_exit(runs, wanted),
        when=timestamp(),
        evidence=_evidence(prepared, result, runs, [*(control for control, _ in controls), *filter(None, [first])]),
    )
    if recipe.spec.compares:
        entry = _with_comparison(recipe, entry, prepared, comparison.compared, observed["baseline"])
    applied = prepared.locked.applied
    if applied and entry.verdict == Verdict.NOT_REPRODUCED:
        return _against_like(entry, applied, prepared.order)
    return entry


def _against_like(clean: Entry, applied: Applied, order: Order) -> Entry:
    """A candidate's being clean shows a fix only if it could have had the bug."""
    if applied.lacking:
        detail = f"it is clean, but lacks the release's compiled {listed(applied.lacking[:3])}, where the bug may lie"
        return replace(clean, verdict=Verdict.OTHER_FAILURE, reason="build", detail=detail, effect="inconclusive")
    if order.predates_bug(Version(applied.wheel.version)):
        return replace(clean, effect="inconclusive", predates_bug=True)
    return clean
