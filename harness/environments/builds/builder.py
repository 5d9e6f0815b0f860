"""Build a wheel in a container, once: the cache keeps it under a name made of all that went into it."""

import base64
import json
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pyproject_hooks
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from harness.base.errors import InputError, MachineError, Untestable
from harness.base.host.disk import write_atomically
from harness.base.host.threads import Once
from harness.base.model.lock import Base, Build, Lock, Wheel, WheelFile
from harness.base.model.request import Request
from harness.base.model.sandbox import Sandbox
from harness.base.model.values import digest, from_json, timestamp, to_json
from harness.base.text import plain
from harness.containers.executors import Executor
from harness.containers.executors.job import Job, JobStep
from harness.environments.locks.locker import Locker
from harness.environments.locks.resolve import Resolver, python_floor
from harness.environments.locks.sdists import Built
from harness.environments.locks.uv import Uv
from harness.recipes.requirements import applicable
from harness.sources.clients import Sources

from .crates import crates
from .project import Project, metadata_of, read_sdist

_NEEDS_COMPILER = re.compile(
    r"No such file or directory: '(gcc|g\+\+|cc|c\+\+)'|(gcc|g\+\+|cc)'?: (No such file|not found)|Unknown compiler"
)
_LOG_LINES = 12
# The sources come without their git history, from which many projects read their version.
_VERSION_VARIABLES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "PDM_BUILD_SCM_VERSION",
    "PBR_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "UV_DYNAMIC_VERSIONING_BYPASS",
)


class _BuildReply(NamedTuple):
    wheel: WheelFile | None
    requires: list[str]
    """What the backend asks for beyond what it was given, if it built nothing."""
    written: dict[str, bytes]


class BuiltProject(NamedTuple):
    lock: Lock
    """What it was built with."""
    wheel: WheelFile
    written: dict[str, bytes]
    """The files that a build in place has added to the project's folder."""


@cache
def _hooks() -> dict[str, bytes]:
    folder = Path(pyproject_hooks.__file__).parent
    return {
        f"/tmp/tools/pyproject_hooks/{path.relative_to(folder).as_posix()}": path.read_bytes()
        for path in folder.rglob("*.py")
    }


def _has(lock: Lock, tool: str) -> bool:
    return any(re.match(rf"{tool}-\d", package.filename) for package in lock.system)


