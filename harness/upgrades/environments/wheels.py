"""Wheels for one Python: those of exact pins, those that a resolver chooses, and what each of them requires."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.base.errors import InputError, Untestable
from harness.base.host.threads import Once
from harness.base.model.lock import TORCH_FAMILY, Lock, Wheel, WheelFile, is_gpu_runtime
from harness.base.model.release import ReleaseMap
from harness.base.model.request import Request
from harness.base.model.values import digest, timestamp
from harness.environments.locks.locker import Locker
from harness.pipeline.session import Session
from harness.recipes.requirements import applicable, markers_of, safe_requirements
from harness.results.storage.locks import LockFolder
from harness.sources import tags
from harness.sources.metadata import changelog_in
from harness.upgrades.project.pins import Pin
from harness.upgrades.search.interfaces import PROJECT, Wheels, is_release

from .indexes import is_pytorchs
from .local_packages import LocalPackages

_FOR_OTHER_SYSTEMS = re.compile(r"win|^appnope$|^pyobjc")


@dataclass
class ProjectNeeds:
    """What the project asks of every set of packages. Each requirement's marker holds in the container."""

    requirements: list[Requirement] = field(default_factory=list)
    constraints: list[Requirement] = field(default_factory=list)
    overrides: dict[str, list[Requirement]] = field(default_factory=dict)
    """For a package, what stands for every requirement on it. An empty list removes the package."""
    cutoff: datetime | None = None


def _line(need: Requirement) -> str:
    if need.url:
        raise InputError(f"the project requires {need}, which no lock names; give locks that have it")
    extras = f"[{','.join(sorted(need.extras))}]" if need.extras else ""
    return f"{canonicalize_name(need.name)}{extras}{need.specifier}"


def _as_run(pin: Pin) -> Pin:
    """Return the pin that is run in the place of this one. No run has a GPU, so any build of torch will do."""
    if pin.name in TORCH_FAMILY or is_pytorchs(pin.index):
        return replace(pin, version=Version(pin.version).public, hashes=frozenset())
    return pin


def public_version(wheel: Wheel) -> str:
    """Return the version by which the package index knows a wheel's release."""
    return Version(wheel.version).public if wheel.source == "cpu-index" else wheel.version


