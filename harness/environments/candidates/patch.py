"""A candidate that is a patch, which is applied to each release.

A patch is written against a repository, whose layout differs from a wheel's. So paths are matched by their ends.
`label` always names the patch and the release for messages, as in "fix.patch on widget 1.0".
"""

import hashlib
import io
import re
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from unidiff.errors import UnidiffParseError
from unidiff.patch import Hunk, PatchedFile, PatchSet

from harness.base.errors import InputError
from harness.base.model.cell import Cell
from harness.base.model.lock import Wheel, WheelFile
from harness.base.model.release import Release
from harness.base.text import count
from harness.environments.builds.project import SourceTree, read_sdist
from harness.recipes.document import ParseError, decode_bytes
from harness.sources.clients import Sources
from harness.sources.metadata import record_hash

from .building import build_for_cell
from .protocol import CandidateCode, CandidateContext, label_with_hash

_CYTHON_SUFFIXES = (".pxd", ".pxi", ".pyx")
_COMPILED_SUFFIXES = (".c", ".cc", ".cpp", ".cu", ".cuh", ".f", ".f90", ".h", ".hpp", ".rs", *_CYTHON_SUFFIXES)
_NON_PACKAGE_FOLDERS = {"benchmarks", "doc", "docs", "examples", "test", "testing", "tests"}
# A zip file keeps the mode in the upper half of a member's attributes, if the member was made on Unix.
_NEW_FILE_ATTRIBUTES = 0o644 << 16
_MADE_ON_UNIX = 3


def read_patch(name: str, data: bytes) -> PatchSet:
    try:
        patch = PatchSet(decode_bytes(data).replace("\r\n", "\n"))
    except (UnidiffParseError, ParseError) as error:
        raise InputError(f"{name} is not a readable patch: {error}") from None
    if not patch:
        raise InputError(f"{name} is not a patch, a wheel or a folder: it holds no unified diff")
    return patch


def _has_non_package_folder(parts: Iterable[str]) -> bool:
    return not _NON_PACKAGE_FOLDERS.isdisjoint(parts)


def _changes_compiled_code(change: PatchedFile) -> bool:
    return change.path.endswith(_COMPILED_SUFFIXES) and not _has_non_package_folder(change.path.split("/"))


def _name_in_release(path: str, files: Mapping[str, bytes]) -> str | None:
    """Return a path's name among a release's files, whether or not it exists yet; None if it is outside them.

    For example, "a/src/widget/core.py" is "widget/core.py" in a wheel.
    """
    parts = path.strip('"').split("/")
    if ".." in parts:
        return None
    top_level = {name.partition("/")[0] for name in files}
    names = []
    for position, part in enumerate(parts):
        if part in top_level and not _has_non_package_folder(parts[:position]):
            names.append("/".join(parts[position:]))
    for name in names:
        if name in files:
            return name
    return names[-1] if names else None


def _find_lines(lines: list[str], wanted: list[str], *, near: int, earliest: int) -> int | None:
    """Return the position of the wanted lines that is nearest to `near`, and not before `earliest`."""
    stripped = [line.rstrip("\r\n") for line in lines]
    starts = range(earliest, len(lines) - len(wanted) + 1)
    matches = [start for start in starts if stripped[start : start + len(wanted)] == wanted]
    return min(matches, key=lambda start: abs(start - near), default=None)


def _apply_hunks(text: str, hunks: Iterable[Hunk], file_label: str) -> str:
    # str.splitlines would also split at form feeds and other characters that a diff does not count.
    lines = re.findall(r"[^\n]*\n|[^\n]+", text)
    offset = 0
    earliest = 0
    for number, hunk in enumerate(hunks, start=1):
        old = [line.value.rstrip("\n") for line in hunk.source_lines()]
        new = [line.value.rstrip("\n") for line in hunk.target_lines()]
        # Lines count from 1. A hunk without old lines names the line after which it inserts.
        stated_position = hunk.source_start - 1 if old else hunk.source_start
        position = _find_lines(lines, old, near=stated_position + offset, earliest=earliest)
        if position is None:
            header = f"@@ -{hunk.source_start},{hunk.source_length} +{hunk.target_start},{hunk.target_length} @@"
            is_applied = bool(new) and _find_lines(lines, new, near=stated_position, earliest=0) is not None
            problem = "is already applied" if is_applied else "does not apply"
            raise InputError(f"{file_label}: hunk {number} ({header}) {problem}")
        lines[position : position + len(old)] = [line + "\n" for line in new]
        offset = position - stated_position + len(new) - len(old)
        earliest = position + len(new)
    return "".join(lines)


