"""From a task to its locks, and from those to a job for an executor."""

import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from harness.base.errors import Untestable
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock, WheelFile, simulation_obstacle
from harness.base.model.record import Entry
from harness.base.model.trial import Trial
from harness.containers.executors import Executor
from harness.containers.executors.job import Job, JobStep, recipe_step, with_forking
from harness.environments.candidates.candidate import AppliedCandidate, Candidate
from harness.judge.comparisons import FEWEST_PAIRS
from harness.recipes import plan
from harness.recipes.load import Recipe
from harness.recipes.plan import forking

from .run_context import RunContext
from .tasks import CellTask

# What a step of a job runs: the cell's probe, the baseline's probe, or a control.
StepRole = Literal["cell", "baseline", "control"]
_FEWEST_PAIRS_FOR_DIFFERS = 2
# The second run shows whether the baseline agrees with itself.
_TRAINING_BASELINE_RUNS = 2


@dataclass(frozen=True)
class LockedTrial:
    """Something that a cell runs beside its probe, with its lock: a control, the baseline or `prepare`."""

    name: str
    trial: Trial
    lock: Lock | None
    obstacle: str = ""
    """Why it has no lock."""


@dataclass(frozen=True, kw_only=True)
class LockedCell:
    """A cell with the locks of everything that it runs."""

    cell: Cell
    """With its Python chosen."""
    trial: Trial
    lock: Lock
    controls: tuple[LockedTrial, ...]
    wheels: dict[str, WheelFile]
    """The candidate's wheels, which no index has, by their keys."""
    applied: AppliedCandidate | None = None
    """The candidate, as it is installed for the probe."""
    baseline: LockedTrial | None = None
    """What the cell is compared with. Its name is its version."""
    preparation: LockedTrial | None = None

    @property
    def locks(self) -> list[Lock]:
        others = (*self.controls, self.baseline, self.preparation)
        return [self.lock, *(other.lock for other in others if other and other.lock)]


@dataclass(frozen=True, kw_only=True)
class PreparedCell:
    """A cell that is ready to run. The job's steps are its runs, then the controls that have a lock."""

    task: CellTask
    entry: Entry
    """The cell's entry, still without a result."""
    locked: LockedCell
    job: Job
    roles: tuple[StepRole, ...]
    """One for each of the job's steps."""


def cell_label(cell: Cell) -> str:
    """Return the start of the names of a cell's lock files, such as "widget-1.0-py3.12"."""
    return f"{cell.subject}-{cell.version}-py{cell.python}"


def check_gpus(recipe: Recipe, cell: Cell, executor: Executor) -> None:
    """Raise Untestable unless the probe, its baseline, `prepare` and each control can have a GPU for every rank."""
    if cell.variant != "cuda":
        return
    trials = [plan.trial_for(recipe, cell)]
    preparation = plan.prepare_trial(recipe, cell)
    if preparation:
        trials.append(preparation)
    trials += [trial for _, trial in plan.control_trials(recipe, cell)]
    trials.append(plan.baseline_trial(recipe, cell))
    obstacle = executor.lacks_gpus(max(trial.ranks for trial in trials))
    if obstacle:
        raise Untestable("no-gpu", obstacle)


class _TrialLocker:
    """Locks the trials of one cell, and keeps each installation of a candidate that this takes."""

    def __init__(self, run_context: RunContext) -> None:
        self._run_context = run_context
        self.applied: list[AppliedCandidate] = []

    def lock(self, cell: Cell, trial: Trial, candidate: Candidate | None) -> Lock:
        """Return the trial's lock, with the recipe's inputs. Raises Untestable if it has none."""
        run_context = self._run_context
        if not candidate:
            return run_context.inputs.add_to_lock(run_context.locks.lock(cell, trial))
        applied = candidate.apply_to(run_context, run_context.locks.with_chosen_python(cell), trial)
        self.applied.append(applied)
        return run_context.inputs.add_to_lock(applied.lock)

    def try_lock(self, name: str, cell: Cell, trial: Trial, candidate: Candidate | None) -> LockedTrial:
        try:
            return LockedTrial(name, trial, self.lock(cell, trial, candidate))
        except Untestable as cause:
            return LockedTrial(name, trial, lock=None, obstacle=cause.detail)