class WheelResolver:
    """The real `Packages` of the search. `empty` is a lock with the base and the system packages, and no wheel."""

    def __init__(self, session: Session, request: Request, empty: Lock, local: LocalPackages) -> None:
        self._session = session
        self._sources = session.sources
        self._request = request
        self._empty = empty
        self._locker = Locker(session.sources, session.builds.resolver)
        self._requirement_lines: Once[list[str]] = Once()
        self.base = empty.base
        self.markers = markers_of(empty.base.python, empty.base.arch)
        self.local = local
        self.project = ProjectNeeds()

    def lock(self, wheels: Iterable[Wheel]) -> Lock:
        return replace(self._empty, wheels=tuple(sorted(wheels, key=lambda wheel: wheel.name)))

    def label(self, wheel: Wheel) -> str:
        return self.local.labels.get(wheel.key) or public_version(wheel)

    def releases(self, name: str) -> ReleaseMap:
        cutoff = self.project.cutoff
        known = self._sources.index.releases(name).items()
        return {
            version: release for version, release in known if not (cutoff and (release.published or cutoff) > cutoff)
        }

    def changelog(self, wheel: Wheel) -> str | None:
        return changelog_in(self._sources.store.metadata(wheel))

    def wheel_files(self, lock: Lock) -> dict[str, WheelFile]:
        """Return the lock's wheels that no index has."""
        own = {wheel.key: self.local.files[wheel.key] for wheel in lock.wheels if not is_release(wheel)}
        return own | self._session.builds.wheels_of(lock)

    def is_for_another_system(self, pin: Pin) -> bool:
        """Say whether a package is for Windows or macOS only, as some in a freeze from there are."""
        release = self.releases(pin.name).get(Version(pin.version))
        if not release or tags.pythons_with_wheels(release, self.base.arch):
            return False
        wheels = [file.filename for file in release.files if file.filename.endswith(".whl")]
        if not wheels or not all(re.search(r"-(win|macosx)[\w.]*\.whl$", filename) for filename in wheels):
            return False
        return len(wheels) == len(release.files) or bool(_FOR_OTHER_SYSTEMS.search(pin.name))

    def needs_a_build(self, pin: Pin) -> bool:
        release = self.releases(pin.name).get(Version(pin.version))
        return bool(release and tags.sdist_to_build(release, self.base.target, self.base.arch, always=True))

    def pinned(self, pins: Collection[Pin], *, build: bool = True) -> dict[str, Wheel]:
        """Return each pin's own file, whatever it requires. Raises Untestable if one cannot be installed."""
        wanted = {pin.name: _as_run(pin) for pin in pins}
        lines = tuple(f"{name}=={pin.version}" for name, pin in sorted(wanted.items()))
        # PyPI never replaces a file, so there the locks of exact pins are kept between calls. Another index may.
        is_kept = self._sources.web.config.is_public and not self._session.options.relock
        saved = LockFolder(self._sources.cache.path("upgrades", digest(self._request.python)[:16])) if is_kept else None
        locker = Locker(self._sources, self._session.builds.resolver, saved)
        lock = locker.lock(replace(self._request, requirements=lines, alone=True, build=build))
        if saved:
            saved.save("pins", lock)
        has_cpu_torch = lock.torch_source == "cpu-index"
        needed = (wheel for wheel in lock.wheels if not (has_cpu_torch and is_gpu_runtime(wheel.name)))
        return {wheel.name: self._as_locked(wheel, wanted[wheel.name]) for wheel in needed}

    def _as_locked(self, wheel: Wheel, pin: Pin) -> Wheel:
        """Return a file of the release that the lock has the hash of."""
        if not pin.hashes or wheel.sha256 in pin.hashes:
            return wheel
        release = self.releases(pin.name).get(Version(pin.version))
        for file in tags.fitting_wheels(release, self.base.target, self.base.arch) if release else ():
            if file.sha256 in pin.hashes:
                return Wheel(
                    name=pin.name, version=pin.version, filename=file.filename, sha256=str(file.sha256), size=file.size
                )
        # A lock may list the files of one platform only. One of them shows that this is the same package.
        if release and any(file.sha256 in pin.hashes for file in release.files):
            return wheel
        advice = "If it comes from another index, set that up for pip or uv"
        raise InputError(
            f"no file of {pin.name} {pin.version} on the package index has a hash that {pin.file} lists. {advice}"
        )

    def release(self, name: str, version: str) -> Wheel | None:
        try:
            return self.pinned([Pin(name, version)], build=False)[name]
        except Untestable:
            return None

    def _overridden(self, needs: Iterable[Requirement]) -> list[Requirement]:
        return [line for need in needs for line in self.project.overrides.get(canonicalize_name(need.name), [need])]

    def resolved(
        self,
        needs: Iterable[Requirement],
        like: Wheels,
        *,
        day: str = "latest",
        versions: Mapping[str, str] | None = None,
        bounds: Sequence[str] = (),
    ) -> dict[str, Wheel]:
        """Resolve requirements, and keep the wheels of `like` as far as they allow. Raises Untestable on a conflict.

        `versions` are preferred too, and `bounds` are constraints. The local packages of `like` always stay, and no
        index is asked for their names.
        """
        local = {name: wheel for name, wheel in like.items() if not is_release(wheel)}
        wanted = [*needs, *(need for name, own in self.needs(local).items() if name != PROJECT for need in own)]
        removed = [*local, *(name for name, lines in self.project.overrides.items() if not lines)]
        overrides = [_line(line) for lines in self.project.overrides.values() for line in lines]
        lines = (_line(need) for need in self._overridden(wanted) if canonicalize_name(need.name) not in local)
        releases = {name: public_version(wheel) for name, wheel in like.items() if is_release(wheel)}
        request = replace(
            self._request,
            requirements=tuple(dict.fromkeys(lines)),
            preferred={**(versions or {}), **releases},
            constraints=(*bounds, *(f"{line.name}{line.specifier}" for line in self.project.constraints)),
            overrides=(*overrides, *(f"{name}; sys_platform == 'never'" for name in removed)),
            as_of=day,
            cutoff=timestamp(self.project.cutoff) if self.project.cutoff and day == "latest" else None,
            build=True,
        )
        found = {wheel.name: wheel for wheel in self._locker.lock(request).wheels}
        kept = {name: like[name] for name, wheel in found.items() if releases.get(name) == public_version(wheel)}
        return found | kept | local

    def resolve(self, needs: Sequence[Requirement], like: Wheels) -> dict[str, Wheel] | None:
        try:
            return self.resolved(needs, like)
        except Untestable:
            return None

    def fetch(self, wheels: Sequence[Wheel]) -> None:
        """Download these wheels side by side, after saying how much that is."""
        self._session.executor.announce([self.lock(wheels)])
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._lines, wheels))

    def _lines(self, wheel: Wheel) -> list[str]:
        def read() -> list[str]:
            self.wheel_files(self.lock([wheel]))
            return [line for line in safe_requirements(self._sources.store.metadata(wheel)) if "===" not in line]

        return self._requirement_lines.get(wheel.key, read)

    def _requires(self, wheel: Wheel, extras: Collection[str]) -> list[Requirement]:
        lines = applicable(wheel.filename, self._lines(wheel), self.base.python, self.base.arch, extras)
        return self._overridden(map(Requirement, lines))

    def needs(self, wheels: Wheels) -> dict[str, list[Requirement]]:
        bounds = [line for line in self.project.constraints if canonicalize_name(line.name) in wheels]
        found = {PROJECT: [*self._overridden(self.project.requirements), *bounds]}
        found |= {name: self._requires(wheel, ()) for name, wheel in wheels.items()}
        extras = defaultdict[str, set[str]](set)
        asked = [need for needs in found.values() for need in needs]
        for need in asked:
            name = canonicalize_name(need.name)
            if name in wheels and not need.extras <= extras[name]:
                extras[name] |= need.extras
                found[name] = self._requires(wheels[name], extras[name])
                asked += found[name]
        return found
