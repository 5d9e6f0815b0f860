"""From an order to its locks, and from those to a job."""

from dataclasses import dataclass, replace

from .. import plan
from ..candidates.candidate import Applied
from ..candidates.protocol import Workshop
from ..errors import Untestable
from ..executors import Executor
from ..executors.job import Job, Step, run_step
from ..inputs.supply import Supply
from ..model.cell import Cell
from ..model.lock import Lock, WheelFile
from ..model.record import Entry
from ..model.trial import Trial
from ..recipe.load import Recipe
from .order import Order


@dataclass(frozen=True)
class LockedControl:
    name: str
    trial: Trial
    lock: Lock | None
    obstacle: str = ""
    """Why it has no lock."""


@dataclass(frozen=True)
class Locked:
    trial: Trial
    lock: Lock
    controls: tuple[LockedControl, ...]
    wheels: dict[str, WheelFile]
    """Those that the locks name and no index has, by their keys."""
    applied: Applied | None = None

    @property
    def locks(self) -> list[Lock]:
        return [self.lock, *(control.lock for control in self.controls if control.lock)]


@dataclass(frozen=True)
class Prepared:
    """A cell that is ready to run. The job's steps are its runs, then the controls that have a lock."""

    order: Order
    entry: Entry
    locked: Locked
    job: Job


def cell_label(cell: Cell) -> str:
    return f"{cell.subject}-{cell.version}-py{cell.python}"


def check_gpus(recipe: Recipe, cell: Cell, executor: Executor) -> None:
    """Raises Untestable unless the probe and each control can have a GPU for every rank."""
    if cell.variant == "cuda":
        trials = [plan.trial(recipe, cell), *(trial for _, trial in plan.controls(recipe, cell))]
        if why := executor.lacks_gpus(max(trial.ranks for trial in trials)):
            raise Untestable("no-gpu", why)


def lock_cell(recipe: Recipe, order: Order, workshop: Workshop, supply: Supply) -> Locked:
    """Raises Untestable if the cell cannot exist."""
    cell, applied = order.cell, list[Applied]()

    def lock_of(trial: Trial) -> Lock:
        if not order.candidate:
            return supply.added_to(workshop.locks.lock(cell, trial))
        applied.append(order.candidate.applied(workshop, cell, trial))
        return supply.added_to(applied[-1].lock)

    def locked_control(name: str, trial: Trial) -> LockedControl:
        try:
            return LockedControl(name, trial, lock_of(trial))
        except Untestable as cause:
            return LockedControl(name, trial, None, cause.detail)

    trial = plan.trial(recipe, cell)
    lock = lock_of(trial)
    controls = tuple(locked_control(*control) for control in plan.controls(recipe, cell))
    return Locked(trial, lock, controls, {one.wheel.key: one.file for one in applied}, next(iter(applied), None))


def with_built_wheels(locked: Locked, workshop: Workshop) -> Locked:
    built = {key: file for lock in locked.locks for key, file in workshop.builds.wheels_of(lock).items()}
    return replace(locked, wheels=locked.wheels | built)


def make_job(recipe: Recipe, order: Order, entry: Entry, locked: Locked, supply: Supply) -> Prepared:
    supply.ensure()

    def step(trial: Trial, lock: Lock) -> Step:
        sandbox = plan.sandbox(recipe, order.cell, trial, sum(lock.served.values()))
        return run_step(recipe, trial, lock, sandbox, supply.for_a_run(lock))

    steps = [step(locked.trial, locked.lock) for _ in range(order.runs)]
    steps += [step(control.trial, control.lock) for control in locked.controls if control.lock]
    return Prepared(order, entry, locked, Job(steps=tuple(steps), files=recipe.files, wheels=locked.wheels))
