"""What exactly is run in a cell."""

from dataclasses import field
from typing import Literal

from .values import value


@value
class Probe:
    """The code that shows a bug: a script, or a function or test in a file."""

    file: str
    kind: Literal["script", "function", "test", "shell", "command"]
    """For "command", the trial's `args` are the command, and `file` is the folder to run it in."""
    name: str | None = None
    """The name of the function or test."""

    def __str__(self) -> str:
        if self.kind == "function":
            return f"{self.file}:{self.name}"
        if self.kind == "test":
            return f"{self.file}::{self.name}"
        return self.file


@value
class Trial:
    """One thing to run in a cell: its probe or a control, with every override applied."""

    probe: Probe
    args: tuple[str, ...] = ()
    launcher: str
    launcher_args: tuple[str, ...] = ()
    env: dict[str, str | None] = field(default_factory=dict)
    pins: dict[str, str] = field(default_factory=dict)
    timeout: float
    startup_timeout: float
    session: bool = False
    """Whether the probe runs statement by statement, as at an interactive prompt."""

    @property
    def ranks(self) -> int:
        """How many processes the launcher starts: 2 for "torchrun:2"."""
        _, _, rank_count = self.launcher.partition(":")
        return int(rank_count or 1)
