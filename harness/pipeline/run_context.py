"""What it takes to get from a cell of one recipe to its runs."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.base.model.lock import Lock
from harness.containers.executors import Executor
from harness.environments.builds import WheelBuilder
from harness.environments.inputs.recipe_inputs import RecipeInputs
from harness.environments.locks.cells import CellLocks
from harness.sources.clients import Sources


@dataclass(frozen=True)
class RunContext:
    """The services that lock, build and run the cells of one recipe. `open_run_context` makes one."""

    sources: Sources
    locks: CellLocks
    builds: WheelBuilder
    executor: Executor
    inputs: RecipeInputs
    """The models and files that the recipe lists under `inputs`."""
    check_download: Callable[[Lock], None]
    """Raises Untestable if the user does not allow what a lock would download."""
    may_fork: bool = True
    """False if the user has asked for normal launches only."""
