"""A job is everything that a machine needs to run a cell. Jobs and results are plain data, which Dask can send."""

import base64
import io
import json
import posixpath
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

from harness.base.model.cell import Cell
from harness.base.model.launch import Launch
from harness.base.model.lock import Lock, WheelFile
from harness.base.model.sandbox import Machine, Sandbox
from harness.base.model.trial import Trial
from harness.base.model.values import digest, value
from harness.judge import symptoms
from harness.recipes import plan
from harness.recipes.launchers import launch_command, rank_environment
from harness.recipes.load import Recipe
from harness.recipes.plan import forking
from harness.recipes.schema import Spec

# Sharing a container takes one more process, which would count against a lower limit than this.
_FEWEST_PIDS_TO_SHARE = 64
# A request that has any of these gets a container of its own.
_UNSHAREABLE_KEYS = ("launcher", "services", "inputs", "compares", "parcel")
_PIECE_BYTES = 1 << 20


@value
class JobStep:
    """One request to a program in a clean container. `engines/container.py` says how the two talk."""

    program: str = "supervisor"
    """The script to run, from those that `images/layout.py` puts into every image."""
    lock: Lock
    sandbox: Sandbox
    gpus: int = 0
    request: dict[str, Any]
    seconds: float
    """When to give up on a program that has not answered."""

    @property
    def may_fork(self) -> bool:
        """Whether it is forked from the servers that earlier runs have left in its container, if there are any."""
        return "fork" in self.request

    @property
    def may_share(self) -> bool:
        """Whether it is a run that may follow others of its cell in one container."""
        if self.may_fork:
            return True
        if self.program != "supervisor" or self.gpus or self.sandbox.pids < _FEWEST_PIDS_TO_SHARE:
            return False
        return not any(self.request.get(key) for key in _UNSHAREABLE_KEYS)


@value
class Job:
    """Steps that run on one machine and start with the same files, such as the three runs of a cell."""

    steps: tuple[JobStep, ...]
    files: dict[str, bytes]
    archive: Path | bytes | None = None
    """A tar file that is unpacked before `files` are written. It may be large, so it is streamed."""
    wheels: dict[str, WheelFile] = field(default_factory=dict)
    """Wheels that the locks name and no index has, by their keys."""
    cell: str = ""
    """Names the recipe and the cell. Only steps of the same cell share a container."""
    is_last_of_cell: bool = False
    """Whether no later job has the same `cell`, so that its containers need not be kept."""
    first: JobStep | None = None
    """A set-up step. The others start with the files that it wrote, and are not run if it returns none."""
    in_turn: bool = False
    """Whether the steps run one after another."""
    alone: bool = False
    """Whether it needs the machine to itself, because it measures time."""

    @property
    def all_steps(self) -> tuple[JobStep, ...]:
        if self.first:
            return (*self.steps, self.first)
        return self.steps

    @property
    def gpus(self) -> int:
        return max(step.gpus for step in self.all_steps)


@value
class JobResult:
    """What the steps of a job answered, and where they ran. `images` and `answers` have one item for each step."""

    machine: Machine
    images: tuple[str, ...]
    mounted: tuple[int, ...] = ()
    """The positions of the steps whose packages were mounted."""
    answers: tuple[bytes, ...] = field(repr=False)
    first: bytes | None = field(default=None, repr=False)
    """The answer of the set-up step, without the files that it wrote."""
    blind: tuple[str, ...] = ()
    """The watchers that do not work on the job's Python."""


def _random_hash_seed() -> str:
    # PYTHONHASHSEED goes up to 2**32 - 1, and 0 would turn randomisation off.
    return str(1 + secrets.randbelow(2**32 - 1))


def command_step(
    trial: Trial, lock: Lock, sandbox: Sandbox, services: Sequence[Launch] = (), *, simulated_gpus: int = 0
) -> JobStep:
    """Make the step that runs a trial in a lock, and looks for no symptom."""
    # However busy the machine is, the run ends by then.
    wall_seconds = 2 * trial.startup_timeout + 10 * trial.timeout + 100
    variant = "cuda-sim" if simulated_gpus else lock.variant
    request = {
        "variant": variant,
        "simulated_gpus": simulated_gpus,
        "probe": asdict(trial.probe),
        "only_defines_tests": False,
        "main_is_unused": False,
        "session": trial.session,
        "args": trial.args,
        "launcher": launch_command(trial),
        "ranks": trial.ranks,
        "env": rank_environment(trial, variant),
        "seeds": [_random_hash_seed() for _ in range(trial.ranks)],
        "clues": [],
        "hangs": False,
        "warns": False,
        "compares": None,
        "counts_imports": False,
        "timeout": trial.timeout,
        "startup_timeout": trial.startup_timeout,
        "wall_seconds": wall_seconds,
        "services": [asdict(service) for service in services],
        "inputs": None,
    }
    gpus = trial.ranks if lock.variant == "cuda" else 0
    seconds = wall_seconds + trial.startup_timeout + 120 + 10 * trial.ranks
    return JobStep(lock=lock, sandbox=sandbox, gpus=gpus, request=request, seconds=seconds)


