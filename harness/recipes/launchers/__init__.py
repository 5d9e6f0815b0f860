"""Launchers start a probe's ranks. To add one, write a module and name it in `LAUNCHERS`."""

from collections.abc import Sequence
from typing import Protocol

from harness.base.model.trial import Trial

from . import accelerate, deepspeed, python, torchrun


class Launcher(Protocol):
    """What the module of each launcher defines."""

    PACKAGE: str | None
    """The package that a cell must have installed to use it."""
    TAKES_RANKS: bool
    """Whether a recipe gives it a number of ranks, as in `torchrun:2`."""

    def command(self, ranks: int, arguments: Sequence[str]) -> list[str]:
        """Return the command line up to the script. It is empty if the supervisor starts the only rank itself."""

    def environment(self, variant: str) -> dict[str, str]:
        """Return the environment variables for the ranks. The recipe's `env` overrides them."""


LAUNCHERS: dict[str, Launcher] = {
    "python": python,
    "torchrun": torchrun,
    "accelerate": accelerate,
    "deepspeed": deepspeed,
}


def launcher_of(trial: Trial) -> Launcher:
    name = trial.launcher.partition(":")[0]
    return LAUNCHERS[name]


def launch_command(trial: Trial) -> list[str]:
    return launcher_of(trial).command(trial.ranks, trial.launcher_args)


def rank_environment(trial: Trial, variant: str) -> dict[str, str | None]:
    return {**launcher_of(trial).environment(variant), **trial.env}
