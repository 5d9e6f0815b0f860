"""What `--candidate` names, and the lock in which it replaces the subject."""

import hashlib
import io
import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version

from harness.base.errors import InputError, Untestable
from harness.base.host.threads import Once
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock, Wheel, WheelFile
from harness.base.model.trial import Trial
from harness.base.model.values import digest
from harness.environments.builds.project import metadata_of
from harness.recipes.requirements import applicable, required_by
from harness.sources import tags
from harness.sources.clients import Sources

from . import folder, git_ref, patch, wheel
from .protocol import CandidateCode, CandidateKind, Tools

# The first kind that recognises what the user gave reads it.
KINDS: tuple[CandidateKind, ...] = (wheel, patch, folder, git_ref)


@dataclass(frozen=True)
class Applied:
    lock: Lock
    wheel: Wheel
    file: WheelFile
    lacking: tuple[str, ...]
    """Compiled modules that the release has and the candidate does not."""


def _compiled_modules(paths: Iterable[str]) -> set[str]:
    """Name the compiled modules among a wheel's files.

    Libraries that a release merely bundles are left out, as is mypyc's, whose name is a hash.
    """
    names = (re.sub(r"^.*(site-packages|\.data/platlib)/", "", path) for path in paths if path.endswith(".so"))
    own = (name for name in names if not re.search(r"\.libs/|__mypyc", name))
    return {re.sub(r"\.[^/]*$", "", name).replace("/", ".") for name in own}


def compiled_modules_of(file: WheelFile) -> set[str]:
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        return _compiled_modules(archive.namelist())


def _held_at(lock: Lock, lines: Iterable[str]) -> list[str]:
    """Return the lock's dependencies as pins, and the lines without their bounds on those."""
    held = {name: Version(version).public for name, version in lock.versions.items() if name != lock.subject}
    needs = list(map(Requirement, lines))
    for need in (need for need in needs if canonicalize_name(need.name) in held):
        need.specifier = SpecifierSet()
    return [*(f"{name}=={version}" for name, version in held.items()), *map(str, needs)]


class Candidate:
    def __init__(
        self, change: CandidateCode, expected: set[str] | None = None, like: "Candidate | None" = None
    ) -> None:
        """Make a candidate of unreleased code.

        `expected` are the compiled modules that it must have; by default, those of the release.
        With `like`, it gets that candidate's packages, whichever versions of them it asks for itself.
        """
        self._expected, self._like = expected, like
        self.label, self._make, self.committed = change.label, change.make, change.committed
        self._wheels: Once[WheelFile] = Once()

    @classmethod
    def read(cls, given: str | Path, sources: Sources) -> Self:
        for kind in KINDS:
            if change := kind.read(str(given), sources):
                return cls(change)
        raise InputError(f"{given}: no such patch, wheel or folder, and not a git URL or a pull request's")

    def applied(self, tools: Tools, cell: Cell, what: Trial) -> Applied:
        """Return the cell's lock with only the subject and what it newly requires changed."""
        parent = tools.locks.lock(cell, what)
        release = next((one for one in parent.wheels if one.name == cell.subject), None)
        if release and release.build:
            tools.builds.file_of(release, parent.base)
        file = self._wheels.get((release and release.key, cell.python), lambda: self._make(tools, cell, release))
        try:
            name, version, _, _ = parse_wheel_filename(file.filename)
        except InvalidWheelFilename:
            name = None
        if name != cell.subject or not re.fullmatch(r"\w[\w.+!-]*", file.filename):
            raise InputError(f"{self.label} gives {file.filename}, which is not a wheel of the subject, {cell.subject}")
        if tags.fit(file.filename, cell.python, cell.arch) is None:
            raise Untestable("no-wheel", f"{file.filename} does not fit Python {cell.python} on {cell.arch}")
        sha256 = hashlib.sha256(file.content).hexdigest()
        ours = Wheel(
            name=name,
            version=str(version),
            filename=file.filename,
            sha256=sha256,
            size=len(file.content),
            source="candidate",
        )
        lock = self._with_requirements(tools, cell, what, parent, file.content)
        wheels = sorted([ours, *(one for one in lock.wheels if one.name != name)], key=lambda one: one.name)
        lock = replace(lock, inputs=digest(parent.inputs, sha256)[:12], subject=name, wheels=tuple(wheels))
        expected = self._expected
        if expected is None and release:
            expected = _compiled_modules(one.name for one in tools.sources.store.unpacked(release).files())
        return Applied(lock, ours, file, tuple(sorted((expected or set()) - compiled_modules_of(file))))

    def _with_requirements(self, tools: Tools, cell: Cell, what: Trial, parent: Lock, content: bytes) -> Lock:
        request = tools.locks.request(cell, what)
        extras = Requirement(request.requirements[0]).extras
        lines = applicable(
            self.label, required_by(metadata_of(self.label, content)), parent.base.python, cell.arch, extras
        )
        locked = parent.versions
        if self._like:
            lines = _held_at(self._like.applied(tools, cell, what).lock, lines)

        def met(need: Requirement) -> bool:
            version = locked.get(canonicalize_name(need.name))
            return version is not None and not need.extras and need.specifier.contains(version, prereleases=True)

        if all(map(met, map(Requirement, lines))):
            return parent
        requirements = (*request.requirements[1:], *lines)
        return tools.locks.resolve(replace(request, requirements=requirements, as_of="latest", held=locked))
