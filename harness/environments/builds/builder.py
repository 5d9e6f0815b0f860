"""Build a wheel in a container, once: the cache keeps it under a digest of all that went into it."""

import base64
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from harness.base.errors import InputError, Untestable
from harness.base.host.disk import write_atomically
from harness.base.host.threads import Once
from harness.base.model.lock import Base, Build, Lock, Wheel, WheelFile
from harness.base.model.request import Request
from harness.base.model.values import digest, from_json, timestamp, to_json
from harness.containers.executors import Executor
from harness.containers.executors.job import Job
from harness.environments.locks.locker import Locker
from harness.environments.locks.python_versions import earliest_cutoff
from harness.environments.locks.resolve import Resolver
from harness.environments.locks.sdists import BuiltSdist
from harness.environments.locks.uv import Uv
from harness.recipes.requirements import applicable_requirements
from harness.sources.clients import Sources

from .build_job import BuildReply, build_files, build_step, has_tool, read_reply
from .crates import fetch_crates
from .project import SourceTree, metadata_of, read_sdist

# Matches "No such file or directory: 'gcc'", "sh: cc: not found" and Meson's "Unknown compiler(s)".
_MISSING_COMPILER = re.compile(
    r"No such file or directory: '(gcc|g\+\+|cc|c\+\+)'|(gcc|g\+\+|cc)'?: (No such file|not found)|Unknown compiler"
)
_MOST_BUILD_REQUIREMENTS = 200


class _BuiltProject(NamedTuple):
    lock: Lock
    """What it was built with."""
    wheel: WheelFile
    written: dict[str, bytes]
    """The files that an in-place build has added to the project's folder."""


def _read_wheel(folder: Path, pattern: str = "*") -> WheelFile:
    """Read the only file in a cache entry that matches the pattern."""
    (path,) = folder.glob(pattern)
    return WheelFile(path.name, path.read_bytes())


def _cutoff_for_build(published: datetime | None, python: str) -> datetime | None:
    """Return the cutoff for the build requirements of sources of that date; None stands for the latest."""
    if not published:
        return None
    cutoff = max(published + timedelta(days=1), earliest_cutoff(python))
    return cutoff if cutoff < datetime.now(UTC) else None


