"""Read what `--candidate` names, and make the lock in which it replaces the subject."""

import hashlib
import io
import re
import zipfile
from collections.abc import Iterable, Mapping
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
from harness.recipes.requirements import applicable_requirements, requirements_of
from harness.sources import tags
from harness.sources.clients import Sources

from . import folder, git_ref, patch, wheel
from .protocol import CandidateCode, CandidateContext, CandidateKind

# The first kind that recognises the user's argument reads it.
KINDS: tuple[CandidateKind, ...] = (wheel, patch, folder, git_ref)


@dataclass(frozen=True)
class AppliedCandidate:
    """A candidate in one cell: its wheel, and the lock in which that replaces the subject."""

    lock: Lock
    wheel: Wheel
    file: WheelFile
    missing_modules: tuple[str, ...]
    """Compiled modules that the release has and the candidate does not."""


def _compiled_modules(paths: Iterable[str]) -> set[str]:
    """Name the compiled modules among a wheel's files: "widget._fast" for "widget/_fast.abi3.so".

    Libraries that a release merely bundles are left out. So is mypyc's runtime, whose name is a hash.
    """
    modules = set()
    for path in paths:
        if not path.endswith(".so"):
            continue
        import_path = re.sub(r"^.*(site-packages|\.data/platlib)/", "", path)
        if ".libs/" in import_path or "__mypyc" in import_path:
            continue
        without_suffixes = re.sub(r"\.[^/]*$", "", import_path)
        modules.add(without_suffixes.replace("/", "."))
    return modules


def compiled_modules_of(file: WheelFile) -> set[str]:
    with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
        return _compiled_modules(archive.namelist())


def _pin_to_lock(lock: Lock, requirements: Iterable[str]) -> list[str]:
    """Return a pin for each dependency in the lock, and the requirements without their bounds on those packages."""
    versions = {name: Version(version).public for name, version in lock.versions.items() if name != lock.subject}
    lines = [f"{name}=={version}" for name, version in versions.items()]
    for requirement in map(Requirement, requirements):
        if canonicalize_name(requirement.name) in versions:
            requirement.specifier = SpecifierSet()
        lines.append(str(requirement))
    return lines


def _is_met(requirement: Requirement, versions: Mapping[str, str]) -> bool:
    """Say whether these versions surely meet a requirement. They do not tell whether an extra is installed."""
    version = versions.get(canonicalize_name(requirement.name))
    if version is None or requirement.extras:
        return False
    return requirement.specifier.contains(version, prereleases=True)


def _subject_wheel(lock: Lock, subject: str) -> Wheel | None:
    for locked in lock.wheels:
        if locked.name == subject:
            return locked
    return None


class Candidate:
    """Unreleased code that may fix the bug: a patch, a wheel, a checkout, a git ref or a pull request.

    Example:
        candidate = Candidate.read("fix.patch", sources)
    """

    def __init__(
        self,
        code: CandidateCode,
        expected_modules: set[str] | None = None,
        same_dependencies_as: "Candidate | None" = None,
    ) -> None:
        """Make a candidate of unreleased code.

        The set names the compiled modules that it must have; by default, those of the release. If another candidate
        is given, this one gets the same dependencies, whichever versions it asks for itself.
        """
        self.label = code.label
        self.committed = code.committed
        self._make_wheel = code.make
        self._expected_modules = expected_modules
        self._same_dependencies_as = same_dependencies_as
        self._wheels: Once[WheelFile] = Once()

    @classmethod
    def read(cls, path_or_url: str | Path, sources: Sources) -> Self:
        """Read a path or a URL. Raises InputError if it is no kind of candidate."""
        for kind in KINDS:
            code = kind.read(str(path_or_url), sources)
            if code:
                return cls(code)
        raise InputError(
            f"{path_or_url}: no such patch, wheel or folder, and not the URL of a git repository or pull request"
        )

    def apply_to(self, tools: CandidateContext, cell: Cell, trial: Trial) -> AppliedCandidate:
        """Put the candidate into a cell's lock. Only the subject changes, and what the candidate newly requires."""
        cell_lock = tools.locks.lock(cell, trial)
        release = _subject_wheel(cell_lock, cell.subject)
        if release and release.build:
            # The wheel store must have the release's wheel, to patch it or to list its compiled modules.
            tools.builds.wheel_file(release, cell_lock.base)
        release_key = release.key if release else None
        file = self._wheels.get((release_key, cell.python), lambda: self._make_wheel(tools, cell, release))
        subject = self._as_locked_wheel(file, cell)
        lock = self._lock_for_requirements(tools, cell, trial, cell_lock, file)
        dependencies = [locked for locked in lock.wheels if locked.name != subject.name]
        lock = replace(
            lock,
            inputs=digest(cell_lock.inputs, subject.sha256)[:12],
            subject=subject.name,
            wheels=tuple(sorted([subject, *dependencies], key=lambda locked: locked.name)),
        )
        missing_modules = self._required_modules(tools, release) - compiled_modules_of(file)
        return AppliedCandidate(lock, subject, file, tuple(sorted(missing_modules)))

    def _as_locked_wheel(self, file: WheelFile, cell: Cell) -> Wheel:
        """Check that a file is a wheel of the cell's subject and fits its Python, and describe it for a lock."""
        wrong_wheel = f"{self.label} gives {file.filename}, which is not a wheel of the subject, {cell.subject}"
        try:
            name, version, _, _ = parse_wheel_filename(file.filename)
        except InvalidWheelFilename:
            raise InputError(wrong_wheel) from None
        if name != cell.subject or not re.fullmatch(r"\w[\w.+!-]*", file.filename):
            raise InputError(wrong_wheel)
        if tags.wheel_priority(file.filename, cell.python, cell.arch) is None:
            raise Untestable("no-wheel", f"{file.filename} does not fit Python {cell.python} on {cell.arch}")
        return Wheel(
            name=name,
            version=str(version),
            filename=file.filename,
            sha256=hashlib.sha256(file.content).hexdigest(),
            size=len(file.content),
            source="candidate",
        )

    def _required_modules(self, tools: CandidateContext, release: Wheel | None) -> set[str]:
        if self._expected_modules is not None:
            return self._expected_modules
        if not release:
            return set()
        return _compiled_modules(file.name for file in tools.sources.store.unpacked(release).files())

    def _lock_for_requirements(
        self, tools: CandidateContext, cell: Cell, trial: Trial, cell_lock: Lock, file: WheelFile
    ) -> Lock:
        """Return the cell's lock if it meets the candidate's requirements, or else one that differs least from it."""
        request = tools.locks.request(cell, trial)
        extras = Requirement(request.requirements[0]).extras
        declared = requirements_of(metadata_of(self.label, file.content))
        requirements = applicable_requirements(self.label, declared, cell_lock.base.python, cell.arch, extras)
        if self._same_dependencies_as:
            other_lock = self._same_dependencies_as.apply_to(tools, cell, trial).lock
            requirements = _pin_to_lock(other_lock, requirements)
        versions = cell_lock.versions
        if all(_is_met(Requirement(line), versions) for line in requirements):
            return cell_lock
        without_subject = (*request.requirements[1:], *requirements)
        return tools.locks.resolve(replace(request, requirements=without_subject, as_of="latest", held=versions))
