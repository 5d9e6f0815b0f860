"""Judge what a job brought back, and write it up as the record's entry."""

from dataclasses import replace

from packaging.version import Version

from ..candidates.candidate import Applied
from ..errors import InputsMissed, MachineError
from ..executors.job import Result
from ..judge.verdicts import RunJudgement, crashed_at_exit, effect, judge_cell, judge_control, judge_run, side_remarks
from ..ledger.locks import lock_name
from ..model.observation import Run
from ..model.record import RULES, Control, Entry, Evidence
from ..model.sandbox import ISOLATION
from ..model.values import from_json, timestamp
from ..model.verdict import Verdict
from ..recipe import Recipe
from ..text import listed
from ..version import __version__
from .jobs import Prepared, cell_label
from .order import Order

_TORCH_BUILDS = {"index": "the package index's build", "cpu-index": "the build of PyTorch's CPU index"}


def _observations(result: Result) -> list[Run]:
    try:
        return [from_json(Run, answer) for answer in result.answers]
    except ValueError:
        raise MachineError("a container's report could not be read, so its cell has no verdict") from None


def judged_entry(recipe: Recipe, prepared: Prepared, result: Result) -> Entry:
    wanted, observed = recipe.spec.symptom, _observations(result)
    if missed := frozenset(name for run in observed for name in run.missed):
        raise InputsMissed(missed)
    runs, remaining = observed[: prepared.order.runs], iter(observed[prepared.order.runs :])
    judged = [judge_run(run, wanted, recipe.spec.without) for run in runs]
    controls, checks = [], []
    for control in prepared.locked.controls:
        run = next(remaining) if control.lock else None
        check = (
            judge_control(run, wanted, recipe.spec.without)
            if run
            else RunJudgement("failed", "control", control.obstacle)
        )
        run = run and replace(run, result=check.result)
        controls.append(Control(name=control.name, passed=check.result == "clean", detail=check.detail, run=run))
        checks.append((control.name, check))
    judgement = judge_cell(judged, checks)
    step, machine, cell = prepared.job.steps[0], result.machine, prepared.entry
    used = [rank.used_gpu for run in runs for rank in run.ranks]
    idle = "; the probe never used a GPU" if False in used and True not in used else ""
    runs = [replace(run, result=one.result) for run, one in zip(runs, judged, strict=True)]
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
        evidence=Evidence(
            lock=lock_name(cell_label(cell), step.lock),
            base=step.lock.base.name,
            base_digest=step.lock.base.digest,
            image=result.images[0],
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
        ),
    )

    applied = prepared.locked.applied
    return (
        _against_like(entry, applied, prepared.order) if applied and entry.verdict == Verdict.NOT_REPRODUCED else entry
    )


def _against_like(clean: Entry, applied: Applied, order: Order) -> Entry:
    """A candidate's being clean shows a fix only if it could have had the bug."""
    if applied.lacking:
        detail = f"it is clean, but lacks the release's compiled {listed(applied.lacking[:3])}, where the bug may lie"
        return replace(clean, verdict=Verdict.OTHER_FAILURE, reason="build", detail=detail, effect="inconclusive")
    if order.predates_bug(Version(applied.wheel.version)):
        return replace(clean, effect="inconclusive", predates_bug=True)
    return clean