class Builds:
    def __init__(self, sources: Sources, executor: Executor) -> None:
        self._sources, self._executor = sources, executor
        # Resolving may need an sdist built, and a build has requirements to resolve, which may be sdists in turn.
        self.resolver = Resolver(sources.index, Uv(sources), self)
        self._locker = Locker(sources, self.resolver)
        self._sdists: Once[Built] = Once()

    def build(self, sdist: Wheel, published: datetime | None, request: Request) -> Built:
        """Build an sdist's wheel with the build requirements of the release's own day."""
        assert request.base
        key = digest(sdist.sha256, request.base.abi, request.arch, request.system)
        return self._sdists.get((key, request.building), lambda: self._build_sdist(sdist, published, request, key))

    def _build_sdist(self, sdist: Wheel, published: datetime | None, request: Request, key: str) -> Built:
        assert request.base
        pointer, base = self._sources.cache.path("built", f"{key}.json"), request.base
        try:
            wheel = from_json(Wheel, pointer.read_bytes())
        except (OSError, ValueError):
            wanted = replace(request, building=(*request.building, sdist.name))
            try:
                lock, file, _ = self.from_project(self._project(sdist), sdist.version, wanted, published)
            except InputError as error:
                raise Untestable("build", str(error)) from None
            wheel = replace(
                sdist, build=Build(abi=base.abi, arch=base.arch, requirements=lock.wheels, tools=lock.system)
            )
            self._kept(wheel, lambda: file)
            write_atomically(pointer, to_json(wheel))
        return Built(wheel, metadata_of(sdist.filename, self.file_of(wheel, base).content))

    def _project(self, sdist: Wheel) -> Project:
        with self._sources.cache.scratch() as scratch:
            return Project(f"{sdist.name} {sdist.version}", read_sdist(self._sources.store.download(sdist, scratch)))

    def _kept(self, wheel: Wheel, make: Callable[[], WheelFile]) -> WheelFile:
        def fill(root: Path) -> None:
            file = make()
            name, version = parse_wheel_filename(file.filename)[:2]
            if (name, version.public) != (wheel.name, Version(wheel.version).public):
                raise Untestable("build", f"the sdist of {wheel.name} {wheel.version} built {file.filename}")
            (root / file.filename).write_bytes(file.content)

        (path,) = self._sources.cache.tree("built", wheel.key, fill).root.iterdir()
        return WheelFile(path.name, path.read_bytes())

    def file_of(self, wheel: Wheel, base: Base) -> WheelFile:
        """Return the wheel of a locked sdist.

        Where the cache lacks it, it is built again with just what the lock pins.
        """

        def rebuild() -> WheelFile:
            assert wheel.build
            lock = Lock(
                inputs="build",
                subject=wheel.name,
                resolved="",
                cutoff=None,
                variant="cpu",
                wheels=wheel.build.requirements,
                base=base,
                system=wheel.build.tools,
            )
            with self._sources.progress.activity(f"Building {wheel.name} {wheel.version} in a container"):
                built = self._run(self._project(wheel), wheel.version, lock, None).wheel
            assert built
            return built

        file = self._kept(wheel, rebuild)
        self._sources.store.attach(wheel.key, file)
        return file

    def wheels_of(self, lock: Lock) -> dict[str, WheelFile]:
        """Build the lock's packages that have no wheel, and return them by key. The wheel store has them afterwards."""
        return {wheel.key: self.file_of(wheel, lock.base) for wheel in lock.wheels if wheel.build}

    def from_checkout(self, project: Project, version: str, like: Request, day: datetime | None) -> WheelFile:
        """Build a checkout's wheel. The same files are built once."""
        assert like.base

        def fill(root: Path) -> None:
            file = self.from_project(project, version, like, day).wheel
            (root / file.filename).write_bytes(file.content)

        key = digest(project.digest, version, like.base.digest, like.system, day)
        (path,) = self._sources.cache.tree("built", key, fill).root.iterdir()
        return WheelFile(path.name, path.read_bytes())

    def in_place(
        self, project: Project, content: str, version: str, like: Request
    ) -> tuple[WheelFile, dict[str, bytes]]:
        """Return a project's editable wheel, and the files that its build wrote. `content` is a digest of its files."""
        assert like.base

        def fill(root: Path) -> None:
            built = self.from_project(project, version, like, None)
            (root / built.wheel.filename).write_bytes(built.wheel.content)
            written = {name: base64.b64encode(content).decode() for name, content in built.written.items()}
            (root / "written.json").write_text(json.dumps(written))

        key = digest("in place", content, project.folder, like.base.digest, like.system)
        root = self._sources.cache.tree("built", key, fill).root
        (path,) = root.glob("*.whl")
        written = json.loads((root / "written.json").read_text())
        return WheelFile(path.name, path.read_bytes()), {name: base64.b64decode(text) for name, text in written.items()}

    def from_project(self, project: Project, version: str, like: Request, day: datetime | None) -> BuiltProject:
        """Build a project.

        `like` has its base; without a day, the requirements are the latest.
        """
        assert like.base
        day = day and max(day + timedelta(1), python_floor(like.base.python))
        day = day if day and day < datetime.now(UTC) else None
        with self._sources.progress.activity(f"Building {project.label} in a container"):
            try:
                return self._with_tools(project, version, like, day, project.tools)
            except Untestable as cause:
                if project.tools or not _NEEDS_COMPILER.search(cause.detail):
                    raise
            return self._with_tools(project, version, like, day, ["compiler"])

    def _with_tools(
        self, project: Project, version: str, like: Request, day: datetime | None, tools: list[str]
    ) -> BuiltProject:
        assert like.base
        asked = [*project.build_system["requires"], *project.also_requires]
        tools = [*tools, *(["ccache"] if tools and project.lineage else []), *(["git"] if project.asks_git else [])]
        while True:
            request = Request(
                requirements=tuple(applicable(project.label, asked, like.base.python, like.arch) or ["packaging"]),
                python=like.base.abi,
                arch=like.arch,
                variant="cpu",
                as_of="release" if day else "latest",
                cutoff=timestamp(day) if day else None,
                system=tuple(sorted({*like.system, *tools})),
                building=like.building,
            )
            try:
                lock = replace(self._locker.lock(request), base=like.base)
            except Untestable as cause:
                raise Untestable(
                    "build", f"what the build of {project.label} requires cannot be installed: {cause.detail}"
                ) from None
            answer = self._run(project, version, lock, asked)
            if answer.wheel:
                return BuiltProject(lock, answer.wheel, answer.written)
            if len(asked) > 200 or set(answer.requires) <= set(asked):
                raise Untestable("build", f"the build of {project.label} keeps asking for more")
            asked = list(dict.fromkeys(asked + answer.requires))

    def _run(self, project: Project, version: str, lock: Lock, given: list[str] | None) -> _BuildReply:
        """Run one build in a container.

        `given` are the requirements that the lock meets; None if it is known to meet all.
        """
        executor, system = self._executor, project.build_system
        keeps_objects = bool(project.lineage) and _has(lock, "ccache")
        objects = self._sources.cache.path("objects", digest(project.lineage, lock.base.digest)[:16])
        request = {
            "backend": system["build-backend"],
            "backend_path": system["backend-path"],
            "given": given,
            "folder": project.folder,
            "in_place": bool(project.archive),
            "env": dict.fromkeys(_VERSION_VARIABLES, version),
            "tag": project.tag(version) if project.asks_git and _has(lock, "git") else None,
            "is_sdist": bool(project.own("PKG-INFO")),
            "keeps_objects": keeps_objects,
            "parcel": objects.read_text() if keeps_objects and objects.exists() else None,
        }
        sources = {} if project.archive else project.sources
        files = _hooks() | {f"source/{name}": content for name, content in sources.items()}
        files |= {
            f"/tmp/crates/{name}": content for name, content in crates(self._sources, project.cargo_locks).items()
        }
        cpus = min(executor.capacity, 8) if lock.system else 1
        sandbox = Sandbox(memory=(4 + cpus) << 30, cpus=cpus, pids=1024, tmp=4 << 30, shm=64 << 20)
        job = Job(
            steps=(JobStep(program="build", lock=lock, sandbox=sandbox, request=request, seconds=3600),),
            files=files,
            archive=project.archive,
            wheels=self.wheels_of(lock),
        )
        executor.announce([lock])
        try:
            answer = json.loads(executor.run(job).answers[0])
            if "log" in answer:
                raise Untestable("build", _failure(project.label, str(answer["log"])))
            if "requires" in answer:
                return _BuildReply(None, list(map(str, answer["requires"])), {})
            if not re.fullmatch(r"\w[\w.+!-]*", answer["filename"], re.A) or not parse_wheel_filename(
                answer["filename"]
            ):
                raise ValueError(answer["filename"])
            if keeps_objects and answer["objects"]:
                write_atomically(objects, str(answer["objects"]).encode("ascii"))
            written = {str(name): base64.b64decode(text) for name, text in answer["written"].items()}
            return _BuildReply(WheelFile(answer["filename"], base64.b64decode(answer["wheel"])), [], written)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Untestable("build", f"the build of {project.label} gave no wheel with a valid name") from None


def _failure(label: str, log: str) -> str:
    if "No space left on device" in log or "Killed signal terminated" in log:
        raise MachineError(f"the build of {label} ran out of memory or space")
    tail = "\n".join(line[:200] for line in log.strip().splitlines()[-_LOG_LINES:])
    header = re.search(r"fatal error: ([\w./-]+\.h): No such file", log)
    advice = f" It lacks {header[1]}: name the conda-forge package that has it under `system`." if header else ""
    return f"{label} did not build.{advice} Its log ends:\n{plain(tail)}"
