"""Choose a cell's packages. An old release gets the dependencies of its release date, so that it still imports.

Each release gets those of its own date, even where a neighbour's are already stored. Otherwise an answer would depend
on which issues ran before it.

The cutoff is the date after which uploads are ignored. "Held" versions are kept wherever the requirements allow it.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cache

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.base.errors import Untestable
from harness.base.host.threads import Once
from harness.base.model.lock import TORCH_FAMILY, Wheel, is_gpu_runtime
from harness.base.model.python import minor_number
from harness.base.model.release import Download, Release
from harness.base.model.request import Request
from harness.base.model.values import digest
from harness.sources import tags
from harness.sources.index import Index

from .python_versions import earliest_cutoff
from .sdists import INDEX_THREADS, SdistBuilder, SdistResolution, no_wheel_error
from .uv import ALL_PACKAGES, Resolved, Unresolvable, Uv

_DAY = timedelta(days=1)
_SECOND = timedelta(seconds=1)
# When nothing resolves at a cutoff, it moves forward by the fewest of these days that help.
_STEPS_IN_DAYS = (1, 3, 7, 14, 30, 60, 90, 180, 270, 365, 550, 730, 1100, 1500, 2200, 3650)
# Matches "six-1.16.0-py3-none-any.whl" and "numpy-2.0.0-cp312-cp312-manylinux2014_x86_64.whl".
_LINUX_WHEEL = re.compile(r"(-any|linux\w+)\.whl$")
# Matches "numpy==1.26.4", and neither "numpy==1.*" nor "numpy==1.26,<2".
_EXACT_PIN = re.compile(r"==[^*,]*$")
NO_DATES = "The index gives no upload dates, so dependencies are the latest."

# A date for each package, or None where it has none.
PackageDates = dict[str, datetime | None]


@dataclass(frozen=True)
class Resolution:
    """The wheels that a request gets, the cutoff that was really used, and notes for the user."""

    wheels: tuple[Wheel, ...]
    cutoff: datetime | None
    notes: tuple[str, ...] = ()


def _name_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def _sorted_wheels(packages: dict[str, Resolved]) -> tuple[Wheel, ...]:
    return tuple(packages[name].wheel for name in sorted(packages))


def _at_other_versions(packages: dict[str, Resolved], versions: dict[str, str]) -> list[str]:
    """Return the names in `versions` that were resolved to another version."""
    return [name for name, version in versions.items() if name in packages and packages[name].wheel.version != version]


def _first_wheel_date(release: Release) -> datetime | None:
    """Return when a release got its first wheel or, if it has none for Linux, its sdist."""
    dates = [file.uploaded for file in release.files if file.uploaded and _LINUX_WHEEL.search(file.filename)]
    return min(dates, default=release.published)


def _usable_files(release: Release, request: Request) -> list[Download]:
    return tags.usable_files(release, request.python, request.arch, build=request.build)


def _initial_cutoff(request: Request, subject_date: datetime) -> datetime:
    if request.cutoff:
        cutoff = datetime.fromisoformat(request.cutoff)
    elif request.as_of == "release":
        cutoff = max(subject_date + _DAY, earliest_cutoff(request.python))
    else:
        cutoff = datetime.fromisoformat(request.as_of).replace(tzinfo=UTC) + _DAY
    return min(cutoff, datetime.now(UTC))


def _first_usable_dates(request: Request, releases_by_name: dict[str, list[Release]]) -> PackageDates:
    """Return for each package when the first of these releases got a usable file. Yanked ones are a last resort."""
    first_dates: PackageDates = {}
    for name, releases in releases_by_name.items():
        candidates = [release for release in releases if not release.yanked] or releases
        dates = [file.uploaded for release in candidates for file in _usable_files(release, request)]
        first_dates[name] = min(filter(None, dates)) if all(dates) else None
    return first_dates


def _package_cutoffs(first_dates: PackageDates, cutoff: datetime) -> PackageDates:
    """Return a later cutoff for each package that `cutoff` would exclude, and no cutoff for one without a date."""
    cutoffs: PackageDates = {}
    for name, date in first_dates.items():
        if date is None:
            cutoffs[name] = None
        elif date + _SECOND > cutoff:
            cutoffs[name] = date + _SECOND
    return cutoffs


def _later_cutoffs(cutoff: datetime) -> list[datetime]:
    now = datetime.now(UTC)
    steps = [cutoff + days * _DAY for days in _STEPS_IN_DAYS]
    return [*(step for step in steps if step < now), now]


def _new_python_note(python: str, cutoff: datetime) -> str:
    return (
        f"On Python 3.{minor_number(python)}, releases from before {cutoff:%Y-%m-%d} get the dependencies of that "
        "date, which may break them. An older Python gets dependencies closer to their release date."
    )


class Resolver:
    """Chooses the packages for a request, by one or more calls of uv."""

    def __init__(self, index: Index, uv: Uv, builder: SdistBuilder) -> None:
        self._index = index
        self._uv = uv
        self._builder = builder
        self._hints: Once[dict[str, Resolved]] = Once()
        self._resolutions: Once[Resolution] = Once()

    def resolve(self, request: Request) -> Resolution:
        """Choose the packages for a request.

        `request.python` is a full version here. Recipes that ask for the same thing share the answer.
        """
        return self._resolutions.get(digest(request), lambda: self._resolve(request))

    def _resolve(self, request: Request) -> Resolution:
        if not request.requirements:
            return Resolution((), None)
        names = map(_name_of, request.requirements)
        with ThreadPoolExecutor(INDEX_THREADS) as pool:
            releases = pool.map(lambda line: self._installable_releases(line, request), request.requirements)
            releases_by_name = dict(zip(names, releases, strict=True))
        if request.as_of == "latest" and not request.cutoff:
            return self._resolve_at(request, None, {})
        subject_release = releases_by_name[_name_of(request.requirements[0])][-1]
        subject_date = _first_wheel_date(subject_release)
        if not subject_date:
            return self._resolve_without_dates(request)
        cutoff = _initial_cutoff(request, subject_date)
        resolution = self._resolve_at_or_after(request, cutoff, _first_usable_dates(request, releases_by_name))
        python_set_the_cutoff = cutoff == earliest_cutoff(request.python) and not request.cutoff
        if python_set_the_cutoff and len(resolution.wheels) > 1:
            return replace(resolution, notes=(*resolution.notes, _new_python_note(request.python, cutoff)))
        return resolution

    def _installable_releases(self, requirement: str, request: Request) -> list[Release]:
        """Return the releases that could meet a requirement, oldest first. Raises Untestable if there is none."""
        name = _name_of(requirement)
        specifier = Requirement(requirement).specifier
        known = self._index.releases(name)
        matching = [known[version] for version in specifier.filter(known)]
        installable = [release for release in matching if _usable_files(release, request)]
        if installable:
            return installable
        label = f"{name} {str(specifier).removeprefix('==')}".strip()
        if matching:
            raise no_wheel_error(label, matching[-1], python=request.python, arch=request.arch)
        if self._index.offline:
            raise self._index.offline
        raise Untestable("no-release", f"the index has no release {label}")

    def _resolve_without_dates(self, request: Request) -> Resolution:
        resolution = self._resolve_at(request, None, {})
        return replace(resolution, notes=(NO_DATES, *resolution.notes))

    def _resolve_at_or_after(self, request: Request, cutoff: datetime, first_dates: PackageDates) -> Resolution:
        """Resolve at the cutoff or, if nothing resolves there, at the first later step where something does."""
        first_dates = self._with_dependencies_of_newer_packages(request, cutoff, first_dates)

        @cache
        def try_at(date: datetime) -> Resolution | None:
            try:
                return self._resolve_at(request, date, _package_cutoffs(first_dates, date))
            except Unresolvable:
                return None

        def is_late_enough(date: datetime) -> bool:
            try:
                return try_at(date) is not None
            except Untestable:
                # A build that fails at a later date says nothing against an earlier one.
                return True

        resolution = try_at(cutoff)
        if resolution:
            return resolution
        # If no date would help, this raises the conflict in its plainest form.
        self._run_uv(request, cutoff=None, package_cutoffs={}, held={})
        steps = _later_cutoffs(cutoff)
        first = bisect_left(steps, True, key=is_late_enough)
        if first < len(steps):
            resolution = try_at(steps[first])
        if not resolution:
            return self._resolve_without_dates(request)
        note = (
            f"No dependencies as of {cutoff:%Y-%m-%d} could be resolved, so those of {steps[first]:%Y-%m-%d} are used."
        )
        return replace(resolution, notes=(note, *resolution.notes))

    def _with_dependencies_of_newer_packages(
        self, request: Request, cutoff: datetime, first_dates: PackageDates
    ) -> PackageDates:
        """Add the dates of what the other named packages require, if one of them is newer than the cutoff.

        Those packages and their dependencies may be newer than the cutoff, but no newer than they must be.
        """
        others = request.requirements[1:]
        dates = [first_dates[_name_of(line)] for line in others]
        if not any(date and date >= cutoff for date in dates):
            return first_dates
        lowest = self._resolve_hint(request, others, cutoff=None)
        return {name: package.uploaded for name, package in lowest.items()} | first_dates

    def _resolve_hint(
        self, request: Request, requirements: Iterable[str], cutoff: datetime | None
    ) -> dict[str, Resolved]:
        """Resolve at a cutoff or, without one, to the lowest versions. The result only guides another resolution.

        It is empty if nothing resolves.
        """
        lines = tuple(requirements)

        def resolve() -> dict[str, Resolved]:
            try:
                return self._uv.resolve(
                    lines,
                    python=request.python,
                    arch=request.arch,
                    cutoff=cutoff,
                    lowest=not cutoff,
                    refresh=map(_name_of, lines),
                )
            except Unresolvable:
                return {}

        return self._hints.get((lines, request.python, request.arch, cutoff), resolve)

    def _resolve_at(self, request: Request, cutoff: datetime | None, package_cutoffs: PackageDates) -> Resolution:
        """Resolve at exactly this cutoff, with the request's held versions and torch's own CUDA libraries."""
        named = {_name_of(line) for line in request.requirements}
        pinned = {_name_of(line) for line in request.requirements if _EXACT_PIN.search(line)}
        # A held build from PyTorch's index is chosen by its public version, like any other.
        held = {name: Version(version).public for name, version in request.held.items() if name not in pinned}
        packages = self._resolve_holding(request, cutoff, package_cutoffs, held)
        wants_latest_cuda = not cutoff and request.variant != "cpu"
        if "torch" in packages and not request.alone and not wants_latest_cuda:
            libraries = self._cuda_libraries(request, packages)
            libraries = {name: version for name, version in libraries.items() if name not in named}
            if _at_other_versions(packages, libraries):
                packages = self._resolve_holding(request, cutoff, package_cutoffs, libraries | held)
        notes = tuple(f"{name} could not be kept at {held[name]}." for name in _at_other_versions(packages, held))
        return Resolution(_sorted_wheels(packages), cutoff, notes)

    def _cuda_libraries(self, request: Request, packages: dict[str, Resolved]) -> dict[str, str]:
        """Return the versions of the CUDA libraries at torch's own release date.

        If they followed each cell's date, torch would be stored once for each cell.
        """
        torch = packages["torch"]
        if not torch.uploaded or not any(map(is_gpu_runtime, packages)):
            return {}
        torch_alone = self._resolve_hint(request, [f"torch=={torch.wheel.version}"], cutoff=torch.uploaded + _DAY)
        return {name: package.wheel.version for name, package in torch_alone.items() if is_gpu_runtime(name)}

    def _resolve_holding(
        self, request: Request, cutoff: datetime | None, package_cutoffs: PackageDates, held: dict[str, str]
    ) -> dict[str, Resolved]:
        """Resolve with as many of the held versions as the requirements allow. No cutoff applies to those."""
        while True:
            try:
                return self._run_uv(request, cutoff, package_cutoffs | dict.fromkeys(held), held)
            except Unresolvable as conflict:
                if not conflict.words.intersection(held):
                    raise
                held = {name: version for name, version in held.items() if name not in conflict.words}

    def _run_uv(
        self, request: Request, cutoff: datetime | None, package_cutoffs: PackageDates, held: dict[str, str]
    ) -> dict[str, Resolved]:
        """Resolve with all of the held versions, and build the sdists that are chosen."""
        constraints = [f"{name}=={version}" for name, version in held.items()]
        constraints += request.constraints

        def pages_to_refresh(stand_ins: dict[str, bytes]) -> list[str]:
            # There are stand-ins only after a first attempt, which has refreshed the pages.
            if stand_ins:
                return []
            if cutoff:
                return [_name_of(line) for line in request.requirements]
            return [ALL_PACKAGES]

        def attempt(stand_ins: dict[str, bytes]) -> dict[str, Resolved]:
            return self._uv.resolve(
                request.requirements,
                python=request.python,
                arch=request.arch,
                cutoff=cutoff,
                package_cutoffs=package_cutoffs,
                constraints=constraints,
                overrides=request.overrides,
                preferred=request.preferred,
                refresh=pages_to_refresh(stand_ins),
                stand_ins=stand_ins,
                no_deps=request.alone,
            )

        def cutoff_of(name: str) -> datetime | None:
            return package_cutoffs.get(name, cutoff) if cutoff else None

        return SdistResolution(self._index, self._builder, request, cutoff_of).resolve(attempt)

    def with_cpu_torch(self, request: Request, wheels: tuple[Wheel, ...]) -> tuple[Wheel, ...] | None:
        """Return the same versions with torch's CPU build, or None if PyTorch's index lacks it.

        That index gives no dates, so the versions must first be chosen on the user's index. Raises SourceError if it
        does not answer.
        """
        builds = {}
        for wheel in wheels:
            if wheel.name in TORCH_FAMILY:
                build = self._cpu_build(wheel, request)
                if not build:
                    return None
                builds[wheel.name] = build
        by_url = [self._url_requirement(name, file) for name, file in builds.items()]
        request = replace(request, requirements=(*request.requirements, *by_url))
        others = {wheel.name: wheel.version for wheel in wheels if wheel.name not in builds}
        try:
            packages = self._run_uv(request, cutoff=None, package_cutoffs={}, held=others)
        except Unresolvable:
            return None
        cpu_wheels = []
        for wheel in _sorted_wheels(packages):
            if wheel.name in builds:
                wheel = replace(wheel, source="cpu-index", size=builds[wheel.name].size)
            cpu_wheels.append(wheel)
        return tuple(cpu_wheels)

    def _cpu_build(self, wheel: Wheel, request: Request) -> Download | None:
        releases = self._index.cpu_builds(wheel.name)
        version = Version(wheel.version)
        release = releases.get(Version(f"{version.public}+cpu")) or releases.get(version)
        if not release:
            return None
        fitting = tags.fitting_wheels(release, request.python, request.arch)
        return fitting[0] if fitting else None

    def _url_requirement(self, name: str, file: Download) -> str:
        requirement = f"{name} @ {self._index.with_torch_credentials(file.url)}"
        if file.sha256:
            # Without the hash, uv downloads the whole wheel to read its metadata.
            requirement += f"#sha256={file.sha256}"
        return requirement
