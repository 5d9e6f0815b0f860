"""The unit of work: everything that a machine needs to run a cell, and what comes back. Both are plain data."""

import base64
import json
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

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


def run_step(
    recipe: Recipe, trial: Trial, lock: Lock, sandbox: Sandbox, inputs: dict[str, Any] | None = None
) -> JobStep:
    wanted, probe, compares = recipe.spec.symptom, trial.probe, recipe.spec.compares
    idle = recipe.idle_parts.get(probe.file, set())
    # However busy the machine is, the run ends by then.
    wall = 2 * trial.startup_timeout + 10 * trial.timeout + 100
    request = {
        "probe": asdict(probe),
        "only_defines_tests": "tests" in idle,
        "main_is_unused": "main" in idle,
        "session": trial.session,
        "args": trial.args,
        "launcher": launch_command(trial),
        "ranks": trial.ranks,
        "env": rank_environment(trial, lock.variant),
        "seeds": [str(1 + secrets.randbelow(2**32 - 1)) for _ in range(trial.ranks)],
        "clues": symptoms.all_clues(wanted, recipe.spec.expected),
        "hangs": any(symptom.hangs for symptom in wanted),
        "warns": any(symptom.warns for symptom in wanted),
        "compares": compares and compares.comparison,
        "counts_imports": recipe.spec.imports or bool(compares and compares.imports),
        "timeout": trial.timeout,
        "startup_timeout": trial.startup_timeout,
        "wall_seconds": wall,
        "services": list(map(asdict, plan.launches(recipe))),
        "inputs": inputs,
    }
    gpus = trial.ranks if lock.variant == "cuda" else 0
    return JobStep(
        lock=lock,
        sandbox=sandbox,
        gpus=gpus,
        request=request,
        seconds=wall + trial.startup_timeout + 120 + 10 * trial.ranks,
    )


@dataclass(frozen=True)
class Encoded:
    """The line that a program of inside/ reads on stdin, in pieces: its files may be the sources of a large project."""

    step: JobStep
    files: Mapping[str, bytes]
    machine: Machine

    def __iter__(self) -> Iterator[bytes]:
        step, machine = self.step, self.machine
        limits = asdict(step.sandbox) | {"cpus": min(step.sandbox.cpus, machine.cpus)}
        shared = {"limits": limits, "unenforced": machine.unenforced, "variant": step.lock.variant}
        encoder, pending = json.JSONEncoder(default=lambda content: base64.b64encode(content).decode()), bytearray()
        for piece in encoder.iterencode(step.request | shared | {"files": dict(self.files)}):
            pending += piece.encode()
            if len(pending) > _PIECE:
                yield bytes(pending)
                pending.clear()
        yield bytes(pending + b"\n")


def shell_request(
    recipe: Recipe, trial: Trial, lock: Lock, sandbox: Sandbox, inputs: dict[str, Any] | None
) -> dict[str, Any]:
    """Return what inside/tools/shell.py needs to give a command the folder, environment and servers of a run."""
    request = run_step(recipe, trial, lock, sandbox, inputs).request
    shared = {key: request[key] for key in ("env", "services", "inputs", "startup_timeout")}
    return shared | {"files": {}, "limits": {"cpus": sandbox.cpus}, "variant": lock.variant}
