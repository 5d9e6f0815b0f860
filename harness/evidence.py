"""Judge what a job brought back, and write it up as the record's entry."""

from dataclasses import dataclass, replace

from . import plan
from .cell import Cell
from .engines.protocol import ISOLATION
from .errors import MachineError
from .job import Job, Result
from .observation import Run
from .recipe import Recipe
from .record import Control, Entry, Evidence
from .study import Study
from .values import from_json, timestamp
from .verdict import Judged, effect, judge_cell, judge_control, judge_run
from .version import __version__

_TORCH_BUILDS = {"index": "the package index's build", "cpu-index": "the build of PyTorch's CPU index"}


@dataclass(frozen=True)
class Prepared:
    """A cell that is ready to run. The job's steps are its runs, then its controls."""

    entry: Entry
    trial: plan.Trial
    lock_name: str
    job: Job
    runs: int
    controls: tuple[tuple[str, str | None], ...]
    """Each control's name and, if it has no step, why it cannot be run."""
    clean_runs_needed: int


def blank_entry(study: Study, cell: Cell) -> Entry:
    release = study.releases.get(cell.order)
    return Entry(
        **cell.axes(),
        detail="not finished",
        yanked=bool(release and release.yanked),
        planned=study.plans(cell),
        when=timestamp(),
        fingerprint=plan.fingerprint(study.recipe, cell),
    )


def _observations(result: Result) -> list[Run]:
    try:
        return [from_json(Run, answer) for answer in result.answers]
    except ValueError:
        raise MachineError("a container's report could not be read, so its cell has no verdict") from None


def judged_entry(recipe: Recipe, prepared: Prepared, result: Result) -> Entry:
    wanted, observed = recipe.spec.symptom, _observations(result)
    runs, remaining = observed[: prepared.runs], iter(observed[prepared.runs :])
    judged = [judge_run(run, wanted) for run in runs]
    controls, checks = [], []
    for name, obstacle in prepared.controls:
        run = None if obstacle else next(remaining)
        check = judge_control(run, wanted) if run else Judged("failed", "control", obstacle or "")
        run = run and replace(run, result=check.result)
        controls.append(Control(name=name, passed=check.result == "clean", detail=check.detail, run=run))
        checks.append((name, check))
    judgement = judge_cell(judged, checks)
    step, machine, cell = prepared.job.steps[0], result.machine, prepared.entry
    used = [rank.used_gpu for run in runs for rank in run.ranks]
    idle = "; the probe never used a GPU" if False in used and True not in used else ""
    changed = cell.workaround is not None or cell.candidate is not None
    return replace(
        cell,
        verdict=judgement.verdict,
        reproduced=judgement.reproduced,
        total=judgement.total,
        reason=judgement.reason,
        detail=judgement.detail + idle,
        effect=effect(judgement, judged, prepared.clean_runs_needed) if changed else None,
        when=timestamp(),
        evidence=Evidence(
            lock=prepared.lock_name,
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
            trial=prepared.trial,
            notes=step.lock.notes,
            runs=tuple(replace(run, result=one.result) for run, one in zip(runs, judged, strict=True)),
            controls=tuple(controls),
        ),
    )
