"""From an order to its locks, and from those to a job."""

from dataclasses import dataclass

from harness.base.errors import Untestable
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock, WheelFile
from harness.base.model.record import Entry
from harness.base.model.trial import Trial
from harness.containers.executors import Executor
from harness.containers.executors.job import Job, JobStep, run_step
from harness.environments.candidates.candidate import Applied
from harness.judge.comparisons import FEWEST_PAIRS
from harness.recipes import plan
from harness.recipes.load import Recipe

from .run_context import RunContext
from .tasks import CellTask


@dataclass(frozen=True)
class LockedControl:
    name: str
    trial: Trial
    lock: Lock | None
    obstacle: str = ""
    """Why it has no lock."""


@dataclass(frozen=True)
class Locked:
    cell: Cell
    """With its Python chosen."""
    trial: Trial
    lock: Lock
    controls: tuple[LockedControl, ...]
    wheels: dict[str, WheelFile]
    """The wheels that the locks name and no index has, by their keys."""
    applied: Applied | None = None
    baseline: LockedControl | None = None
    """The release to compare with. Its name is its version."""
    preparation: LockedControl | None = None

    @property
    def locks(self) -> list[Lock]:
        others = (*self.controls, self.baseline, self.preparation)
        return [self.lock, *(other.lock for other in others if other and other.lock)]


@dataclass(frozen=True)
class Prepared:
    """A cell that is ready to run. The job's steps are its runs, then the controls that have a lock.

    In a comparison, each run is followed by one of the baseline's. For `differs`, one more of those comes first, so
    that a clock which ticks during the cell's runs is seen to tick between the baseline's.
    """

    order: CellTask
    entry: Entry
    locked: Locked
    job: Job
    sides: tuple[str, ...]
    """For each step, "cell", "baseline" or "control"."""


def cell_label(cell: Cell) -> str:
    return f"{cell.subject}-{cell.version}-py{cell.python}"


def check_gpus(recipe: Recipe, cell: Cell, executor: Executor) -> None:
    """Raise Untestable unless the probe and each control can have a GPU for every rank."""
    if cell.variant == "cuda":
        trials = [
            plan.trial(recipe, cell),
            *filter(None, [plan.preparation(recipe, cell)]),
            *(trial for _, trial in plan.controls(recipe, cell)),
        ]
        if why := executor.lacks_gpus(max(trial.ranks for trial in trials)):
            raise Untestable("no-gpu", why)


def resolve(recipe: Recipe, order: CellTask, run_context: RunContext) -> Locked:
    """Return the locks of a cell's probe, controls and baseline. Raises Untestable if the cell cannot exist."""
    run_context.sources.stop.check()
    check_gpus(recipe, order.cell, run_context.executor)
    cell, supply, applied = run_context.locks.settled(order.cell), run_context.supply, list[Applied]()

    def lock_of(trial: Trial, host: Cell = cell) -> Lock:
        if not order.candidate or (host is not cell and cell.subject in cell.prepared_with):
            return supply.added_to(run_context.locks.lock(host, trial))
        applied.append(order.candidate.applied(run_context, run_context.locks.settled(host), trial))
        return supply.added_to(applied[-1].lock)

    def locked_control(name: str, trial: Trial, host: Cell = cell) -> LockedControl:
        try:
            return LockedControl(name, trial, lock_of(trial, host))
        except Untestable as cause:
            return LockedControl(name, trial, None, cause.detail)

    trial = plan.trial(recipe, cell)
    lock = lock_of(trial)
    controls = tuple(locked_control(*control) for control in plan.controls(recipe, cell))
    baseline = preparation = None
    if other := plan.baseline(recipe, cell):
        its_trial = plan.trial(recipe, other)
        try:
            baseline = LockedControl(
                other.version, its_trial, supply.added_to(run_context.locks.lock(other, its_trial))
            )
        except Untestable as cause:
            raise Untestable(cause.reason, f"the release to compare with cannot be installed: {cause.detail}") from None
    if first := plan.preparation(recipe, cell):
        preparation = locked_control("prepare", first, plan.preparing(recipe, cell) if cell.prepared_with else cell)
    wheels = {one.wheel.key: one.file for one in applied}
    return Locked(cell, trial, lock, controls, wheels, next(iter(applied), None), baseline, preparation)


def _sides(recipe: Recipe, order: CellTask, locked: Locked) -> list[str]:
    if not locked.baseline or not (symptom := recipe.spec.compares):
        return ["cell"] * order.runs
    if symptom.differs:
        return ["baseline", *["cell", "baseline"] * max(order.runs, 2)]
    return ["cell", "baseline"] * max(order.runs, FEWEST_PAIRS)


def prepare_job(recipe: Recipe, order: CellTask, entry: Entry, locked: Locked, run_context: RunContext) -> Prepared:
    """Fetch the inputs, build the wheels that no index has, and describe the runs. Executors build the images."""
    supply = run_context.supply
    built = {key: file for lock in locked.locks for key, file in run_context.builds.wheels_of(lock).items()}
    supply.ensure()

    def step(part: LockedControl) -> JobStep:
        assert part.lock
        sandbox = plan.sandbox(recipe, order.cell, part.trial, sum(part.lock.served.values()))
        return run_step(recipe, part.trial, part.lock, sandbox, supply.for_a_run(part.lock))

    own, sides = LockedControl("probe", locked.trial, locked.lock), _sides(recipe, order, locked)
    controls = [control for control in locked.controls if control.lock]
    parts = [locked.baseline if side == "baseline" and locked.baseline else own for side in sides]
    job = Job(
        steps=tuple(map(step, (*parts, *controls))),
        files=recipe.files,
        wheels=locked.wheels | built,
        cell=repr((recipe.name, locked.cell.key)),
        first=step(locked.preparation) if locked.preparation and locked.preparation.lock else None,
        in_turn=bool(locked.baseline),
        alone=bool(locked.baseline and recipe.spec.compares and recipe.spec.compares.slower),
    )
    return Prepared(order, entry, locked, job, (*sides, *["control"] * len(controls)))
