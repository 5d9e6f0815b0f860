"""The unit of work: everything that a machine needs to run a cell, and what comes back. Both are plain data."""

import base64
import io
import json
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from harness.base.model.launch import Launch
from harness.base.model.lock import Lock, WheelFile
from harness.base.model.sandbox import Machine, Sandbox
from harness.base.model.trial import Trial
from harness.base.model.values import value
from harness.judge import symptoms
from harness.recipes import plan
from harness.recipes.launchers import launch_command, rank_environment
from harness.recipes.load import Recipe

# Sharing a container takes one more process, which would count against a limit this low.
_FEW_PIDS = 64
_PIECE = 1 << 20


@value
class JobStep:
    """One request to a program in a clean container. `engines/container.py` says how the two talk."""

    program: str = "supervisor"
    lock: Lock
    sandbox: Sandbox
    gpus: int = 0
    request: dict[str, Any]
    seconds: float
    """When to give up on a program that has not answered."""

    @property
    def may_share(self) -> bool:
        """Whether it is a run that may follow others of its cell in one container."""
        if self.program != "supervisor" or self.gpus or self.sandbox.pids < _FEW_PIDS:
            return False
        return not any(map(self.request.get, ("launcher", "services", "inputs", "compares", "parcel")))


@value
class Job:
    steps: tuple[JobStep, ...]
    files: dict[str, bytes]
    archive: Path | bytes | None = None
    """A tar file that is unpacked before `files` are written. It may be large, so it is streamed."""
    wheels: dict[str, WheelFile] = field(default_factory=dict)
    """Wheels that the locks name and no index has, by their keys."""
    cell: str = ""
    """Names the recipe and the cell. Only steps of the same cell share a container."""
    first: JobStep | None = None
    """Runs before the others, which start among the files that it wrote. If it leaves none, they are not run."""
    in_turn: bool = False
    """Whether the steps run one after another."""
    alone: bool = False
    """Whether no other job may be at work on the machine meanwhile."""

    @property
    def all_steps(self) -> tuple[JobStep, ...]:
        return (*self.steps, self.first) if self.first else self.steps

    @property
    def gpus(self) -> int:
        return max(step.gpus for step in self.all_steps)


@value
class JobResult:
    machine: Machine
    images: tuple[str, ...]
    mounted: tuple[int, ...] = ()
    """The steps whose packages were mounted."""
    answers: tuple[bytes, ...] = field(repr=False)
    first: bytes | None = field(default=None, repr=False)
    blind: tuple[str, ...] = ()
    """The watchers that do not work on the job's Python."""


def command_step(trial: Trial, lock: Lock, sandbox: Sandbox, services: Sequence[Launch] = ()) -> JobStep:
    """Make the step that runs a trial in a lock, and looks for no symptom."""
    # However busy the machine is, the run ends by then.
    wall = 2 * trial.startup_timeout + 10 * trial.timeout + 100
    request = {
        "probe": asdict(trial.probe),
        "only_defines_tests": False,
        "main_is_unused": False,
        "session": trial.session,
        "args": trial.args,
        "launcher": launch_command(trial),
        "ranks": trial.ranks,
        "env": rank_environment(trial, lock.variant),
        "seeds": [str(1 + secrets.randbelow(2**32 - 1)) for _ in range(trial.ranks)],
        "clues": [],
        "hangs": False,
        "warns": False,
        "compares": None,
        "counts_imports": False,
        "timeout": trial.timeout,
        "startup_timeout": trial.startup_timeout,
        "wall_seconds": wall,
        "services": list(map(asdict, services)),
        "inputs": None,
    }
    return JobStep(
        lock=lock,
        sandbox=sandbox,
        gpus=trial.ranks if lock.variant == "cuda" else 0,
        request=request,
        seconds=wall + trial.startup_timeout + 120 + 10 * trial.ranks,
    )


def run_step(
    recipe: Recipe, trial: Trial, lock: Lock, sandbox: Sandbox, inputs: dict[str, Any] | None = None
) -> JobStep:
    """Make the step that runs one of a recipe's trials, and looks for the recipe's symptom."""
    spec = recipe.spec
    idle = recipe.idle_parts.get(trial.probe.file, set())
    step = command_step(trial, lock, sandbox, plan.launches(spec.services))
    of_the_recipe = {
        "only_defines_tests": "tests" in idle,
        "main_is_unused": "main" in idle,
        "clues": symptoms.all_clues(spec.symptom, spec.expected),
        "hangs": any(symptom.hangs for symptom in spec.symptom),
        "warns": any(symptom.warns for symptom in spec.symptom),
        "compares": spec.compares and spec.compares.comparison,
        "counts_imports": spec.imports or bool(spec.compares and spec.compares.imports),
        "inputs": inputs,
    }
    return replace(step, request=step.request | of_the_recipe)


@dataclass(frozen=True)
class Encoded:
    """What a program of inside/ reads on stdin, in pieces: a line of JSON, and then the job's archive."""

    step: JobStep
    job: Job
    machine: Machine

    def __iter__(self) -> Iterator[bytes]:
        archive = self.job.archive
        with archive.open("rb") if isinstance(archive, Path) else io.BytesIO(archive or b"") as stream:
            yield from self._line(archive_size=stream.seek(0, io.SEEK_END))
            stream.seek(0)
            yield from iter(lambda: stream.read(_PIECE), b"")

    def _line(self, archive_size: int) -> Iterator[bytes]:
        step, machine = self.step, self.machine
        limits = asdict(step.sandbox) | {"cpus": min(step.sandbox.cpus, machine.cpus)}
        shared = {"limits": limits, "unenforced": machine.unenforced, "variant": step.lock.variant}
        encoder, pending = json.JSONEncoder(default=lambda content: base64.b64encode(content).decode()), bytearray()
        for piece in encoder.iterencode(
            step.request | shared | {"files": self.job.files, "archive_size": archive_size}
        ):
            pending += piece.encode()
            if len(pending) > _PIECE:
                yield bytes(pending)
                pending.clear()
        yield bytes(pending + b"\n")


def shell_request(step: JobStep) -> dict[str, Any]:
    """Return what inside/tools/shell.py needs to give a command the folder, environment and servers of a run."""
    shared = {key: step.request[key] for key in ("env", "services", "inputs", "startup_timeout")}
    return shared | {"files": {}, "limits": {"cpus": step.sandbox.cpus}, "variant": step.lock.variant}
