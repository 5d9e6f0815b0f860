"""The two sides of an upgrade, each as a lock: from files, from git refs, or from the requirements on two days."""

import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.base.errors import InputError, Untestable
from harness.base.model.lock import Lock, Wheel
from harness.base.text import listed
from harness.recipes.requirements import markers_of
from harness.sources.git import git
from harness.sources.wiring import Sources

from .application import Application
from .lock_files import Listing, LockReader, Reader
from .shelf import Shelf

_LOCKS = ("uv.lock", "pylock.toml", "poetry.lock", "requirements.lock", "requirements.txt")
_FOR_TESTS = re.compile(r"(requirements[-_/](dev|tests?)|(dev|tests?)[-_]requirements)\.(txt|lock)")


@dataclass(frozen=True)
class Asked:
    """One side, as the user named it."""

    label: str
    pins: Listing
    day: str | None = None


class Sides:
    def __init__(self, sources: Sources, application: Application, shelf: Shelf, parts: Sequence[str]) -> None:
        self._sources, self._application, self._shelf = sources, application, shelf
        self._markers = markers_of(shelf.base.python, shelf.base.arch)
        chosen = application.parts(parts)
        if chosen:
            sources.progress.notice(f"Taking the {listed(dict.fromkeys(f'{one.kind} {one.name}' for one in chosen))}.")
        self._reader = LockReader(sources, application, chosen, self._markers)
        own = [one for folder in application.members for one in application.requirements(folder)]
        wanted = (*own, *(one for part in chosen for one in part.requirements), *map(Requirement, application.tools))
        self.roots = [one for one in wanted if not one.marker or one.marker.evaluate(self._markers)]
        """What the project and its command require, on either side."""

    def _from_disk(self, name: str) -> bytes | None:
        with suppress(OSError):
            return (self._application.folder / name).read_bytes()
        return None

    def _at(self, ref: str) -> Reader:
        def read(name: str) -> bytes | None:
            with suppress(InputError):
                return git(self._sources, self._application.folder, "cat-file", "blob", f"{commit}:./{name}")
            return None

        try:
            words = ("rev-parse", "--verify", "--end-of-options", ref + "^{commit}")
            commit = git(self._sources, self._application.folder, *words).decode().strip()
        except InputError:
            raise InputError(f'"{ref}" is no file, no day such as 2025-06-01, and no git ref of this folder') from None
        return read

    def _lock_names(self, read: Reader) -> list[str]:
        first = [name for name in _LOCKS if read(name) is not None][:1]
        has_more = first and first[0].startswith("requirements")
        return first + [
            name for name in self._application.files if has_more and _FOR_TESTS.fullmatch(name) and read(name)
        ]

    def read(self, given: str | None) -> Asked:
        """Read one side: a file, a day, a git ref or, with nothing given, the project's lock as it is now."""
        if given and Path(given).is_file():
            asked = Asked(given, self._reader.read([Path(given).as_posix()], self._from_disk))
        elif given and re.fullmatch(r"\d{4}-\d\d-\d\d", given):
            return self._on_day(given)
        else:
            read, when = (self._at(given), f"at {given}") if given else (self._from_disk, "as it is now")
            if not (names := self._lock_names(read)):
                advice = "Run this beside the lock, or give two files or two days with --good and --bad"
                raise InputError(f"this folder {when} has none of {listed(_LOCKS, 'or')}. {advice}")
            asked = Asked(f"{names[0]} {when}", self._reader.read(names, read))
        for label, line in asked.pins.ranges.items():
            if canonicalize_name(line.name) not in asked.pins.versions:
                advice = "Give the output of `pip freeze` or `pip-compile`, or two days"
                raise InputError(f'{label}: "{line}" is a range, and not a pin such as {line.name}==1.0. {advice}')
        if not (asked.pins.versions or asked.pins.sources):
            raise InputError(f"{asked.label} pins no package")
        return asked

    def _on_day(self, day: str) -> Asked:
        try:
            date.fromisoformat(day)
        except ValueError:
            raise InputError(f"there is no day {day}") from None
        names = [one for one in self._application.files if one == "requirements.txt" or _FOR_TESTS.fullmatch(one)]
        return Asked(f"the requirements as of {day}", self._reader.read(names, self._from_disk), day)

    def _named(self, asked: Asked) -> dict[str, Wheel]:
        """Return the wheels that a side names itself."""
        pins, shelf = asked.pins, self._shelf
        made = filter(
            None,
            map(shelf.own.wheel, dict.fromkeys([*(one or "." for one in self._application.members), *pins.sources])),
        )
        own = {wheel.name: wheel for wheel in made}
        versions = {name: version for name, version in pins.versions.items() if name not in own}
        if asked.day:
            pinned = (Requirement(f"{name}=={version}") for name, version in versions.items())
            wanted = [*self.roots, *pins.ranges.values(), *pins.extras, *pinned]
            wanted += [need for wheel in own.values() for need in shelf.requires(wheel, ())]
            return (
                shelf.resolved([one for one in wanted if canonicalize_name(one.name) not in own], day=asked.day) | own
            )
        return own if pins.is_a_menu else shelf.pinned(versions) | own

    def _completed(self, asked: Asked, wheels: dict[str, Wheel], known: Mapping[str, str]) -> dict[str, Wheel]:
        """Add what a side needs and leaves out, in the version that it or the other side pins if either does."""
        roots, shelf = [*self.roots, *asked.pins.extras], self._shelf
        while lacking := [
            need
            for needs in shelf.needs(wheels, roots).values()
            for need in needs
            if canonicalize_name(need.name) not in wheels
        ]:
            names = {canonicalize_name(need.name) for need in lacking}
            if listed_here := {name: version for name, version in asked.pins.versions.items() if name in names}:
                wheels = shelf.pinned(listed_here) | wheels
            else:
                held = {
                    **known,
                    **{name: wheel.version for name, wheel in wheels.items() if wheel.source != "candidate"},
                }
                wheels = shelf.resolved(lacking, held=held) | wheels
            shelf.fetch(list(wheels.values()))
        return wheels

    def locks(self, good: Asked, bad: Asked) -> tuple[Lock, Lock]:
        """Lock both sides. What both leave out is resolved once, and held on both."""

        def named(asked: Asked) -> dict[str, Wheel]:
            try:
                return self._named(asked)
            except Untestable as cause:
                raise InputError(
                    f"{asked.label} cannot be installed on Python {self._shelf.base.minor}: {cause.detail}"
                ) from None

        with ThreadPoolExecutor(2) as pool:
            old, new = pool.map(named, (good, bad))
        self._shelf.fetch([*old.values(), *new.values()])
        old = self._completed(good, old, _versions(new.values()) | bad.pins.versions)
        new = self._completed(bad, new, _versions(old.values()))
        self.roots += [*good.pins.extras, *bad.pins.extras]
        return self._shelf.lock(old.values()), self._shelf.lock(new.values())


def _versions(wheels: Iterable[Wheel]) -> dict[str, str]:
    return {wheel.name: wheel.version for wheel in wheels if wheel.source != "candidate"}
