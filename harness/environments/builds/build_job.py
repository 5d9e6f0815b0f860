"""The job that runs inside/tools/build.py in a container, and how to read its answer."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import pyproject_hooks
from packaging.utils import parse_wheel_filename

from harness.base.errors import MachineError, Untestable
from harness.base.host.disk import write_atomically
from harness.base.model.lock import Lock, WheelFile
from harness.base.model.sandbox import Sandbox
from harness.base.text import escape_controls
from harness.containers.executors.job import JobStep

from .project import SourceTree

# The sources come without their git history, from which many projects read their version.
_VERSION_VARIABLES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "PDM_BUILD_SCM_VERSION",
    "PBR_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "UV_DYNAMIC_VERSIONING_BYPASS",
)
_MOST_CPUS = 8
_BUILD_SECONDS = 3600
_LOG_LINES = 12
_LOG_LINE_LENGTH = 200
# Matches "fatal error: libxml/tree.h: No such file or directory".
_MISSING_HEADER = re.compile(r"fatal error: ([\w./-]+\.h): No such file")


@dataclass(frozen=True)
class BuildReply:
    """The answer of a build that did not fail: a wheel, or else what the backend needs to make one."""

    wheel: WheelFile | None = None
    requires: list[str] = field(default_factory=list)
    written: dict[str, bytes] = field(default_factory=dict)
    """The files that an in-place build has added to the project's folder."""


def has_tool(lock: Lock, tool: str) -> bool:
    """Say whether a lock has the system package of that name."""
    return any(re.match(rf"{tool}-\d", package.filename) for package in lock.system)


def build_step(
    project: SourceTree, version: str, lock: Lock, *, installed: list[str] | None, ccache: Path | None, cores: int
) -> JobStep:
    """Make the step that builds a project in a lock.

    `installed` are the requirements that the lock meets; None if it is known to meet all. `ccache` is the file that
    keeps compiled objects between builds, if they are kept.
    """
    git_tag = None
    if project.needs_git and has_tool(lock, "git"):
        git_tag = project.tag(version)
    packed_objects = None
    if ccache and ccache.exists():
        packed_objects = ccache.read_text()
    request = {
        "backend": project.build_system["build-backend"],
        "backend_path": project.build_system["backend-path"],
        "given": installed,
        "folder": project.folder,
        "in_place": bool(project.archive),
        "env": dict.fromkeys(_VERSION_VARIABLES, version),
        "tag": git_tag,
        "is_sdist": project.is_sdist,
        "keeps_objects": ccache is not None,
        "parcel": packed_objects,
    }
    # Without system packages there is no compiler, and nothing to gain from more cores.
    cpus = min(cores, _MOST_CPUS) if lock.system else 1
    sandbox = Sandbox(memory=(4 + cpus) << 30, cpus=cpus, pids=1024, tmp=4 << 30, shm=64 << 20)
    return JobStep(program="build", lock=lock, sandbox=sandbox, request=request, seconds=_BUILD_SECONDS)


@cache
def _pyproject_hooks_files() -> dict[str, bytes]:
    folder = Path(pyproject_hooks.__file__).parent
    return {
        f"/tmp/tools/pyproject_hooks/{path.relative_to(folder).as_posix()}": path.read_bytes()
        for path in folder.rglob("*.py")
    }


def build_files(project: SourceTree, crates: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the files that a build starts with. The sources of an in-place build come in the job's archive instead."""
    files = dict(_pyproject_hooks_files())
    if not project.archive:
        files |= {f"source/{name}": content for name, content in project.sources.items()}
    files |= {f"/tmp/crates/{name}": content for name, content in crates.items()}
    return files


def read_reply(answer: Any, label: str, ccache: Path | None) -> BuildReply:
    """Read a build's JSON answer, and save its compiled objects in `ccache`. Raises Untestable if the build failed.

    The project's own code may have written the answer. If it is malformed, this raises ValueError, KeyError, TypeError
    or AttributeError.
    """
    if "log" in answer:
        raise _error_for(label, str(answer["log"]))
    if "requires" in answer:
        return BuildReply(requires=[str(requirement) for requirement in answer["requires"]])
    filename = answer["filename"]
    # The name becomes a path in the cache.
    if not re.fullmatch(r"\w[\w.+!-]*", filename, re.ASCII):
        raise ValueError(filename)
    parse_wheel_filename(filename)
    if ccache and answer["objects"]:
        write_atomically(ccache, str(answer["objects"]).encode("ascii"))
    written = {str(name): base64.b64decode(text) for name, text in answer["written"].items()}
    return BuildReply(wheel=WheelFile(filename, base64.b64decode(answer["wheel"])), written=written)


def _error_for(label: str, log: str) -> MachineError | Untestable:
    if "No space left on device" in log or "Killed signal terminated" in log:
        return MachineError(f"the build of {label} ran out of memory or space")
    detail = f"{label} did not build."
    header = _MISSING_HEADER.search(log)
    if header:
        detail += f" It lacks {header[1]}: name the conda-forge package that has it under `system`."
    last_lines = log.strip().splitlines()[-_LOG_LINES:]
    tail = "\n".join(line[:_LOG_LINE_LENGTH] for line in last_lines)
    return Untestable("build", f"{detail} Its log ends:\n{escape_controls(tail)}")
