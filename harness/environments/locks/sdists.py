"""Let the resolver see the releases that have only an sdist, as pip does, without running any of them on the host.

uv is offered a stand-in for each: a wheel with metadata and nothing else. At first it requires nothing. Only when uv
picks one is its sdist built, in a container, and then the resolution is repeated with what it really requires.
"""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from packaging.version import Version

from harness.base.errors import Untestable
from harness.base.model.lock import Wheel
from harness.base.model.python import is_free_threaded, minor_number
from harness.base.model.release import Download, Release, ReleaseMap
from harness.base.model.request import Request
from harness.base.text import listed
from harness.environments.metadata_wheel import metadata_wheel
from harness.recipes.requirements import extras_of, safe_requirements
from harness.sources import tags
from harness.sources.index import Index

from .python_versions import latest_patch
from .uv import Resolved, Unresolvable

# How many pages of the index are read at once.
INDEX_THREADS = 8

_ReleaseKey = tuple[str, Version]


@dataclass(frozen=True)
class BuiltSdist:
    """An sdist as a lock names it, and the METADATA of the wheel that was built from it."""

    wheel: Wheel
    metadata: bytes


class SdistBuilder(Protocol):
    """Builds sdists for the resolver. `builds/builder.py` does that in a container."""

    def build(self, sdist: Wheel, published: datetime | None, request: Request) -> BuiltSdist:
        """Build an sdist's wheel. Raises Untestable if it fails."""


def no_wheel_error(label: str, release: Release, *, python: str, arch: str) -> Untestable:
    """Explain why a release has no usable file for a Python, and what may help."""
    if release.files and not any(tags.allows_python(file, latest_patch(python)) for file in release.files):
        return Untestable("python", f"{label} requires Python {release.files[0].requires_python}; try `python: auto`")
    abi = f"3.{minor_number(python)}"
    if is_free_threaded(python):
        abi += "t"
    detail = f"{label} has no wheel for Python {abi} on {arch}"
    other_pythons = [
        other
        for other in tags.pythons_with_wheels(release, arch)
        if tags.fitting_wheels(release, latest_patch(other), arch)
    ]
    options = []
    if other_pythons:
        detail += f", only for {listed(other_pythons)}"
        options.append("`python: auto`")
    if tags.sdist_to_build(release, python, arch, always=True):
        options.append("`build: true`")
    if options:
        detail += f"; try {listed(options, 'or')}"
    return Untestable("no-wheel", detail)


class SdistResolution:
    """The state of one resolution: which releases have a stand-in, and which of them are built.

    `cutoff_of` gives a package's cutoff, or None if it has none.
    """

    def __init__(
        self, index: Index, builder: SdistBuilder, request: Request, cutoff_of: Callable[[str], datetime | None]
    ) -> None:
        self._index = index
        self._builder = builder
        self._request = request
        self._cutoff_of = cutoff_of
        self._offered: dict[_ReleaseKey, Release] = {}
        self._built: dict[_ReleaseKey, BuiltSdist] = {}
        self._pins = {f"{name}=={version}" for name, version in (request.preferred | request.held).items()}
        self._pins.update(request.requirements)

    def resolve(self, attempt: Callable[[dict[str, bytes]], dict[str, Resolved]]) -> dict[str, Resolved]:
        """Call `attempt` with the stand-ins, by file name, until there is none to add and none to build."""
        while True:
            try:
                packages = attempt(self._stand_ins())
            except Unresolvable as conflict:
                if not self._offer_sdists(dict.fromkeys(conflict.packages)):
                    raise
                continue
            versions = {name: Version(package.wheel.version) for name, package in packages.items()}
            if self._offer_sdists(versions):
                continue
            picked = [(name, versions[name]) for name, package in packages.items() if package.is_stand_in]
            unbuilt = [key for key in picked if key not in self._built]
            if not unbuilt:
                return packages | {name: self._as_resolved((name, version)) for name, version in picked}
            # One at a time: what this one requires may change which others are picked.
            self._built[unbuilt[0]] = self._build(unbuilt[0])

    def _as_resolved(self, key: _ReleaseKey) -> Resolved:
        return Resolved(self._built[key].wheel, self._offered[key].published)

    def _stand_ins(self) -> dict[str, bytes]:
        stand_ins = {}
        for key, release in self._offered.items():
            name, _ = key
            metadata = self._built[key].metadata if key in self._built else b""
            wheel = metadata_wheel(
                name=name, version=release.version, requirements=safe_requirements(metadata), extras=extras_of(metadata)
            )
            stand_ins[wheel.filename] = wheel.content
        return stand_ins

    def _offer_sdists(self, chosen: Mapping[str, Version | None]) -> bool:
        """Add a stand-in for each release that pip might prefer to the chosen version, and say whether any is new.

        The version is None for a package that could not be resolved.
        """
        count_before = len(self._offered)
        names = [name for name in chosen if name not in self._request.building]
        with ThreadPoolExecutor(INDEX_THREADS) as pool:
            releases_by_name = dict(zip(names, pool.map(self._index.releases, names), strict=True))
        for name, releases in releases_by_name.items():
            eligible = self._eligible_releases(name, releases, newer_than=chosen[name])
            offers = {version: release for version, release in eligible.items() if self._sdist_of(release)}
            if offers and not chosen[name]:
                # Without the releases whose wheels are for other Pythons, uv would fall back to a very old sdist.
                offers |= {version: release for version, release in eligible.items() if self._lacks_our_wheel(release)}
            for version, release in offers.items():
                self._offered[name, version] = release
        return len(self._offered) > count_before

    def _eligible_releases(self, name: str, releases: ReleaseMap, newer_than: Version | None) -> dict[Version, Release]:
        cutoff = self._cutoff_of(name)
        eligible = {}
        for version, release in releases.items():
            if newer_than and version <= newer_than:
                continue
            if cutoff and release.published and release.published > cutoff:
                continue
            if release.yanked and f"{name}=={release.version}" not in self._pins:
                continue
            eligible[version] = release
        return eligible

    def _sdist_of(self, release: Release) -> Download | None:
        request = self._request
        return tags.sdist_to_build(release, request.python, request.arch, always=request.build)

    def _lacks_our_wheel(self, release: Release) -> bool:
        """Say whether a release allows the request's Python, and has no wheel for it."""
        request = self._request
        allows_python = any(tags.allows_python(file, request.python) for file in release.files)
        return allows_python and not tags.fitting_wheels(release, request.python, request.arch)

    def _build(self, key: _ReleaseKey) -> BuiltSdist:
        name, _ = key
        release = self._offered[key]
        request = self._request
        file = self._sdist_of(release)
        if not file:
            raise no_wheel_error(f"{name} {release.version}", release, python=request.python, arch=request.arch)
        sha256 = self._index.hash_of(file)
        sdist = Wheel(name=name, version=release.version, filename=file.filename, sha256=sha256, size=file.size)
        return self._builder.build(sdist, file.uploaded, request)
