"""The two sides of an upgrade, each as a set of wheels: from files, git refs, or the requirements on two days."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.base.errors import InputError, Untestable
from harness.base.host.threads import in_background
from harness.base.model.lock import Wheel
from harness.base.text import listed
from harness.sources import tags
from harness.sources.clients import Sources
from harness.sources.git import git
from harness.upgrades.project.lock_files import LOCK_NAMES, LockReader
from harness.upgrades.project.pins import LockContents, Pin, Reader
from harness.upgrades.project.project import Project
from harness.upgrades.project.requirements_files import other_requirements_files, requirements_files_among
from harness.upgrades.search.interfaces import is_release

from .indexes import linked_wheels, use_indexes_of
from .wheels import WheelResolver, public_version


@dataclass(frozen=True)
class Side:
    """One side, as the user named it."""

    label: str
    contents: LockContents
    day: str | None = None


@dataclass(frozen=True)
class SideReader:
    """Finds and reads the files of a side. `more_files` are those that the user adds with -r."""

    sources: Sources
    project: Project
    locks: LockReader
    more_files: Sequence[str] = ()

    def _from_disk(self, name: str) -> bytes | None:
        with suppress(OSError):
            return (self.project.root / name).read_bytes()
        return None

    def _at(self, ref: str) -> Reader:
        run_git = partial(git, self.sources, self.project.root)
        try:
            commit = run_git("rev-parse", "--verify", "--end-of-options", ref + "^{commit}").decode().strip()
        except InputError:
            raise InputError(f'"{ref}" is no file, no day such as 2025-06-01, and no git ref of this folder') from None

        def read(name: str) -> bytes | None:
            with suppress(InputError):
                return run_git("cat-file", "blob", f"{commit}:./{name}")
            # A file that the user names may be one that git does not have.
            return self._from_disk(name) if name in self._within_root(self.more_files) else None

        return read

    def _within_root(self, names: Iterable[str]) -> list[str]:
        return [posixpath.normpath(posixpath.join(self.project.folder, Path(name).as_posix())) for name in names]

    def _read(self, names: Sequence[str], read: Reader) -> LockContents:
        more = self._within_root(self.more_files)
        for name in more:
            if read(name) is None:
                raise InputError(f"-r {name}: there is no such file")
        return self.locks.read(list(dict.fromkeys([*names, *more])), read)

    def _offer_other_pins(self, contents: LockContents, read: Reader) -> None:
        """Let the project's other files of requirements give the version of a package that is needed and not pinned."""
        pinned = contents.versions
        for name in other_requirements_files(self.project.files):
            with suppress(InputError):
                for pin in self.locks.read([name], read).pins.values():
                    if pin.name not in pinned:
                        contents.offer(pin)

    def _on_day(self, day: str) -> Side:
        try:
            date.fromisoformat(day)
        except ValueError:
            raise InputError(f"there is no day {day}") from None
        names = requirements_files_among(self.project.files)
        # A compiled file is one day's answer. The ranges are in the file that it was made from.
        ranges = [name.removesuffix(".txt") + ".in" for name in names]
        names = [source if source in self.project.files else name for name, source in zip(names, ranges, strict=True)]
        contents = self._read(names, self._from_disk)
        contents.extra_indexes += [url for manifest in self.project.workspace for url in manifest.indexes.values()]
        return Side(f"the requirements as of {day}", contents, day)

    def read(self, given: str | None) -> Side:
        """Read one side: a file, a day, a git ref or, with nothing given, the project's lock as it is now."""
        if given and Path(given).is_file():
            return Side(given, self._read(self._within_root([given]), self._from_disk))
        if given and re.fullmatch(r"\d{4}-\d\d-\d\d", given):
            return self._on_day(given)
        read = self._at(given) if given else self._from_disk
        when = f"at {given}" if given else "as it is now"
        names = [name for name in LOCK_NAMES if read(name) is not None][:1]
        names = names or [name for name in requirements_files_among(self.project.files) if read(name) is not None]
        if not names and not self.more_files:
            advice = "Run this beside the lock, or give two files or two days with --good and --bad"
            raise InputError(f"this folder {when} has no lock, such as uv.lock or requirements.txt. {advice}")
        contents = self._read(names, read)
        if not contents.tool:
            self._offer_other_pins(contents, read)
        return Side(f"{listed(names or self.more_files)} {when}", contents)


