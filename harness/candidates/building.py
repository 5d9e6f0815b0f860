"""Build a wheel from sources, in a container without a network. The host fetches only the build's requirements."""

import base64
import json
import tomllib
from typing import Any

from ..errors import InputError, MachineError, Untestable
from ..executors.job import Job, Step
from ..model.cell import Cell
from ..model.request import Request
from ..model.sandbox import Sandbox
from ..recipe.requirements import applicable
from .protocol import Change, WheelFile, Workshop

_SANDBOX = Sandbox(memory=4 << 30, cpus=1, pids=512, tmp=2 << 30, shm=64 << 20)


def _build_system(label: str, files: dict[str, bytes]) -> dict[str, Any]:
    if not {"pyproject.toml", "setup.py"} & files.keys():
        raise InputError(f"{label} has neither pyproject.toml nor setup.py at its top, so it cannot be built")
    try:
        declared = dict(tomllib.loads(files.get("pyproject.toml", b"").decode()).get("build-system", {}))
    except (ValueError, TypeError) as error:
        raise InputError(f"{label}: pyproject.toml cannot be read: {error}") from None
    return {
        "requires": ["setuptools"],
        "build-backend": "setuptools.build_meta:__legacy__",
        "backend-path": [],
    } | declared


def _build_wheel(workshop: Workshop, label: str, files: dict[str, bytes], cell: Cell) -> WheelFile:
    system, executor = _build_system(label, files), workshop.executor
    python = workshop.locks.lock(cell).base.python

    def call(hook: str, requirements: list[str]) -> dict[str, Any]:
        lines = tuple(requirements or ["packaging"])
        try:
            lock = workshop.locks.locker.lock(
                Request(requirements=lines, python=cell.python, arch=cell.arch, variant="cpu", as_of="latest")
            )
        except Untestable as cause:
            raise InputError(f"{label}: what its build requires cannot be installed: {cause.detail}") from None
        request = {
            "hook": hook,
            "backend": system["build-backend"],
            "backend_path": system["backend-path"],
            # The sources come without their git history, from which many projects read their version.
            "env": {
                **dict.fromkeys(("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION"), cell.version),
                "SOURCE_DATE_EPOCH": "315532800",
            },
        }
        executor.announce([lock])
        step = Step(program="build", lock=lock, sandbox=_SANDBOX, request=request, seconds=1800)
        try:
            answer: dict[str, Any] = json.loads(executor.submit(Job(steps=(step,), files=files)).result().answers[0])
        except ValueError:
            raise MachineError(f"the build of {label} ended without a readable report") from None
        if "error" in answer:
            advice = "The build has no network and no compiler; if it needs either, build a wheel and give that"
            raise InputError(f"{label} did not build. {advice}. It said:\n{str(answer['error']).strip()}")
        return answer

    with workshop.sources.progress.activity(f"Building {label} in a container"):
        requirements = applicable(label, system["requires"], python, cell.arch)
        requirements += applicable(label, call("requires", requirements)["requires"], python, cell.arch)
        built = call("wheel", list(dict.fromkeys(requirements)))
    return WheelFile(built["filename"], base64.b64decode(built["wheel"]))


def from_sources(label: str, files: dict[str, bytes]) -> Change:
    return Change(label, lambda workshop, cell, _: _build_wheel(workshop, label, files, cell))
