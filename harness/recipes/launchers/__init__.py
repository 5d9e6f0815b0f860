"""Launchers start a probe's ranks. Each has a module and a line in the table."""

from collections.abc import Sequence
from typing import Protocol

from harness.base.model.trial import Trial

from . import accelerate, python, torchrun


class Launcher(Protocol):
    PACKAGE: str | None
    """What a cell needs installed for it."""
    TAKES_RANKS: bool

    def command(self, ranks: int, words: Sequence[str]) -> list[str]:
        """Return the words before the script; none if the supervisor starts the one rank itself."""

    def environment(self, variant: str) -> dict[str, str]:
        """Return the variables for the ranks, which the recipe's own outrank."""


LAUNCHERS: dict[str, Launcher] = {"python": python, "torchrun": torchrun, "accelerate": accelerate}


def launcher_of(trial: Trial) -> Launcher:
    return LAUNCHERS[trial.launcher.partition(":")[0]]


def launch_command(trial: Trial) -> list[str]:
    return launcher_of(trial).command(trial.ranks, trial.launcher_args)


def rank_environment(trial: Trial, variant: str) -> dict[str, str | None]:
    return {**launcher_of(trial).environment(variant), **trial.env}