class WheelBuilder:
    """Builds wheels from sdists and checkouts.

    Each method takes a request that has its `base` chosen. The wheel is built on that base, with the request's system
    packages. The request's own requirements are not installed for the build.
    """

    def __init__(self, sources: Sources, executor: Executor) -> None:
        self._sources = sources
        self._executor = executor
        # Resolving may need an sdist built, and a build has requirements to resolve, which may be sdists in turn.
        self.resolver = Resolver(sources.index, Uv(sources), self)
        self._locker = Locker(sources, self.resolver)
        self._sdists: Once[BuiltSdist] = Once()

    def build(self, sdist: Wheel, published: datetime | None, request: Request) -> BuiltSdist:
        """Build an sdist's wheel, with the build requirements of its release date."""
        assert request.base
        key = digest(sdist.sha256, request.base.abi, request.arch, request.system)
        return self._sdists.get((key, request.building), lambda: self._find_or_build(sdist, published, request, key))

    def _find_or_build(self, sdist: Wheel, published: datetime | None, request: Request, key: str) -> BuiltSdist:
        assert request.base
        # A built wheel's own key includes its build requirements. This file remembers them, so none is resolved again.
        description = self._sources.cache.path("built", f"{key}.json")
        try:
            wheel = from_json(Wheel, description.read_bytes())
        except (OSError, ValueError):
            wheel = self._build_sdist(sdist, published, request)
            write_atomically(description, to_json(wheel))
        file = self.wheel_file(wheel, request.base)
        return BuiltSdist(wheel, metadata_of(sdist.filename, file.content))

    def _build_sdist(self, sdist: Wheel, published: datetime | None, request: Request) -> Wheel:
        """Build an sdist's wheel into the cache, and return the sdist together with what it was built with."""
        base = request.base
        assert base
        request = replace(request, building=(*request.building, sdist.name))
        try:
            built = self._build_project(self._download(sdist), sdist.version, request, published)
        except InputError as error:
            raise Untestable("build", str(error)) from None
        build = Build(abi=base.abi, arch=base.arch, requirements=built.lock.wheels, tools=built.lock.system)
        wheel = replace(sdist, build=build)
        self._cached_wheel(wheel, lambda: built.wheel)
        return wheel

    def _download(self, sdist: Wheel) -> SourceTree:
        with self._sources.cache.scratch() as scratch:
            path = self._sources.store.download(sdist, scratch)
            return SourceTree(f"{sdist.name} {sdist.version}", read_sdist(path))

    def _cached_wheel(self, wheel: Wheel, build: Callable[[], WheelFile]) -> WheelFile:
        """Return a locked sdist's wheel from the cache. If it is missing, `build` makes it."""

        def fill(root: Path) -> None:
            file = build()
            name, version, _, _ = parse_wheel_filename(file.filename)
            if name != wheel.name or version.public != Version(wheel.version).public:
                raise Untestable("build", f"the sdist of {wheel.name} {wheel.version} built {file.filename}")
            (root / file.filename).write_bytes(file.content)

        return _read_wheel(self._sources.cache.tree("built", wheel.key, fill).root)

    def wheel_file(self, wheel: Wheel, base: Base) -> WheelFile:
        """Return the wheel of a locked sdist, and give it to the wheel store.

        If the cache lacks it, it is built again with exactly what the lock pins.
        """
        file = self._cached_wheel(wheel, lambda: self._rebuild(wheel, base))
        self._sources.store.attach(wheel.key, file)
        return file

    def _rebuild(self, wheel: Wheel, base: Base) -> WheelFile:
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
            reply = self._run_build(self._download(wheel), wheel.version, lock, installed=None)
        assert reply.wheel
        return reply.wheel

    def build_sdists_of(self, lock: Lock) -> dict[str, WheelFile]:
        """Build the lock's packages that have no wheel, and return them by key. The wheel store has them afterwards."""
        return {wheel.key: self.wheel_file(wheel, lock.base) for wheel in lock.wheels if wheel.build}

    def build_checkout(
        self, project: SourceTree, version: str, request: Request, published: datetime | None
    ) -> WheelFile:
        """Build a checkout's wheel, with the build requirements of that date or else the latest.

        The same files are built only once.
        """
        assert request.base

        def fill(root: Path) -> None:
            file = self._build_project(project, version, request, published).wheel
            (root / file.filename).write_bytes(file.content)

        key = digest(project.digest, version, request.base.digest, request.system, published)
        return _read_wheel(self._sources.cache.tree("built", key, fill).root)

    def build_editable(
        self, project: SourceTree, files_digest: str, version: str, request: Request
    ) -> tuple[WheelFile, dict[str, bytes]]:
        """Return a project's editable wheel, and the files that its build wrote.

        The second argument is a digest of the project's files.
        """
        assert request.base

        def fill(root: Path) -> None:
            built = self._build_project(project, version, request, published=None)
            (root / built.wheel.filename).write_bytes(built.wheel.content)
            encoded = {name: base64.b64encode(data).decode() for name, data in built.written.items()}
            (root / "written.json").write_text(json.dumps(encoded))

        key = digest("in place", files_digest, project.folder, request.base.digest, request.system)
        root = self._sources.cache.tree("built", key, fill).root
        wheel = _read_wheel(root, "*.whl")
        encoded = json.loads((root / "written.json").read_text())
        return wheel, {name: base64.b64decode(text) for name, text in encoded.items()}

    def _build_project(
        self, project: SourceTree, version: str, request: Request, published: datetime | None
    ) -> _BuiltProject:
        """Build a project. If its sources showed no need for a compiler and its build does, try again with one."""
        assert request.base
        cutoff = _cutoff_for_build(published, request.base.python)
        with self._sources.progress.activity(f"Building {project.label} in a container"):
            try:
                return self._build_with_tools(project, version, request, cutoff, project.build_tools)
            except Untestable as failure:
                if project.build_tools or not _MISSING_COMPILER.search(failure.detail):
                    raise
            return self._build_with_tools(project, version, request, cutoff, ["compiler"])

    def _build_with_tools(
        self, project: SourceTree, version: str, request: Request, cutoff: datetime | None, tools: Sequence[str]
    ) -> _BuiltProject:
        """Build a project, and again each time that its backend asks for more requirements."""
        requirements = [*project.build_system["requires"], *project.extra_requirements]
        system = {*request.system, *tools}
        if tools and project.repository_key:
            system.add("ccache")
        if project.needs_git:
            system.add("git")
        request = replace(request, system=tuple(sorted(system)))
        while True:
            lock = self._lock_for_build(project.label, requirements, request, cutoff)
            reply = self._run_build(project, version, lock, installed=requirements)
            if reply.wheel:
                return _BuiltProject(lock, reply.wheel, reply.written)
            if len(requirements) > _MOST_BUILD_REQUIREMENTS or set(reply.requires) <= set(requirements):
                raise Untestable("build", f"the build of {project.label} keeps asking for more requirements")
            requirements = list(dict.fromkeys(requirements + reply.requires))

    def _lock_for_build(self, label: str, requirements: list[str], request: Request, cutoff: datetime | None) -> Lock:
        base = request.base
        assert base
        build_request = Request(
            # A build that requires nothing gets one small package.
            requirements=tuple(
                applicable_requirements(label, requirements, base.python, request.arch) or ["packaging"]
            ),
            python=base.abi,
            arch=request.arch,
            variant="cpu",
            as_of="latest",
            system=request.system,
            building=request.building,
        )
        if cutoff:
            build_request = replace(build_request, as_of="release", cutoff=timestamp(cutoff))
        try:
            lock = self._locker.lock(build_request)
        except Untestable as failure:
            detail = f"the build requirements of {label} cannot be installed: {failure.detail}"
            raise Untestable("build", detail) from None
        return replace(lock, base=base)

    def _ccache_file(self, project: SourceTree, lock: Lock) -> Path | None:
        """Return the file in which a repository's builds share compiled objects; None if this build keeps none."""
        path = self._sources.cache.path("objects", digest(project.repository_key, lock.base.digest)[:16])
        if project.repository_key and has_tool(lock, "ccache"):
            return path
        return None

    def _run_build(self, project: SourceTree, version: str, lock: Lock, installed: list[str] | None) -> BuildReply:
        """Run one build in a container.

        `installed` are the requirements that the lock meets; None if it is known to meet all.
        """
        ccache = self._ccache_file(project, lock)
        step = build_step(project, version, lock, installed=installed, ccache=ccache, cores=self._executor.capacity)
        files = build_files(project, fetch_crates(self._sources, project.cargo_locks))
        job = Job(steps=(step,), files=files, archive=project.archive, wheels=self.build_sdists_of(lock))
        self._executor.announce([lock])
        try:
            answer = json.loads(self._executor.run(job).answers[0])
            return read_reply(answer, project.label, ccache)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Untestable("build", f"the build of {project.label} gave no wheel with a valid name") from None
