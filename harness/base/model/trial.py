"""What exactly is run in a cell."""

from dataclasses import field
from typing import Literal

from .values import value


@value
class Probe:
    file: str
    kind: Literal["script", "function", "test", "shell", "command"]
    """A command is the trial's `args`, and `file` is then the folder to run it in."""
    name: str | None = None

    def __str__(self) -> str:
        return self.file + {"function": f":{self.name}", "test": f"::{self.name}"}.get(self.kind, "")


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

    @property
    def ranks(self) -> int:
        return int(self.launcher.partition(":")[2] or 1)
