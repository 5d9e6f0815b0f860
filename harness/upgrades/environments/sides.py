"""Read the two sides of an upgrade. Each is a file, a git ref, or the project's requirements on some day."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.base.errors import InputError
from harness.base.text import listed
from harness.sources.clients import Sources
from harness.sources.git import git
from harness.upgrades.project.lock_files import LOCK_NAMES, LockReader
from harness.upgrades.project.pins import FileReader, LockContents
from harness.upgrades.project.project import Project
from harness.upgrades.project.requirements_files import other_requirements_files, requirements_files_among


@dataclass(frozen=True)
class Side:
    """What one side asks for, before it is resolved to wheels."""

    label: str
    """Its name in messages, such as "uv.lock at HEAD"."""
    contents: LockContents
    day: str | None = None
    """If the user gave a day, the requirements are resolved as of that day."""


@dataclass(frozen=True)
class SideReader:
    """Finds and reads the files of a side."""

    sources: Sources
    project: Project
    locks: LockReader
    extra_files: Sequence[str] = ()
    """The files of requirements that the user adds to both sides with -r."""

    def read(self, argument: str | None) -> Side:
        """Read the value of --good or --bad: a file, a day or a git ref. Without one, read the lock as it is now."""
        if not argument:
            return self._read_lock(self._read_from_disk, "as it is now")
        if Path(argument).is_file():
            return Side(argument, self._read_files(self._relative_to_root([argument]), self._read_from_disk))
        if re.fullmatch(r"\d{4}-\d\d-\d\d", argument):
            return self._read_day(argument)
        return self._read_lock(self._reader_at(argument), f"at {argument}")

    def _relative_to_root(self, paths: Iterable[str]) -> list[str]:
        """Turn paths that are relative to the current folder into paths from the workspace's root."""
        return [posixpath.normpath(posixpath.join(self.project.folder, Path(path).as_posix())) for path in paths]

    def _read_from_disk(self, name: str) -> bytes | None:
        try:
            return (self.project.root / name).read_bytes()
        except OSError:
            return None

    def _reader_at(self, ref: str) -> FileReader:
        """Return a function that reads the project's files as they were at a git ref."""
        run_git = partial(git, self.sources, self.project.root)
        try:
            commit = run_git("rev-parse", "--verify", "--end-of-options", ref + "^{commit}").decode().strip()
        except InputError:
            raise InputError(f'"{ref}" is not a file, a day such as 2025-06-01, or a git ref of this folder') from None

        def read_file(name: str) -> bytes | None:
            with suppress(InputError):
                return run_git("cat-file", "blob", f"{commit}:./{name}")
            # A file that the user names with -r need not be in git.
            if name in self._relative_to_root(self.extra_files):
                return self._read_from_disk(name)
            return None

        return read_file

    def _read_files(self, names: Sequence[str], read_file: FileReader) -> LockContents:
        """Read these files, and those of -r."""
        extra_files = self._relative_to_root(self.extra_files)
        for name in extra_files:
            if read_file(name) is None:
                raise InputError(f"-r {name}: there is no such file")
        return self.locks.read(list(dict.fromkeys([*names, *extra_files])), read_file)

    def _read_lock(self, read_file: FileReader, when: str) -> Side:
        """Read the project's lock or, if it has none, its usual files of requirements."""
        locks = [name for name in LOCK_NAMES if read_file(name) is not None]
        if locks:
            names = locks[:1]
        else:
            names = [name for name in requirements_files_among(self.project.files) if read_file(name) is not None]
        if not names and not self.extra_files:
            advice = "Run this in the folder that has the lock, or give two files or two days with --good and --bad"
            raise InputError(f"this folder {when} has no lock, such as uv.lock or requirements.txt. {advice}")
        contents = self._read_files(names, read_file)
        if not contents.tool:
            self._add_pins_of_other_files(contents, read_file)
        return Side(f"{listed(names or self.extra_files)} {when}", contents)

    def _add_pins_of_other_files(self, contents: LockContents, read_file: FileReader) -> None:
        """Let the project's other files of requirements give the version of a package that is needed and not pinned."""
        pinned = contents.versions
        for name in other_requirements_files(self.project.files):
            try:
                other = self.locks.read([name], read_file)
            except InputError:
                continue
            for pin in other.pins.values():
                if pin.name not in pinned:
                    contents.add_optional(pin)

    def _read_day(self, day: str) -> Side:
        try:
            date.fromisoformat(day)
        except ValueError:
            raise InputError(f"{day} is not a valid date") from None
        names = []
        for name in requirements_files_among(self.project.files):
            # A compiled file has the versions of the day it was made. The ranges are in its input file.
            input_file = name.removesuffix(".txt") + ".in"
            if input_file in self.project.files:
                names.append(input_file)
            else:
                names.append(name)
        contents = self._read_files(names, self._read_from_disk)
        for manifest in self.project.workspace:
            contents.extra_indexes += manifest.indexes.values()
        return Side(f"the requirements as of {day}", contents, day)


def check_pins(*, good: Side, bad: Side) -> None:
    """Raise InputError unless it is known which versions each side had installed."""
    _check_side(bad, other=good)
    _check_side(good, other=bad)


def _check_side(side: Side, *, other: Side) -> None:
    if side.day:
        return
    pinned = side.contents.versions
    for label, requirement in side.contents.ranges.items():
        # Among pins, a range that both sides share is not part of the upgrade, so it can be resolved.
        is_shared = bool(pinned) and requirement in other.contents.ranges.values()
        if canonicalize_name(requirement.name) not in pinned and not is_shared:
            advice = "Give the output of `pip freeze` or `pip-compile`, or two days"
            raise InputError(
                f'{label}: "{requirement}" is a range, and not a pin such as {requirement.name}==1.0. {advice}'
            )
    if not pinned and not side.contents.sources:
        raise InputError(f"{side.label} pins no package")