def lock_cell(recipe: Recipe, task: CellTask, run_context: RunContext) -> LockedCell:
    """Lock a cell's probe, controls, baseline and `prepare`. Raises Untestable if the cell cannot exist."""
    run_context.sources.stop.check()
    check_gpus(recipe, task.cell, run_context.executor)
    cell = run_context.locks.with_chosen_python(task.cell)
    locker = _TrialLocker(run_context)
    trial = plan.trial_for(recipe, cell)
    lock = locker.lock(cell, trial, task.candidate)
    obstacle = simulation_obstacle(lock) if cell.is_simulated else None
    if obstacle:
        raise Untestable("simulation", f"{obstacle}; name a newer one under `pins`")
    run_context.check_download(lock)
    applied_for_probe = locker.applied[0] if locker.applied else None
    controls = [
        locker.try_lock(name, cell, control, task.candidate) for name, control in plan.control_trials(recipe, cell)
    ]
    baseline = _lock_baseline(recipe, cell, task.candidate, locker)
    preparation = _lock_preparation(recipe, cell, task.candidate, locker)
    return LockedCell(
        cell=cell,
        trial=trial,
        lock=lock,
        controls=tuple(controls),
        wheels={applied.wheel.key: applied.file for applied in locker.applied},
        applied=applied_for_probe,
        baseline=baseline,
        preparation=preparation,
    )


def _lock_baseline(recipe: Recipe, cell: Cell, candidate: Candidate | None, locker: _TrialLocker) -> LockedTrial | None:
    baseline = plan.baseline_cell(recipe, cell)
    if not baseline:
        return None
    trial = plan.baseline_trial(recipe, baseline)
    try:
        lock = locker.lock(baseline, trial, candidate if recipe.spec.baseline_override else None)
    except Untestable as cause:
        raise Untestable(cause.reason, f"the release to compare with cannot be installed: {cause.detail}") from None
    return LockedTrial(baseline.version, trial, lock)


def _lock_preparation(
    recipe: Recipe, cell: Cell, candidate: Candidate | None, locker: _TrialLocker
) -> LockedTrial | None:
    trial = plan.prepare_trial(recipe, cell)
    if not trial:
        return None
    if cell.subject in cell.prepared_with:
        # `prepare` names its own release of the subject, which the candidate does not replace.
        candidate = None
    if cell.prepared_with:
        cell = plan.prepare_cell(recipe, cell)
    return locker.try_lock("prepare", cell, trial, candidate)


def probe_roles(recipe: Recipe, task: CellTask) -> list[StepRole]:
    """Return whose probe each run is. In a comparison of output, time or memory, the two take turns."""
    symptom = recipe.spec.comparison_symptom
    if not symptom or not plan.baseline_cell(recipe, task.cell):
        return ["cell"] * task.runs
    pair: list[StepRole] = ["cell", "baseline"]
    if symptom.differs == "training":
        own: list[StepRole] = ["cell"]
        baseline: list[StepRole] = ["baseline"]
        return own * task.runs + baseline * (_TRAINING_BASELINE_RUNS - len(task.earlier_baseline_runs))
    if symptom.differs:
        # With one more run of the baseline first, a clock that ticks during the cell's runs is seen to tick between
        # the baseline's too.
        pairs = pair * max(task.runs, _FEWEST_PAIRS_FOR_DIFFERS)
        return ["baseline", *pairs]
    return pair * max(task.runs, FEWEST_PAIRS)


class _PlannedStep(NamedTuple):
    role: StepRole
    trial: Trial
    step: JobStep