def _apply_change(change: PatchedFile, files: dict[str, bytes], label: str) -> bool:
    """Apply one file's change to `files`. Returns False, and changes nothing, if the file is no part of the release."""
    file_label = f"{label}: {change.path}"
    source = _name_in_release(change.source_file, files)
    target = _name_in_release(change.target_file, files)
    if not source and not target:
        return False
    if source not in files and _has_non_package_folder(change.path.split("/")):
        return False
    if change.is_binary_file:
        raise InputError(f"{file_label}: a binary change cannot be applied; give a checkout or a wheel")
    needs_old_file = change.source_file != "/dev/null" and any(hunk.source_length for hunk in change)
    if needs_old_file and source not in files:
        raise InputError(f"{file_label}: the release has no such file")
    text = files.pop(source or "", b"").decode(errors="surrogateescape")
    patched = _apply_hunks(text, change, file_label)
    if target:
        files[target] = patched.encode(errors="surrogateescape")
    return True


def _update_record(files: dict[str, bytes]) -> None:
    """Write a wheel's RECORD again, with the hash and size of each file."""
    record = next(name for name in files if re.fullmatch(r"[^/]+\.dist-info/RECORD", name))
    lines = []
    for name, content in files.items():
        if name != record:
            quoted_name = name.replace('"', '""')
            sha256 = record_hash(hashlib.sha256(content).digest())
            lines.append(f'"{quoted_name}",sha256={sha256},{len(content)}\n')
    lines.append(f"{record},,\n")
    files[record] = "".join(lines).encode()


def _zip(files: Mapping[str, bytes], attributes: Mapping[str, int]) -> bytes:
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = attributes.get(name, _NEW_FILE_ATTRIBUTES)
            member.create_system = _MADE_ON_UNIX
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return result.getvalue()


def patched_wheel(wheel: Path, patch: PatchSet, label: str) -> tuple[bytes, list[str]]:
    """Return the new wheel, and the patch's files that are no part of a wheel, such as tests."""
    with zipfile.ZipFile(wheel) as archive:
        attributes = {member.filename: member.external_attr for member in archive.infolist()}
        files = {name: archive.read(name) for name in attributes if not name.endswith("/")}
    skipped = []
    for change in patch:
        if not _apply_change(change, files, label):
            skipped.append(change.path)
    if len(skipped) == len(patch):
        raise InputError(f"{label}: none of the patch's files ({', '.join(skipped[:3])}) is in the release's wheel")
    _update_record(files)
    return _zip(files, attributes), skipped


def _download_sdist(sources: Sources, subject: str, release: Release, label: str) -> dict[str, bytes]:
    sdists = [file for file in release.files if not file.filename.endswith(".whl")]
    if not sdists:
        raise InputError(f"{label}: it changes compiled code, and the release has no sdist; give a checkout or a wheel")
    sha256 = sources.index.hash_of(sdists[0])
    sdist = Wheel(name=subject, version=release.version, filename=sdists[0].filename, sha256=sha256)
    with sources.cache.scratch() as scratch:
        return read_sdist(sources.store.download(sdist, scratch))


def _build_patched_sdist(tools: CandidateContext, cell: Cell, patch: PatchSet, label: str) -> WheelFile:
    """Patch the release's sdist and build it, for a change to compiled code."""
    release = tools.sources.index.releases(cell.subject)[cell.order]
    files = _download_sdist(tools.sources, cell.subject, release, label)
    for change in patch:
        was_applied = _apply_change(change, files, label)
        # Leaving such a change out would report that a fix does not work when it was never tried.
        if not was_applied and _changes_compiled_code(change):
            raise InputError(f"{label}: {change.path}: the release's sdist has no such file")
    extra_requirements: tuple[str, ...] = ()
    if any(change.path.endswith(_CYTHON_SUFFIXES) for change in patch):
        extra_requirements = ("cython",)
        # Otherwise the build may take the C files that were generated before the change.
        files = {name: content for name, content in files.items() if not content.startswith(b"/* Generated by Cython")}
    return build_for_cell(tools, SourceTree(label, files, extra_requirements), cell, release.published)


def read(argument: str, sources: Sources) -> CandidateCode | None:
    path = Path(argument).expanduser()
    if not path.is_file():
        return None
    data = path.read_bytes()
    patch = read_patch(path.name, data)

    def make_wheel(tools: CandidateContext, cell: Cell, release: Wheel | None) -> WheelFile:
        if not release:
            raise InputError(f"{path.name}: there is no installable release of {cell.subject} to apply the patch to")
        label = f"{path.name} on {release.name} {release.version}"
        if any(_changes_compiled_code(change) for change in patch):
            return _build_patched_sdist(tools, cell, patch, label)
        with sources.cache.scratch() as scratch:
            original = sources.store.fetch(release, scratch)
            content, skipped = patched_wheel(original, patch, label)
        if skipped:
            skipped_files = count(len(skipped), "file")
            sources.progress.notice(f"{path.name}: left out {skipped_files} outside the wheel, such as {skipped[0]}.")
        return WheelFile(original.name, content)

    return CandidateCode(label_with_hash(path.name, [data]), make_wheel)
