"""Choose a cell's packages: an old release gets the dependencies of its own day, so that it still imports."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.base.errors import Untestable
from harness.base.host.threads import Once
from harness.base.model.lock import TORCH_FAMILY, Wheel, is_gpu_runtime
from harness.base.model.python import minor_number, release_day
from harness.base.model.release import Download, Release
from harness.base.model.request import Request
from harness.base.model.values import digest
from harness.sources import tags
from harness.sources.index import Index

from .sdists import SdistBuilder, WithSdists, no_wheel
from .uv import Resolved, Unresolvable, Uv

_DAY, _SECOND = timedelta(days=1), timedelta(seconds=1)
_STEPS = (1, 3, 7, 14, 30, 60, 90, 180, 270, 365, 550, 730, 1100, 1500, 2200, 3650)
NO_DATES = "The index gives no upload dates, so dependencies are the latest."

Later = dict[str, datetime | None]


@dataclass(frozen=True)
class Resolution:
    wheels: tuple[Wheel, ...]
    cutoff: datetime | None
    notes: tuple[str, ...] = ()


def python_floor(python: str) -> datetime:
    """Return the earliest cutoff for a Python.

    Until half a year after a Python came out, resolvers fall back to ancient pure wheels for it.
    """
    return release_day(python) + 180 * _DAY


def _name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def _wheels(found: dict[str, Resolved]) -> tuple[Wheel, ...]:
    return tuple(found[name].wheel for name in sorted(found))


def _first_wheel(release: Release) -> datetime | None:
    """Say when a release got its first wheel or, if it has none for Linux, its sdist."""
    wheels = (file for file in release.files if re.search(r"(-any|linux\w+)\.whl$", file.filename))
    return min((file.uploaded for file in wheels if file.uploaded), default=release.published)


def _usable(release: Release, request: Request) -> list[Download]:
    return tags.usable_files(release, request.python, request.arch, build=request.build)


class Resolver:
    def __init__(self, index: Index, uv: Uv, builder: SdistBuilder) -> None:
        self._index, self._uv, self._builder = index, uv, builder
        self._side_results: Once[dict[str, Resolved]] = Once()
        self._resolutions: Once[Resolution] = Once()

    def installable(self, requirement: str, request: Request) -> list[Release]:
        """Return the releases that could meet a requirement, oldest first. Raises Untestable if there is none."""
        name, wanted = _name(requirement), Requirement(requirement).specifier
        known = self._index.releases(name)
        matching = [known[version] for version in wanted.filter(known)]
        if fitting := [release for release in matching if _usable(release, request)]:
            return fitting
        label = f"{name} {str(wanted).removeprefix('==')}".strip()
        if matching:
            raise no_wheel(label, matching[-1], request.python, request.arch)
        if self._index.offline:
            raise self._index.offline
        raise Untestable("no-release", f"the index has no release {label}")

    def resolve(self, request: Request) -> Resolution:
        """Choose the packages for a request.

        `request.python` is a full version here. Recipes that ask for the same thing share the answer.
        """
        return self._resolutions.get(digest(request), lambda: self._resolution(request))

    def _resolution(self, request: Request) -> Resolution:
        if not request.requirements:
            return Resolution((), None)
        with ThreadPoolExecutor(8) as pool:
            found = pool.map(lambda line: self.installable(line, request), request.requirements)
            offered = dict(zip(map(_name, request.requirements), found, strict=True))
        subject = next(iter(offered.values()))[-1]
        if request.as_of == "latest" and not request.cutoff:
            return self._finish(request, None, {})
        if not (first_wheel := _first_wheel(subject)):
            resolution = self._finish(request, None, {})
            return replace(resolution, notes=(NO_DATES, *resolution.notes))
        if request.cutoff:
            cutoff = datetime.fromisoformat(request.cutoff)
        elif request.as_of == "release":
            cutoff = max(first_wheel + _DAY, python_floor(request.python))
        else:
            cutoff = datetime.fromisoformat(request.as_of).replace(tzinfo=UTC) + _DAY
        cutoff = min(cutoff, datetime.now(UTC))
        resolution = self._stepping(request, cutoff, self._needed_dates(request, offered))
        if cutoff == python_floor(request.python) and not request.cutoff and len(resolution.wheels) > 1:
            minor = f"3.{minor_number(request.python)}"
            floor = f"Under Python {minor}, releases from before {cutoff:%Y-%m-%d} get that day's dependencies"
            note = f"{floor}, which may break them. An older Python gets closer to their own."
            return replace(resolution, notes=(*resolution.notes, note))
        return resolution

    def _needed_dates(self, request: Request, offered: dict[str, list[Release]]) -> Later:
        """Say for each named package when the oldest release that will do got its wheel."""
        needed: Later = {}
        for name, releases in offered.items():
            usable = [release for release in releases if not release.yanked] or releases
            dates = [wheel.uploaded for release in usable for wheel in _usable(release, request)]
            needed[name] = min(filter(None, dates)) if all(dates) else None
        return needed

    def _side_result(
        self, request: Request, requirements: Iterable[str], cutoff: datetime | None
    ) -> dict[str, Resolved]:
        """Return a resolution that only informs another: by a cutoff or, without one, the lowest versions."""
        lines = tuple(requirements)

        def resolve() -> dict[str, Resolved]:
            try:
                return self._uv.resolve(
                    lines, request.python, request.arch, cutoff=cutoff, lowest=not cutoff, fresh=map(_name, lines)
                )
            except Unresolvable:
                return {}

        return self._side_results.get((lines, request.python, request.arch, cutoff), resolve)

    def _stepping(self, request: Request, wanted: datetime, needed: Later) -> Resolution:
        # The other named packages, and what they require, may be newer than the cutoff, but no newer than they must be.
        others = request.requirements[1:]
        if any((date := needed[_name(line)]) and date >= wanted for line in others):
            needed = {name: one.uploaded for name, one in self._side_result(request, others, None).items()} | needed

        @cache
        def attempt(cutoff: datetime) -> Resolution | None:
            later = {
                name: date and date + _SECOND for name, date in needed.items() if not date or date + _SECOND > cutoff
            }
            with suppress(Unresolvable):
                return self._finish(request, cutoff, later)
            return None

        def is_late_enough(cutoff: datetime) -> bool:
            # A build that fails on a later day says nothing against an earlier one.
            with suppress(Untestable):
                return attempt(cutoff) is not None
            return True

        if resolution := attempt(wanted):
            return resolution
        # If no date would help, this raises the conflict in its plainest form.
        self._resolve(request, None, {}, {})
        now = datetime.now(UTC)
        cutoffs = [*(step for days in _STEPS if (step := wanted + days * _DAY) < now), now]
        first = bisect_left(cutoffs, True, key=is_late_enough)
        if first < len(cutoffs) and (resolution := attempt(cutoffs[first])):
            note = f"Nothing resolved as of {wanted:%Y-%m-%d}, so the cutoff moved to {cutoffs[first]:%Y-%m-%d}."
        else:
            resolution, note = self._finish(request, None, {}), NO_DATES
        return replace(resolution, notes=(note, *resolution.notes))

    def _resolve(
        self, request: Request, cutoff: datetime | None, later: Later, held: dict[str, str]
    ) -> dict[str, Resolved]:
        def attempt(stand_ins: dict[str, bytes]) -> dict[str, Resolved]:
            return self._uv.resolve(
                request.requirements,
                request.python,
                request.arch,
                cutoff=cutoff,
                later=later,
                constraints=[*(f"{name}=={version}" for name, version in held.items()), *request.constraints],
                overrides=request.overrides,
                preferred=request.preferred,
                fresh=() if stand_ins else map(_name, request.requirements) if cutoff else ["*"],
                stand_ins=stand_ins,
                alone=request.alone,
            )

        sdists = WithSdists(self._index, self._builder, request, lambda name: cutoff and later.get(name, cutoff))
        return sdists.resolve(attempt)

    def _holding(
        self, request: Request, cutoff: datetime | None, later: Later, held: dict[str, str]
    ) -> dict[str, Resolved]:
        """Resolve with as many of the held versions as the requirements allow."""
        while True:
            try:
                return self._resolve(request, cutoff, later | dict.fromkeys(held), held)
            except Unresolvable as conflict:
                if not conflict.names.intersection(held):
                    raise
                held = {name: version for name, version in held.items() if name not in conflict.names}

    def _finish(self, request: Request, cutoff: datetime | None, later: Later) -> Resolution:
        named = {_name(line) for line in request.requirements}
        fixed = {_name(line) for line in request.requirements if re.search(r"==[^*,]*$", line)}
        # A held build from PyTorch's index is chosen by its public version, like any other.
        held = {name: Version(version).public for name, version in request.held.items() if name not in fixed}
        found = self._holding(request, cutoff, later, held)
        if "torch" in found and not request.alone and (cutoff or request.variant == "cpu"):
            runtime = {
                name: version for name, version in self._gpu_runtime(request, found).items() if name not in named
            }
            if any(name in found and found[name].wheel.version != version for name, version in runtime.items()):
                found = self._holding(request, cutoff, later, runtime | held)
        moved = [name for name in held if name in found and found[name].wheel.version != held[name]]
        notes = tuple(f"{name} could not be held at {held[name]}." for name in moved)
        return Resolution(_wheels(found), cutoff, notes)

    def _gpu_runtime(self, request: Request, found: dict[str, Resolved]) -> dict[str, str]:
        """Return the CUDA libraries of torch's own day.

        If they followed each cell's, torch would be stored once per cell.
        """
        torch = found["torch"]
        if not torch.uploaded or not any(map(is_gpu_runtime, found)):
            return {}
        alone = self._side_result(request, [f"torch=={torch.wheel.version}"], torch.uploaded + _DAY)
        return {name: one.wheel.version for name, one in alone.items() if is_gpu_runtime(name)}

    def with_cpu_torch(self, request: Request, wheels: tuple[Wheel, ...]) -> tuple[Wheel, ...] | None:
        """Return the same versions with torch's CPU build, or None if PyTorch's index lacks it.

        Raises if it does not answer.
        That index gives no dates, so the version is chosen on the user's index first.
        """
        builds = {}
        for wheel in (wheel for wheel in wheels if wheel.name in TORCH_FAMILY):
            offered = self._index.cpu_builds(wheel.name)
            release = offered.get(Version(Version(wheel.version).public + "+cpu")) or offered.get(
                Version(wheel.version)
            )
            if not release or not (fitting := tags.fitting_wheels(release, request.python, request.arch)):
                return None
            builds[wheel.name] = fitting[0]
        # Without the hash, uv downloads the whole wheel to read its metadata.
        hashes = {name: f"#sha256={file.sha256}" if file.sha256 else "" for name, file in builds.items()}
        lines = [f"{name} @ {self._index.authenticated(file.url)}{hashes[name]}" for name, file in builds.items()]
        kept = {wheel.name: wheel.version for wheel in wheels if wheel.name not in builds}
        try:
            found = self._resolve(replace(request, requirements=(*request.requirements, *lines)), None, {}, kept)
        except Unresolvable:
            return None
        return tuple(
            replace(wheel, source="cpu-index", size=builds[wheel.name].size) if wheel.name in builds else wheel
            for wheel in _wheels(found)
        )
