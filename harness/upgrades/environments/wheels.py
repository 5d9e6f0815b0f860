"""Wheels for one Python: those of exact pins, those that the resolver chooses, and what each of them requires."""

import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.base.errors import InputError, Untestable
from harness.base.host.threads import Once
from harness.base.model.lock import TORCH_FAMILY, Lock, Wheel, WheelFile, is_gpu_runtime
from harness.base.model.release import Release, ReleaseMap
from harness.base.model.request import Request
from harness.base.model.values import digest, timestamp
from harness.environments.locks.locker import Locker
from harness.pipeline.session import Session
from harness.recipes.requirements import applicable_requirements, marker_environment, safe_requirements
from harness.results.storage.locks import LockFolder
from harness.sources import tags
from harness.sources.metadata import changelog_in
from harness.upgrades.project.pins import Pin
from harness.upgrades.search.interfaces import PROJECT, Wheels, is_from_index

from .indexes import is_pytorch_index
from .local_packages import LocalPackages

_PARALLEL_DOWNLOADS = 4
_WINDOWS_OR_MACOS_WHEEL = re.compile(r"-(win|macosx)[\w.]*\.whl$")
# Names such as pywin32, pywinpty, appnope and pyobjc-core.
_WINDOWS_OR_MACOS_NAME = re.compile(r"win|^appnope$|^pyobjc")


@dataclass(kw_only=True)
class ProjectRequirements:
    """What the project asks of every set of packages. Only what applies in the container is listed."""

    requirements: list[Requirement] = field(default_factory=list)
    constraints: list[Requirement] = field(default_factory=list)
    """Limits on the versions of packages, which do not themselves require those packages."""
    overrides: dict[str, list[Requirement]] = field(default_factory=dict)
    """For a package, what replaces every requirement on it. An empty list removes the package."""
    cutoff: datetime | None = None
    """No release that was published later may be installed."""


def _format_for_resolver(requirement: Requirement) -> str:
    if requirement.url:
        raise InputError(f"the project requires {requirement}, but the lock does not list it; use locks that do")
    line = str(canonicalize_name(requirement.name))
    if requirement.extras:
        line += f"[{','.join(sorted(requirement.extras))}]"
    return f"{line}{requirement.specifier}"


def _for_any_torch_build(pin: Pin) -> Pin:
    """Remove the local version and the hashes from a pin of torch. No run has a GPU, so any build of it will do."""
    if pin.name in TORCH_FAMILY or is_pytorch_index(pin.index):
        return replace(pin, version=Version(pin.version).public, hashes=frozenset())
    return pin


def _index_version(wheel: Wheel) -> str:
    """Return the version under which the package index has a wheel's release: 2.5.0 for torch 2.5.0+cpu."""
    if wheel.source == "cpu-index":
        return Version(wheel.version).public
    return wheel.version


def index_versions(wheels: Wheels) -> dict[str, str]:
    """Return the version of each package that comes from an index."""
    return {name: _index_version(wheel) for name, wheel in wheels.items() if is_from_index(wheel)}