def check_pins(good: Side, bad: Side) -> None:
    """Raise InputError unless it is known what each side had installed. A range that both share is resolved."""
    for side, other in ((bad, good), (good, bad)):
        if side.day:
            continue
        contents = side.contents
        pinned = contents.versions
        shared = other.contents.ranges.values() if pinned else ()
        for label, line in contents.ranges.items():
            if canonicalize_name(line.name) not in pinned and line not in shared:
                advice = "Give the output of `pip freeze` or `pip-compile`, or two days"
                raise InputError(f'{label}: "{line}" is a range, and not a pin such as {line.name}==1.0. {advice}')
        if not (pinned or contents.sources):
            raise InputError(f"{side.label} pins no package")


class _NotInstallable(InputError):
    """Some package of a side has no wheel here, and none could be built."""


@dataclass(frozen=True)
class SideResolver:
    """Turns two sides into wheels. `declared` are the project's packages from git or a path, by their names."""

    sources: Sources
    project: Project
    resolver: WheelResolver
    declared: Mapping[str, str]
    left_out: dict[str, str] = field(default_factory=dict)
    """The pinned packages that neither side gets, each with the reason."""

    def _local(self, sources: Iterable[str]) -> dict[str, Wheel]:
        wheels = map(self.resolver.local.wheel, dict.fromkeys(sources))
        return {wheel.name: wheel for wheel in wheels if wheel}

    def _named(self, side: Side, left_out: Collection[str]) -> dict[str, Wheel]:
        """Return the wheels that a side names itself."""
        contents = side.contents
        # The working tree comes last, so that nothing takes its place.
        linked = linked_wheels(self.sources, contents, self.project.root, self.resolver.base)
        own = (manifest.folder or "." for manifest in self.project.manifests)
        local = self._local([*linked, *contents.sources, *own])
        pins = [pin for pin in contents.pins.values() if pin.name not in local and pin.name not in left_out]
        if side.day:
            wanted = [*self.resolver.project.requirements, *contents.ranges.values()]
            local = self._local(self.declared[name] for name in _names(wanted) if name in self.declared) | local
            wanted += [Requirement(f"{pin.name}=={pin.version}") for pin in pins]
            return self.resolver.resolved(wanted, local, day=side.day)
        return self.resolver.pinned(pins) | local

    def _why_left_out(self, pin: Pin) -> str | None:
        """Say why a pinned package cannot be installed, if the tests may well do without it."""
        if self.resolver.is_for_another_system(pin):
            return "it is not made for Linux"
        if pin.name in self.project.imported or not self.resolver.needs_a_build(pin):
            return None
        try:
            self.resolver.pinned([pin])
        except Untestable:
            return "it did not build, and your code does not import it. --system adds what its build lacks"
        return None

    def _leave_out_what_no_side_can_have(self, good: Side, bad: Side) -> None:
        # A package that only one side cannot have stays, since that may be what the upgrade broke.
        for name in {**good.contents.pins, **bad.contents.pins}:
            pins = [side.contents.pins[name] for side in (good, bad) if name in side.contents.pins]
            if len(pins) == 2 or self.resolver.is_for_another_system(pins[0]):
                reasons = list(map(self._why_left_out, pins))
                if all(reasons):
                    self.left_out[name] = str(reasons[0])

    def _both_named(self, good: Side, bad: Side) -> tuple[dict[str, Wheel], dict[str, Wheel]]:
        def named(side: Side) -> dict[str, Wheel]:
            try:
                return self._named(side, self.left_out)
            except Untestable as cause:
                advice = "--python names another Python, --system adds a library, and --no-group leaves a group out"
                where = f"{side.label} cannot be installed on Python {self.resolver.base.minor}"
                raise _NotInstallable(f"{where}: {cause.detail}\n{advice}") from None

        of_the_good = in_background(partial(named, good))
        new = named(bad)
        return of_the_good.result(), new

    def _choice(self, pins: Sequence[Pin], needs: Sequence[Requirement]) -> Pin:
        """Choose among a lock's versions of one package: the newest that the requirements and the Python allow."""

        def suits(pin: Pin) -> bool:
            release = self.resolver.releases(pin.name).get(Version(pin.version))
            is_allowed = all(need.specifier.contains(pin.version, prereleases=True) for need in needs)
            return is_allowed and bool(
                release and any(tags.allows(file, self.resolver.base.python) for file in release.files)
            )

        return pins[0] if len(pins) == 1 else max(pins, key=lambda pin: (suits(pin), Version(pin.version)))

    def _lacking(self, wheels: Mapping[str, Wheel]) -> dict[str, list[Requirement]]:
        lacking = defaultdict(list)
        settled = {*wheels, *self.left_out}
        for needs in self.resolver.needs(wheels).values():
            for need in needs:
                if canonicalize_name(need.name) not in settled:
                    lacking[str(canonicalize_name(need.name))].append(need)
        return lacking

    def _beside(
        self, wheels: Mapping[str, Wheel], needs: Sequence[Requirement], versions: Mapping[str, str]
    ) -> dict[str, Wheel]:
        """Resolve requirements to the newest releases that go with these wheels, as an installer would today."""
        bounds = [f"{name}=={version}" for name, version in _versions(wheels).items()]
        with suppress(Untestable):
            return self.resolver.resolved(needs, wheels, versions=versions, bounds=bounds)
        # A freeze may hold packages that contradict each other.
        return self.resolver.resolved(needs, wheels, versions=versions)

    def _completed(self, side: Side, wheels: dict[str, Wheel], versions: Mapping[str, str]) -> dict[str, Wheel]:
        """Add what a side needs and does not name, in the version that it or the other side pins if either does."""
        optional = side.contents.optional
        while lacking := self._lacking(wheels):
            pins = [self._choice(optional[name], needs) for name, needs in lacking.items() if name in optional]
            declared = [self.declared[name] for name in lacking if name in self.declared]
            if pins:
                added = self.resolver.pinned(pins)
            elif declared:
                added = self._local(declared)
            else:
                added = self._beside(wheels, [need for needs in lacking.values() for need in needs], versions)
                # The resolver only prefers the lock's versions, and does not check their hashes.
                added = {name: wheel for name, wheel in added.items() if name not in optional}
            # With torch's CPU build, its CUDA libraries are never added.
            if not added.keys() - wheels.keys():
                break
            wheels = added | wheels
            self.resolver.fetch(list(wheels.values()))
        return wheels

    def wheels(self, good: Side, bad: Side) -> tuple[dict[str, Wheel], dict[str, Wheel]]:
        """Return the wheels of the good side and of the bad one."""
        for side in (good, bad):
            use_indexes_of(self.sources, side.contents, self.project.workspace[0].indexes)

        try:
            old, new = self._both_named(good, bad)
        except _NotInstallable:
            self._leave_out_what_no_side_can_have(good, bad)
            old, new = self._both_named(good, bad)
        self.resolver.fetch([*old.values(), *new.values()])
        old_pins = good.contents.versions
        new_pins = bad.contents.versions
        return self._completed(good, old, new_pins | old_pins), self._completed(bad, new, old_pins | new_pins)


def _names(requirements: Iterable[Requirement]) -> list[str]:
    return [canonicalize_name(line.name) for line in requirements]


def _versions(wheels: Mapping[str, Wheel]) -> dict[str, str]:
    return {name: public_version(wheel) for name, wheel in wheels.items() if is_release(wheel)}
