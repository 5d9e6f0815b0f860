"""What `--candidate` names, and the lock in which it replaces the subject."""

import hashlib
import io
import re
import zipfile
from collections.abc import Callable
from dataclasses import replace
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import Self

from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from .. import plan
from ..cell import Cell
from ..errors import InputError, Untestable
from ..packages import tags
from ..packages.lock import Lock, Wheel
from ..sources import Sources
from ..study import Study
from ..text import count
from ..threads import Once
from ..values import digest
from . import building, checkout

# Given the study, the cell and the release's own wheel: a file name and a content.
Maker = Callable[[Study, Cell, Wheel], tuple[str, bytes]]


def _short(*contents: bytes) -> str:
    return digest([hashlib.sha256(content).hexdigest() for content in contents])[:8]


def _requirements(label: str, wheel: bytes) -> list[str]:
    try:
        with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
            name = next(name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
            return [
                " ".join(line.split())
                for line in BytesHeaderParser().parsebytes(archive.read(name)).get_all("Requires-Dist", [])
            ]
    except (zipfile.BadZipFile, StopIteration):
        raise InputError(f"{label} is not a wheel: it is no zip file with a METADATA") from None


def _patching(name: str, data: bytes) -> Maker:
    from .patch import patched_wheel, read_patch

    patch = read_patch(name, data)

    def make(study: Study, cell: Cell, release: Wheel) -> tuple[str, bytes]:
        sources = study.session.sources
        with sources.cache.scratch() as scratch:
            where = f"{name} on {release.name} {release.version}"
            content, skipped = patched_wheel(sources.store.fetch(release, scratch), patch, where)
        if skipped:
            left = f"{count(len(skipped), 'file')} outside the wheel, such as {skipped[0]}"
            sources.progress.notice(f"{name}: left out {left}.")
        return release.filename, content

    return make


class Candidate:
    def __init__(self, label: str, make: Maker) -> None:
        self.label, self._make = label, make
        self._wheels: Once[tuple[str, bytes]] = Once()

    @classmethod
    def read(cls, given: str, sources: Sources) -> Self:
        """Its label names the content, and holds no path of the host."""
        path = Path(given).expanduser().resolve()
        if path.is_file():
            data = path.read_bytes()
            label = f"{path.name} ({_short(data)})"
            if path.suffix != ".whl":
                return cls(label, _patching(path.name, data))
            _requirements(path.name, data)
            return cls(label, lambda *_: (path.name, data))
        if path.is_dir():
            files = checkout.from_folder(sources, path)
            label = f"{path.name} ({_short(*(name.encode() + files[name] for name in sorted(files)))})"
        elif git := checkout.split_git_url(given):
            label, files = checkout.from_git(sources, *git)
        else:
            raise InputError(f"{given}: no such patch, wheel or folder, and not a git URL or a pull request's")
        return cls(label, lambda study, cell, _: building.build_wheel(study, label, files, cell))

    def applied(self, study: Study, cell: Cell, what: plan.Trial) -> tuple[Lock, bytes]:
        """The cell's lock with only the subject and what it newly requires changed, and the candidate's wheel."""
        parent = study.lock(cell, what)
        release = next(wheel for wheel in parent.wheels if wheel.name == cell.subject)
        filename, content = self._wheels.get((release.sha256, cell.python), lambda: self._make(study, cell, release))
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
        lock = self._with_requirements(study, cell, what, parent, content)
        wheels = sorted([ours, *(wheel for wheel in lock.wheels if wheel.name != name)], key=lambda wheel: wheel.name)
        return replace(lock, inputs=digest(parent.inputs, sha256)[:12], subject=name, wheels=tuple(wheels)), content

    def _with_requirements(self, study: Study, cell: Cell, what: plan.Trial, parent: Lock, wheel: bytes) -> Lock:
        request = plan.request(study.recipe, cell, what, study.session.sources.index.releases)
        extras = Requirement(request.requirements[0]).extras
        lines = building.applicable(self.label, _requirements(self.label, wheel), parent.base.python, cell.arch, extras)
        locked = parent.versions

        def met(need: Requirement) -> bool:
            version = locked.get(canonicalize_name(need.name))
            return version is not None and not need.extras and need.specifier.contains(version, prereleases=True)

        if all(map(met, map(Requirement, lines))):
            return parent
        requirements = (*request.requirements[1:], *lines)
        return study.locker.lock(replace(request, requirements=requirements, as_of="latest", held=locked))
