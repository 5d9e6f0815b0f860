"""What `--candidate` names, and the lock in which it replaces the subject."""

import hashlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Self

from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from ..errors import InputError, Untestable
from ..host.threads import Once
from ..model.cell import Cell
from ..model.lock import Lock, Wheel
from ..model.trial import Trial
from ..model.values import digest
from ..recipe.requirements import applicable
from ..sources import tags
from ..sources.wiring import Sources
from . import folder, git_ref, patch, wheel
from .protocol import CandidateKind, Change, WheelFile, Workshop

# The first kind that recognises what the user gave reads it.
KINDS: tuple[CandidateKind, ...] = (wheel, patch, folder, git_ref)


class Candidate:
    def __init__(self, change: Change) -> None:
        self.label, self._make = change.label, change.make
        self._wheels: Once[WheelFile] = Once()

    @classmethod
    def read(cls, given: str | Path, sources: Sources) -> Self:
        for kind in KINDS:
            if change := kind.read(str(given), sources):
                return cls(change)
        raise InputError(f"{given}: no such patch, wheel or folder, and not a git URL or a pull request's")

    def applied(self, workshop: Workshop, cell: Cell, what: Trial) -> tuple[Lock, bytes]:
        """The cell's lock with only the subject and what it newly requires changed, and the candidate's wheel."""
        parent = workshop.locks.lock(cell, what)
        release = next(one for one in parent.wheels if one.name == cell.subject)
        filename, content = self._wheels.get((release.sha256, cell.python), lambda: self._make(workshop, cell, release))
        try:
            name, version, _, _ = parse_wheel_filename(filename)
        except InvalidWheelFilename:
            name = None
        if name != cell.subject or not re.fullmatch(r"\w[\w.+!-]*", filename):
            raise InputError(f"{self.label} gives {filename}, which is not a wheel of the subject, {cell.subject}")
        if tags.fit(filename, cell.python, cell.arch) is None:
            raise Untestable("no-wheel", f"{filename} does not fit Python {cell.python} on {cell.arch}")
        sha256 = hashlib.sha256(content).hexdigest()
        ours = Wheel(
            name=name, version=str(version), filename=filename, sha256=sha256, size=len(content), source="candidate"
        )
        lock = self._with_requirements(workshop, cell, what, parent, content)
        wheels = sorted([ours, *(one for one in lock.wheels if one.name != name)], key=lambda one: one.name)
        return replace(lock, inputs=digest(parent.inputs, sha256)[:12], subject=name, wheels=tuple(wheels)), content

    def _with_requirements(self, workshop: Workshop, cell: Cell, what: Trial, parent: Lock, content: bytes) -> Lock:
        request = workshop.locks.request(cell, what)
        extras = Requirement(request.requirements[0]).extras
        lines = applicable(
            self.label, wheel.requirements_of(self.label, content), parent.base.python, cell.arch, extras
        )
        locked = parent.versions

        def met(need: Requirement) -> bool:
            version = locked.get(canonicalize_name(need.name))
            return version is not None and not need.extras and need.specifier.contains(version, prereleases=True)

        if all(map(met, map(Requirement, lines))):
            return parent
        requirements = (*request.requirements[1:], *lines)
        return workshop.locks.locker.lock(replace(request, requirements=requirements, as_of="latest", held=locked))
