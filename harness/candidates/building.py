"""Build a wheel from sources, in a container without a network. The host fetches only the build's requirements."""

import base64
import json
import tomllib
from collections.abc import Iterable
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from ..cell import Cell
from ..engines import Sandbox
from ..errors import InputError, MachineError, Untestable
from ..job import Job, Step
from ..packages.resolve import Request
from ..study import Study

_SANDBOX = Sandbox(memory=4 << 30, cpus=1, pids=512, tmp=2 << 30, shm=64 << 20)


def applicable(label: str, lines: Iterable[object], python: str, arch: str, extras: Iterable[str] = ()) -> list[str]:
    """The requirements that hold in a cell, without their markers. One with a URL could make the host build code."""
    platform = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix", "platform_machine": arch}
    versions = {"python_version": python.rpartition(".")[0], "python_full_version": python}
    kept = []
    for line in lines:
        try:
            requirement = Requirement(str(line))
        except InvalidRequirement:
            raise InputError(f'{label}: "{line}" is not a requirement') from None
        marker, requirement.marker = requirement.marker, None
        if not marker or any(marker.evaluate(platform | versions | {"extra": extra}) for extra in ("", *extras)):
            if requirement.url or "===" in str(requirement):
                raise InputError(f'{label} requires "{line}", and only releases of the index can be installed')
            kept.append(str(requirement))
    return kept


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


def build_wheel(study: Study, label: str, files: dict[str, bytes], cell: Cell) -> tuple[str, bytes]:
    """The wheel's file name and content."""
    system, executor = _build_system(label, files), study.session.executor
    python = study.lock(cell).base.python

    def call(hook: str, requirements: list[str]) -> dict[str, Any]:
        lines = tuple(requirements or ["packaging"])
        try:
            lock = study.locker.lock(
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

    with study.session.progress.activity(f"Building {label} in a container"):
        requirements = applicable(label, system["requires"], python, cell.arch)
        requirements += applicable(label, call("requires", requirements)["requires"], python, cell.arch)
        built = call("wheel", list(dict.fromkeys(requirements)))
    return built["filename"], base64.b64decode(built["wheel"])
