"""What the supervisor saw in one run. These values are parsed from the JSON that the container replies with."""

from typing import Literal

from .collectives import Collectives, Desync
from .training import Step
from .values import value


@value
class ObservedError:
    """An exception or a warning."""

    type: str
    message: str
    found: tuple[str, ...] = ()
    """The criteria of the recipe's symptom that it meets, such as "class:ValueError"."""
    where: str | None = None
    """Where it was raised, if it did not end the probe: "a thread", for example."""
    missing_module: str | None = None
    """The module that could not be imported, if that is the error."""

    @property
    def name(self) -> str:
        """The name of the class, without its module."""
        return self.type.rpartition(".")[2]


@value
class Statement:
    """What one top-level statement of a session did."""

    number: int
    """Its position, from 0."""
    code: str = ""
    """Its first line."""
    ended: bool = True
    """False if it was still running when the run ended."""
    printed: str = ""
    """Its output and its value, as an interactive prompt shows them."""
    stderr: str = ""
    error: ObservedError | None = None
    causes: tuple[ObservedError, ...] = ()
    """The other errors in its traceback: the error's causes, and the members of an exception group."""
    traceback: str = ""


@value
class MissingResource:
    """Something that a probe looked for, and that is not available in the sandbox."""

    kind: Literal["network", "library", "program", "compiler", "port"]
    name: str
    again: bool = False
    """Whether the probe had looked for the same host before."""


@value
class Conditions:
    """The settings of a run that may differ between machines."""

    open_files: int
    """The limit on open files."""
    stack: int
    """The limit on the size of the stack."""
    umask: str
    loopback: tuple[str, ...]
    """The loopback addresses that work."""
    inherited: tuple[str, ...] = ()
    """Hard limits of the user's shell that could not be lifted, such as "ulimit -v"."""


@value
class Stack:
    """The Python stack of a process that hung or crashed."""

    text: str
    child: bool = False
    """Whether the process is a child of the rank, and not the rank itself."""
    importing: bool = False
    """Whether the process was in an import."""
    found: tuple[str, ...] = ()
    """The criteria of the recipe's symptom that it meets, such as "at:all_reduce"."""


@value
class Rank:
    """What one process of a run did. Under plain Python there is one rank, and under torchrun:2 there are two."""

    rank: int
    outcome: Literal["returned", "raised", "exited", "signalled", "skipped", "running", "stopped"]
    """How it ended. It is "running" at a timeout or a deadlock, and "stopped" if the run ended otherwise."""
    started: bool = True
    """Whether it got as far as the probe."""
    status: int | None = None
    """Its exit status."""
    signal: str | None = None
    ended_at: float | None = None
    """When it ended, in seconds from the start of the run."""
    value: str | None = None
    """What the probe's function returned."""
    exceptions: tuple[ObservedError, ...] = ()
    traceback: str | None = None
    warnings: tuple[ObservedError, ...] = ()
    stacks: tuple[Stack, ...] = ()
    stdout: str = ""
    stderr: str = ""
    found: tuple[str, ...] = ()
    """The criteria of the recipe's symptom that its output meets."""
    hash_seed: str | None = None
    backend: str | None = None
    """The backend of torch.distributed that it used."""
    used_gpu: bool | None = None
    note: str | None = None
    """More about the outcome, such as why a test was skipped."""
    hidden_causes: tuple[ObservedError, ...] = ()
    """Errors that were being handled when the probe's error was raised, and that its traceback leaves out."""
    strays: tuple[ObservedError, ...] = ()
    """Uncaught errors that did not end the probe, such as one in a thread."""
    undescribed: str | None = None
    """The class of such an uncaught error, if it came too late to be compared with the symptom."""
    wants: tuple[MissingResource, ...] = ()
    """What it looked for and did not find in the sandbox."""
    exit_signal: str | None = None
    """The signal that killed the process after its probe had returned."""
    seconds: float | None = None
    """How long the probe took, if the symptom is `slower`."""
    statements: tuple[Statement, ...] = ()
    """What each statement did, if the probe is a session."""
    dropped_plugin: str | None = None
    """A plugin that accelerate was asked to use and ran without, such as "FSDP"."""
    works_alone: bool = False
    """Whether accelerate took this process for the only one."""
    gaps: tuple[str, ...] = ()
    """What it reached that the simulated GPUs cannot do, such as "CUDA graphs"."""

    @property
    def printed(self) -> str:
        """The text that `prints` is compared with: stdout or, in a session, what the last statement showed."""
        if self.statements:
            return self.statements[-1].printed or "None"
        return self.stdout

    @property
    def failed(self) -> bool:
        return self.outcome in ("raised", "exited", "signalled", "skipped")


@value
class Gpu:
    """The GPUs that a run could see."""

    names: tuple[str, ...]
    driver: str


@value
class NoGpu:
    """Why a run that needed a GPU had none."""

    framework: str
    said: str
    """The driver's error message or, if the driver worked, the framework's."""


@value
class Run:
    """One execution of a probe, on all its ranks."""

    result: Literal["symptom", "clean", "failed"] | None = None
    """How the run was judged. The container leaves it out, and the harness fills it in."""
    ending: Literal[
        "finished",
        "failed",
        "deadline",
        "deadlock",
        "startup",
        "starved",
        "limit",
        "launcher",
        "surplus",
        "service",
        "input",
    ]
    """Why the supervisor ended the run.

    finished: every rank had an outcome.
    failed: one rank failed, and the others did not end soon after.
    deadline: the probe reached its timeout.
    deadlock: its ranks were proven to wait for each other for ever.
    startup: a rank did not reach the probe within the start-up timeout.
    starved: the machine was too busy to tell whether the probe had used up its time.
    limit: it hit a limit of the sandbox.
    launcher: the launcher ended early, or started too few ranks.
    surplus: the launcher started too many ranks.
    service: a server that the probe needs failed.
    input: the probe asked for an input file that had not been fetched yet.
    """
    forked: bool = False
    """Whether a rank or the launcher was forked from a process that had done its imports, and not started anew."""
    simulated: bool = False
    """Whether it had simulated GPUs."""
    seconds: float = 0
    peak_memory: int = 0
    limit: str | None = None
    """The limit of the sandbox that it hit."""
    expected_ranks: int = 1
    launcher_status: int | None = None
    launcher_output: str = ""
    gpu: Gpu | None = None
    no_gpu: NoGpu | None = None
    conditions: Conditions | None = None
    is_script: bool = False
    """Whether the probe is a whole program, and not a function or a test."""
    service_failure: str | None = None
    missed: tuple[str, ...] = ()
    """Input files that it asked for before they were fetched. Such a run is not counted."""
    unserved: tuple[str, ...] = ()
    """What it asked the input server for, although the recipe does not list it."""
    growth: int | None = None
    """How much the memory of the probe and its children grew, if the symptom is `more_memory`."""
    collectives: Collectives | None = None
    """None if no processes formed a group, or if collectives were not recorded."""
    training: tuple[tuple[Step, ...], ...] = ()
    """The optimizer steps of each process, if the symptom needs them. A record does not keep them."""
    ranks: tuple[Rank, ...]

    @property
    def desync(self) -> Desync | None:
        return self.collectives.desync if self.collectives else None

    @property
    def failures(self) -> list[Rank]:
        """The ranks that failed, earliest first. The first one's failure often causes the others."""
        failed = [rank for rank in self.ranks if rank.failed]
        return sorted(failed, key=lambda rank: rank.ended_at or 0)
