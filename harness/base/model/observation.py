"""What the supervisor saw in one run: its envelope, as values."""

from typing import Literal

from .values import value


@value
class ObservedError:
    """An exception or a warning. `found` holds the recipe's clues that are true of it."""

    type: str
    message: str
    found: tuple[str, ...] = ()
    where: str | None = None
    """For an error that did not end the probe: "a thread", for example."""
    missing_module: str | None = None

    @property
    def name(self) -> str:
        """The class, without its module."""
        return self.type.rpartition(".")[2]


@value
class Statement:
    """What one top-level statement of a session did. They are numbered from 0."""

    number: int
    code: str = ""
    """Its first line."""
    ended: bool = True
    printed: str = ""
    """With its value, as a prompt shows it."""
    stderr: str = ""
    error: ObservedError | None = None
    causes: tuple[ObservedError, ...] = ()
    """The other errors that its traceback shows: its causes, and the members of a group."""
    traceback: str = ""


@value
class MissingResource:
    """Something that a probe looked for in vain."""

    kind: Literal["network", "library", "program", "compiler", "port"]
    name: str
    again: bool = False
    """Whether it had looked for the same host before."""


@value
class Conditions:
    """What may differ between machines, as it was in a run."""

    open_files: int
    stack: int
    umask: str
    loopback: tuple[str, ...]
    inherited: tuple[str, ...] = ()
    """Hard limits of the user's shell that could not be lifted, such as "ulimit -v"."""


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
    exceptions: tuple[ObservedError, ...] = ()
    traceback: str | None = None
    warnings: tuple[ObservedError, ...] = ()
    stacks: tuple[Stack, ...] = ()
    stdout: str = ""
    stderr: str = ""
    found: tuple[str, ...] = ()
    hash_seed: str | None = None
    backend: str | None = None
    used_gpu: bool | None = None
    note: str | None = None
    hidden_causes: tuple[ObservedError, ...] = ()
    """Errors that were being handled when the probe's was raised, and that its traceback leaves out."""
    strays: tuple[ObservedError, ...] = ()
    """Uncaught errors that did not end the probe."""
    undescribed: str | None = None
    """The class of such an error, if it came too late to be compared with the symptom."""
    wants: tuple[MissingResource, ...] = ()
    exit_signal: str | None = None
    """What killed the process after its probe had returned."""

    seconds: float | None = None
    """How long the probe took, where the symptom is `slower`."""
    statements: tuple[Statement, ...] = ()
    dropped_plugin: str | None = None
    """What accelerate was asked for and ran without, such as "FSDP"."""

    @property
    def printed(self) -> str:
        """What `prints` is compared with: stdout or, in a session, what the last statement showed."""
        return (self.statements[-1].printed or "None") if self.statements else self.stdout

    @property
    def failed(self) -> bool:
        return self.outcome in ("raised", "exited", "signalled", "skipped")


@value
class Gpu:
    names: tuple[str, ...]
    driver: str


@value
class NoGpu:
    framework: str
    said: str
    """The complaint of the driver or, if that answered, of the framework."""


@value
class Run:
    result: Literal["symptom", "clean", "failed"] | None = None
    """Filled in by the coordinator."""
    ending: Literal[
        "finished", "failed", "deadline", "startup", "starved", "limit", "launcher", "surplus", "service", "input"
    ]
    seconds: float = 0
    peak_memory: int = 0
    limit: str | None = None
    expected_ranks: int = 1
    launcher_status: int | None = None
    launcher_output: str = ""
    gpu: Gpu | None = None
    no_gpu: NoGpu | None = None
    conditions: Conditions | None = None
    is_script: bool = False
    service_failure: str | None = None
    missed: tuple[str, ...] = ()
    """Files of the inputs that it asked for before they were fetched. Such a run counts for nothing."""
    unserved: tuple[str, ...] = ()
    """What it asked the server of the inputs for, and the recipe does not list."""
    growth: int | None = None
    """How far the probe's memory rose, with that of its children, where the symptom is `more_memory`."""
    ranks: tuple[Rank, ...]

    @property
    def failures(self) -> list[Rank]:
        """The first cause, then its victims."""
        return sorted((rank for rank in self.ranks if rank.failed), key=lambda rank: rank.ended_at or 0)