def _forkable(task: CellTask, planned: _PlannedStep) -> bool:
    """No normal launch would confirm a forked baseline, so one that supports a claim is not forked."""
    return planned.role != "baseline" or not task.needs_normal_launch


def _is_worth_forking(recipe: Recipe, task: CellTask, run_context: RunContext, steps: Sequence[_PlannedStep]) -> bool:
    """Say whether a job may be forked, and whether any run would gain from that."""
    if not run_context.may_fork or not task.may_fork or task.forks_disagreed:
        return False
    if not all(forking.may_fork(recipe, trial, step.lock, step.sandbox) for _, trial, step in steps):
        return False
    if not task.needs_normal_launch:
        # Later jobs can use this one's servers.
        return True
    # Each run needs another server. So without a launcher, only the controls could use one.
    has_controls = any(planned.role == "control" for planned in steps)
    has_launcher = steps[0].trial.launcher != "python"
    return has_controls or (has_launcher and task.runs > 1)


def _with_forking(recipe: Recipe, task: CellTask, steps: Sequence[_PlannedStep]) -> list[JobStep]:
    """Let the steps be forked. The cell's runs are one group, the baseline's another, and each control a third."""
    groups = {"cell": secrets.token_hex(8), "baseline": secrets.token_hex(8)}
    run_counts = Counter(planned.role for planned in steps if planned.role in groups)
    forked_steps = []
    for planned in steps:
        role, trial, step = planned
        if _forkable(task, planned):
            group = groups.get(role) or secrets.token_hex(8)
            step = with_forking(step, recipe, trial, group=group, run_count=run_counts[role] or 1)
        forked_steps.append(step)
    return forked_steps


def prepare_job(
    recipe: Recipe, task: CellTask, entry: Entry, locked: LockedCell, run_context: RunContext
) -> PreparedCell:
    """Build the wheels that no index has, fetch the inputs, and describe the runs. The executor builds the images."""
    wheels = dict(locked.wheels)
    for lock in locked.locks:
        wheels.update(run_context.builds.build_sdists_of(lock))
    run_context.inputs.restore_cached_files()

    def make_step(trial: Trial, lock: Lock | None) -> JobStep:
        assert lock
        sandbox = plan.sandbox_for(recipe, task.cell, trial, sum(lock.served.values()))
        step = recipe_step(recipe, task.cell, trial, lock, sandbox, run_context.inputs.server_settings(lock))
        return replace(step, request=step.request | {"skips_shutdown": task.skips_shutdown})

    planned = []
    for role in probe_roles(recipe, task):
        side = locked.baseline if role == "baseline" and locked.baseline else locked
        planned.append(_PlannedStep(role, side.trial, make_step(side.trial, side.lock)))
    for control in locked.controls:
        if control.lock:
            planned.append(_PlannedStep("control", control.trial, make_step(control.trial, control.lock)))
    preparation_step = None
    if locked.preparation and locked.preparation.lock:
        preparation_step = make_step(locked.preparation.trial, locked.preparation.lock)

    cell_name = repr((recipe.name, locked.cell.key))
    forks = _is_worth_forking(recipe, task, run_context, planned)
    steps = _with_forking(recipe, task, planned) if forks else [step for _, _, step in planned]
    needs_fresh_container = forks and task.needs_normal_launch
    if needs_fresh_container:
        cell_name += secrets.token_hex(8)

    comparison = recipe.spec.comparison_symptom
    job = Job(
        steps=tuple(steps),
        files=recipe.files,
        wheels=wheels,
        cell=cell_name,
        is_last_of_cell=needs_fresh_container,
        first=preparation_step,
        in_turn=bool(locked.baseline) and not recipe.spec.records_training,
        alone=bool(locked.baseline and comparison and comparison.slower),
    )
    return PreparedCell(task=task, entry=entry, locked=locked, job=job, roles=tuple(role for role, _, _ in planned))