def _collectives_setting(spec: Spec, trial: Trial) -> str | None:
    """Say whether collectives are recorded, and what a deadlock does; see inside/supervision/collective_events.py."""
    if any(symptom.slower or symptom.more_memory for symptom in spec.symptom):
        return None
    if any(symptom.desync for symptom in spec.symptom):
        return "end"
    # An alarm may kill a waiting rank or dump its stack, and a parent of ranks may give up on them.
    timer_may_show_it = trial.ranks == 1 or any(
        symptom.signal or symptom.output or symptom.exit is not None for symptom in spec.symptom
    )
    if timer_may_show_it and not any(symptom.hangs for symptom in spec.symptom):
        return "report"
    return "end if final"


def recipe_step(
    recipe: Recipe, cell: Cell, trial: Trial, lock: Lock, sandbox: Sandbox, inputs: dict[str, Any] | None = None
) -> JobStep:
    """Make the step that runs one of a recipe's trials, and looks for the recipe's symptom."""
    spec = recipe.spec
    unused_parts = recipe.uncalled_parts.get(trial.probe.file, set())
    simulated_gpus = trial.ranks if cell.is_simulated else 0
    step = command_step(trial, lock, sandbox, plan.service_launches(spec.services), simulated_gpus=simulated_gpus)
    comparison = None
    counts_imports = spec.imports
    if spec.comparison_symptom and not spec.records_training:
        comparison = spec.comparison_symptom.comparison
        counts_imports = counts_imports or bool(spec.comparison_symptom.imports)
    from_recipe = {
        "only_defines_tests": "tests" in unused_parts,
        "main_is_unused": "main" in unused_parts,
        "clues": symptoms.all_criteria(spec.symptom, spec.expected),
        "hangs": any(symptom.hangs for symptom in spec.symptom),
        "warns": any(symptom.warns for symptom in spec.symptom),
        "compares": comparison,
        "counts_imports": counts_imports,
        "collectives": _collectives_setting(spec, trial),
        "records_training": spec.records_training,
        "inputs": inputs,
    }
    return replace(step, request=step.request | from_recipe)


def with_forking(step: JobStep, recipe: Recipe, trial: Trial, *, group: str, run_count: int) -> JobStep:
    """Let a step be forked. The `run_count` runs of one `group` get different fork servers; see inside/forking."""
    probes = {recipe.probe_of(override).file for override in (None, *recipe.spec.controls)}
    # All that an import may depend on, apart from the lock and the launcher's variables.
    other_files = {name: content.hex() for name, content in recipe.files.items() if name not in probes}
    folder = posixpath.dirname(trial.probe.file)
    key = digest(other_files, folder, step.request["env"], trial.args, trial.session, recipe.spec.records_training)
    # The launcher has neither the recipe's variables nor a session's streams. torch's import reads no argument.
    launcher_can_serve_ranks = not step.request["env"] and not trial.session
    settings = {
        "key": key,
        "launcher_key": key if launcher_can_serve_ranks else "",
        "launcher_seed": _random_hash_seed(),
        "imports": forking.leading_imports(recipe, trial),
        "group": group,
        "run_count": run_count,
    }
    return replace(step, request=step.request | {"fork": settings})


def _as_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


@dataclass(frozen=True)
class EncodedRequest:
    """What a program of inside/ reads on stdin, in pieces: a line of JSON, and then the job's archive.

    It is a class and not a generator, so that it can be sent again to another container.
    """

    step: JobStep
    job: Job
    machine: Machine

    def __iter__(self) -> Iterator[bytes]:
        with self._open_archive() as archive:
            archive_size = archive.seek(0, io.SEEK_END)
            yield from self._json_line(archive_size)
            archive.seek(0)
            while piece := archive.read(_PIECE_BYTES):
                yield piece

    def _open_archive(self) -> BinaryIO:
        if isinstance(self.job.archive, Path):
            return self.job.archive.open("rb")
        return io.BytesIO(self.job.archive or b"")

    def _json_line(self, archive_size: int) -> Iterator[bytes]:
        sandbox = self.step.sandbox
        request = {
            "variant": self.step.lock.variant,
            **self.step.request,
            "limits": asdict(sandbox) | {"cpus": min(sandbox.cpus, self.machine.cpus)},
            "unenforced": self.machine.unenforced,
            "files": self.job.files,
            "archive_size": archive_size,
        }
        pending = bytearray()
        for piece in json.JSONEncoder(default=_as_base64).iterencode(request):
            pending += piece.encode()
            if len(pending) > _PIECE_BYTES:
                yield bytes(pending)
                pending.clear()
        yield bytes(pending + b"\n")


def shell_request(step: JobStep) -> dict[str, Any]:
    """Return what inside/tools/shell.py needs to give a command the folder, environment and servers of a run."""
    keys = ("env", "services", "inputs", "startup_timeout", "variant", "simulated_gpus")
    from_step = {key: step.request[key] for key in keys}
    return from_step | {"files": {}, "limits": {"cpus": step.sandbox.cpus}}
