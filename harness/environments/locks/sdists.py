"""Let the resolver see the releases that have only an sdist, as pip does, without running any of them on the host.

uv is offered a stand-in for each: a wheel with metadata and nothing else. At first it requires nothing. Only when uv
picks one is its sdist built, in a container, and then the resolution is repeated with what it really requires.
"""

import io
import zipfile
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from packaging.version import Version

from harness.base.errors import Untestable
from harness.base.model.lock import Wheel, WheelFile
from harness.base.model.python import is_free_threaded, minor_number
from harness.base.model.release import Download, Release
from harness.base.model.request import Request
from harness.base.text import listed
from harness.recipes.requirements import extras_of, safe_requirements
from harness.sources import tags
from harness.sources.index import Index

from .uv import Resolved, Unresolvable


@dataclass(frozen=True)
class Built:
    wheel: Wheel
    metadata: bytes


class SdistBuilder(Protocol):
    def build(self, sdist: Wheel, published: datetime | None, request: Request) -> Built:
        """Build an sdist's wheel. Raises Untestable if it fails."""


def no_wheel(label: str, release: Release, python: str, arch: str) -> Untestable:
    if release.files and not any(tags.allows(file, f"3.{minor_number(python)}.99") for file in release.files):
        return Untestable("python", f"{label} requires Python {release.files[0].requires_python}; try `python: auto`")
    abi = f"3.{minor_number(python)}" + ("t" if is_free_threaded(python) else "")
    others = [one for one in tags.pythons_with_wheels(release, arch) if tags.fitting_wheels(release, f"{one}.99", arch)]
    ways = ["`python: auto`"] if others else []
    ways += ["`build: true`"] if tags.sdist_to_build(release, python, arch, always=True) else []
    detail = f"{label} has no wheel for Python {abi} on {arch}" + (f", only for {listed(others)}" if others else "")
    return Untestable("no-wheel", detail + (f"; try {listed(ways, 'or')}" if ways else ""))


def _stand_in(name: str, version: str, metadata: bytes | None) -> WheelFile:
    stem, packed = f"{name.replace('-', '_')}-{version}", io.BytesIO()
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {line}" for line in safe_requirements(metadata or b"")]
    lines += [f"Provides-Extra: {extra}" for extra in extras_of(metadata or b"")]
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(f"{stem}.dist-info/METADATA", "\n".join(lines) + "\n")
        archive.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(
            f"{stem}.dist-info/RECORD",
            "".join(f"{stem}.dist-info/{leaf},,\n" for leaf in ("METADATA", "WHEEL", "RECORD")),
        )
    return WheelFile(f"{stem}-py3-none-any.whl", packed.getvalue())


class WithSdists:
    """One resolution."""

    def __init__(
        self, index: Index, builder: SdistBuilder, request: Request, cutoff_of: Callable[[str], datetime | None]
    ) -> None:
        self._index, self._builder, self._request, self._target = index, builder, request, request.python
        self._cutoff_of = cutoff_of
        self._offered: dict[tuple[str, Version], Release] = {}
        self._built: dict[tuple[str, Version], Built] = {}
        self._pinned = {f"{name}=={version}" for name, version in (request.preferred | request.held).items()}
        self._pinned |= set(request.requirements)

    def resolve(self, attempt: Callable[[dict[str, bytes]], dict[str, Resolved]]) -> dict[str, Resolved]:
        while True:
            try:
                found = attempt(self._stand_ins())
            except Unresolvable as conflict:
                if not self._offer(dict.fromkeys(conflict.packages)):
                    raise
                continue
            if self._offer({name: Version(one.wheel.version) for name, one in found.items()}):
                continue
            picked = [(name, Version(one.wheel.version)) for name, one in found.items() if one.is_stand_in]
            if unbuilt := [key for key in picked if key not in self._built]:
                self._built[unbuilt[0]] = self._build(*unbuilt[0])
                continue
            return found | {key[0]: Resolved(self._built[key].wheel, self._offered[key].published) for key in picked}

    def _stand_ins(self) -> dict[str, bytes]:
        metadata = {key: built.metadata for key, built in self._built.items()}
        return dict(_stand_in(key[0], release.version, metadata.get(key)) for key, release in self._offered.items())

    def _sdist(self, release: Release) -> Download | None:
        return tags.sdist_to_build(release, self._target, self._request.arch, always=self._request.build)

    def _offer(self, chosen: Mapping[str, Version | None]) -> bool:
        """Offer what pip might take over the chosen versions (None where there is none), and say if that is news."""
        names, before = [name for name in chosen if name not in self._request.building], len(self._offered)
        with ThreadPoolExecutor(8) as pool:
            known = dict(zip(names, pool.map(self._index.releases, names), strict=True))
        for name, releases in known.items():
            floor, cutoff = chosen[name], self._cutoff_of(name)
            open_ones = {
                version: release
                for version, release in releases.items()
                if (not floor or version > floor)
                and not (cutoff and release.published and release.published > cutoff)
                and (not release.yanked or f"{name}=={release.version}" in self._pinned)
            }
            sources = {version: release for version, release in open_ones.items() if self._sdist(release)}
            if sources and not floor:
                # With releases whose wheels are for other Pythons left out, uv would fall back to an ancient sdist.
                sources |= {version: release for version, release in open_ones.items() if self._is_for_others(release)}
            self._offered |= {(name, version): release for version, release in sources.items()}
        return len(self._offered) > before

    def _is_for_others(self, release: Release) -> bool:
        allowed = any(tags.allows(file, self._target) for file in release.files)
        return allowed and not tags.fitting_wheels(release, self._target, self._request.arch)

    def _build(self, name: str, version: Version) -> Built:
        release = self._offered[name, version]
        if not (file := self._sdist(release)):
            raise no_wheel(f"{name} {release.version}", release, self._target, self._request.arch)
        sdist = Wheel(
            name=name, version=release.version, filename=file.filename, sha256=self._index.hash_of(file), size=file.size
        )
        return self._builder.build(sdist, file.uploaded, self._request)