class WheelResolver:
    """The `Packages` that uses the real index and uv.

    `empty_lock` has the base image and the system packages that all runs share, and no wheels.
    """

    def __init__(self, session: Session, request: Request, empty_lock: Lock, local: LocalPackages) -> None:
        self._session = session
        self._sources = session.sources
        self._request = request
        self._empty_lock = empty_lock
        self._locker = Locker(session.sources, session.builds.resolver)
        self._lines_by_wheel: Once[list[str]] = Once()
        self._parsed_requirements: Once[list[Requirement]] = Once()
        self.base = empty_lock.base
        self.markers = marker_environment(self.base.python, self.base.arch)
        self.local = local
        self.project = ProjectRequirements()
        """This is set once the project has been built and its locks have been read."""

    def lock_of(self, wheels: Iterable[Wheel]) -> Lock:
        return replace(self._empty_lock, wheels=tuple(sorted(wheels, key=lambda wheel: wheel.name)))

    def wheel_files(self, lock: Lock) -> dict[str, WheelFile]:
        """Return the files of the lock's wheels that no index has. Those from sdists are built first, if need be."""
        local = {wheel.key: self.local.files[wheel.key] for wheel in lock.wheels if not is_from_index(wheel)}
        return local | self._session.builds.build_sdists_of(lock)

    def fetch(self, wheels: Sequence[Wheel]) -> None:
        """Say how much these wheels will download, and then download them in parallel."""
        self._session.executor.announce([self.lock_of(wheels)])
        with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
            list(pool.map(self._requirement_lines, wheels))

    def label(self, wheel: Wheel) -> str:
        return self.local.labels.get(wheel.key) or _index_version(wheel)

    def changelog(self, wheel: Wheel) -> str | None:
        return changelog_in(self._sources.store.metadata(wheel))

    def releases(self, name: str) -> ReleaseMap:
        cutoff = self.project.cutoff
        releases = {}
        for version, release in self._sources.index.releases(name).items():
            is_too_new = cutoff and release.published and release.published > cutoff
            if not is_too_new:
                releases[version] = release
        return releases

    def release_of(self, pin: Pin) -> Release | None:
        return self.releases(pin.name).get(Version(pin.version))

    def is_for_another_system(self, pin: Pin) -> bool:
        """Say whether a package is only for Windows or macOS. A `pip freeze` from there lists such packages."""
        release = self.release_of(pin)
        if not release or tags.pythons_with_wheels(release, self.base.arch):
            return False
        wheel_names = [file.filename for file in release.files if file.filename.endswith(".whl")]
        if not wheel_names or not all(_WINDOWS_OR_MACOS_WHEEL.search(name) for name in wheel_names):
            return False
        # An sdist may build on Linux, unless the package's name says that it is not meant to.
        has_sdist = len(wheel_names) < len(release.files)
        return not has_sdist or bool(_WINDOWS_OR_MACOS_NAME.search(pin.name))

    def needs_a_build(self, pin: Pin) -> bool:
        release = self.release_of(pin)
        if not release:
            return False
        return bool(tags.sdist_to_build(release, self.base.target, self.base.arch, always=True))

    def release(self, name: str, version: str) -> Wheel | None:
        try:
            return self.pinned_wheels([Pin(name, version)], build=False)[name]
        except Untestable:
            return None

    def pinned_wheels(self, pins: Collection[Pin], *, build: bool = True) -> dict[str, Wheel]:
        """Return the wheel of each pin, without its dependencies. Raises Untestable if one cannot be installed."""
        pins_by_name = {pin.name: _for_any_torch_build(pin) for pin in pins}
        lines = tuple(f"{name}=={pin.version}" for name, pin in sorted(pins_by_name.items()))
        saved_locks = self._saved_locks()
        locker = Locker(self._sources, self._session.builds.resolver, saved_locks)
        lock = locker.lock(replace(self._request, requirements=lines, alone=True, build=build))
        if saved_locks:
            saved_locks.save("pins", lock)
        has_cpu_torch = lock.torch_source == "cpu-index"
        wheels = {}
        for wheel in lock.wheels:
            if not (has_cpu_torch and is_gpu_runtime(wheel.name)):
                wheels[wheel.name] = self._with_a_locked_hash(wheel, pins_by_name[wheel.name])
        return wheels

    def _saved_locks(self) -> LockFolder | None:
        """Return where the locks of exact pins are kept between invocations, or None if they are not kept."""
        # PyPI never replaces a file, but another index may.
        if not self._sources.web.config.is_public or self._session.options.relock:
            return None
        return LockFolder(self._sources.cache.path("upgrades", digest(self._request.python)[:16]))

    def _with_a_locked_hash(self, wheel: Wheel, pin: Pin) -> Wheel:
        """Return the wheel, or another of its release whose hash the lock lists. Raises InputError if none matches."""
        if not pin.hashes or wheel.sha256 in pin.hashes:
            return wheel
        release = self.release_of(pin)
        if release:
            for file in tags.fitting_wheels(release, self.base.target, self.base.arch):
                if file.sha256 in pin.hashes:
                    sha256 = str(file.sha256)
                    return Wheel(
                        name=pin.name, version=pin.version, filename=file.filename, sha256=sha256, size=file.size
                    )
            # A lock may list the files of one platform only. Any of them shows that this is the same package.
            if any(file.sha256 in pin.hashes for file in release.files):
                return wheel
        advice = "If it comes from another index, set that up for pip or uv"
        raise InputError(
            f"no file of {pin.name} {pin.version} on the package index has a hash that {pin.file} lists. {advice}"
        )

    def resolve(self, requirements: Sequence[Requirement], preferred: Wheels) -> dict[str, Wheel] | None:
        try:
            return self.resolve_or_raise(requirements, preferred)
        except Untestable:
            return None

    def resolve_or_raise(
        self,
        requirements: Iterable[Requirement],
        preferred: Wheels,
        *,
        day: str = "latest",
        preferred_versions: Mapping[str, str] | None = None,
        constraints: Sequence[str] = (),
    ) -> dict[str, Wheel]:
        """Resolve requirements, keeping as many of the preferred wheels as possible. Raises Untestable on a conflict.

        Preferred wheels from git or a path always stay, and no index is asked for their names. `preferred_versions`
        applies to the packages that have no preferred wheel.
        """
        local = {name: wheel for name, wheel in preferred.items() if not is_from_index(wheel)}
        versions = index_versions(preferred)
        project = self.project
        cutoff = timestamp(project.cutoff) if project.cutoff and day == "latest" else None
        request = replace(
            self._request,
            requirements=self._lines_to_resolve(requirements, local),
            preferred={**(preferred_versions or {}), **versions},
            constraints=(*constraints, *(f"{line.name}{line.specifier}" for line in project.constraints)),
            overrides=self._override_lines(local),
            as_of=day,
            cutoff=cutoff,
            build=True,
        )
        resolved = {}
        for wheel in self._locker.lock(request).wheels:
            if versions.get(wheel.name) == _index_version(wheel):
                # The resolver may have chosen another file of the same release.
                resolved[wheel.name] = preferred[wheel.name]
            else:
                resolved[wheel.name] = wheel
        return resolved | local

    def _lines_to_resolve(self, requirements: Iterable[Requirement], local: Wheels) -> tuple[str, ...]:
        """Return the requirements for uv. It cannot see the local packages, so it gets their requirements instead."""
        wanted = list(requirements)
        for owner, of_the_owner in self.needs(local).items():
            if owner != PROJECT:
                wanted += of_the_owner
        from_index = [line for line in self._apply_overrides(wanted) if canonicalize_name(line.name) not in local]
        return tuple(dict.fromkeys(_format_for_resolver(line) for line in from_index))

    def _override_lines(self, local: Wheels) -> tuple[str, ...]:
        """Return the project's overrides for uv, and overrides that keep it from looking for the local packages."""
        lines = []
        removed = list(local)
        for name, replacements in self.project.overrides.items():
            lines += [_format_for_resolver(replacement) for replacement in replacements]
            if not replacements:
                removed.append(name)
        return (*lines, *(f"{name}; sys_platform == 'never'" for name in removed))

    def _apply_overrides(self, requirements: Iterable[Requirement]) -> list[Requirement]:
        overridden = []
        for requirement in requirements:
            overridden += self.project.overrides.get(canonicalize_name(requirement.name), [requirement])
        return overridden

    def needs(self, wheels: Wheels) -> dict[str, list[Requirement]]:
        constraints = [line for line in self.project.constraints if canonicalize_name(line.name) in wheels]
        by_owner = {PROJECT: self._apply_overrides(self.project.requirements) + constraints}
        for name, wheel in wheels.items():
            by_owner[name] = self._requirements_of(wheel, extras=())
        # A requirement such as widget[fast] adds to widget's requirements, which may ask for further extras.
        extras = defaultdict[str, set[str]](set)
        to_visit = deque(chain(*by_owner.values()))
        while to_visit:
            requirement = to_visit.popleft()
            name = canonicalize_name(requirement.name)
            if name in wheels and not requirement.extras <= extras[name]:
                extras[name] |= requirement.extras
                by_owner[name] = self._requirements_of(wheels[name], extras[name])
                to_visit += by_owner[name]
        return by_owner

    def _requirements_of(self, wheel: Wheel, extras: Collection[str]) -> list[Requirement]:
        """Return what a wheel requires in the container, with these extras and after the project's overrides."""

        def parse() -> list[Requirement]:
            lines = applicable_requirements(
                wheel.filename, self._requirement_lines(wheel), self.base.python, self.base.arch, extras
            )
            return [Requirement(line) for line in lines]

        # The search asks for the same wheels many times. The overrides are not cached, since `project` is set later.
        return self._apply_overrides(self._parsed_requirements.get((wheel.key, frozenset(extras)), parse))

    def _requirement_lines(self, wheel: Wheel) -> list[str]:
        """Return the requirements in a wheel's metadata. The first call downloads or builds the wheel."""

        def read() -> list[str]:
            self.wheel_files(self.lock_of([wheel]))
            return [line for line in safe_requirements(self._sources.store.metadata(wheel)) if "===" not in line]

        return self._lines_by_wheel.get(wheel.key, read)
