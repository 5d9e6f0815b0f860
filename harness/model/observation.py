"""What the supervisor saw in one run: its envelope, as values."""

from typing import Literal

from .values import value


@value
class Seen:
    """An exception or a warning. `found` holds the recipe's clues that are true of it."""

    type: str
    message: str
    found: tuple[str, ...] = ()


@value
class Stack:
    text: str
    child: bool = False
    importing: bool = False
    found: tuple[str, ...] = ()


@value
class Rank:
    rank: int
    outcome: Literal["returned", "raised", "exited", "signalled", "skipped", "running", "stopped"]
    started: bool = True
    status: int | None = None
    signal: str | None = None
    ended_at: float | None = None
    value: str | None = None
    exceptions: tuple[Seen, ...] = ()
    traceback: str | None = None
    warnings: tuple[Seen, ...] = ()
    stacks: tuple[Stack, ...] = ()
    stdout: str = ""
    stderr: str = ""
    found: tuple[str, ...] = ()
    hash_seed: str | None = None
    backend: str | None = None
    used_gpu: bool | None = None
    note: str | None = None

    @property
    def failed(self) -> bool:
        return self.outcome in ("raised", "exited", "signalled", "skipped")


@value
class Gpu:
    names: tuple[str, ...]
    driver: str


@value
class Run:
    result: Literal["symptom", "clean", "failed"] | None = None
    """Filled in by the coordinator."""
    ending: Literal["finished", "failed", "deadline", "startup", "starved", "limit", "launcher", "surplus"]
    seconds: float = 0
    peak_memory: int = 0
    limit: str | None = None
    expected_ranks: int = 1
    launcher_status: int | None = None
    launcher_output: str = ""
    gpu: Gpu | None = None
    ranks: tuple[Rank, ...]

    @property
    def failures(self) -> list[Rank]:
        """The first cause, then its victims."""
        return sorted((rank for rank in self.ranks if rank.failed), key=lambda rank: rank.ended_at or 0)
