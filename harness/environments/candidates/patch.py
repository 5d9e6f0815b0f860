"""Apply a patch to a release. Patches are written against a repository, so paths are matched by their ends."""

import hashlib
import io
import re
import zipfile
from collections.abc import Callable
from pathlib import Path

from unidiff.errors import UnidiffParseError
from unidiff.patch import Hunk, PatchedFile, PatchSet

from harness.base.errors import InputError
from harness.base.model.cell import Cell
from harness.base.model.lock import Wheel, WheelFile
from harness.base.text import count
from harness.environments.builds.project import Project, read_sdist
from harness.recipes.document import Fault, decode
from harness.sources.clients import Sources
from harness.sources.metadata import record_hash

from .building import build_for
from .protocol import CandidateCode, Tools, labelled

_COMPILED = (".c", ".cc", ".cpp", ".cu", ".cuh", ".f", ".f90", ".h", ".hpp", ".pxd", ".pxi", ".pyx", ".rs")
_BESIDE_THE_PACKAGE = {"benchmarks", "doc", "docs", "examples", "test", "testing", "tests"}


def read_patch(label: str, data: bytes) -> PatchSet:
    try:
        patch = PatchSet(decode(data).replace("\r\n", "\n"))
    except (UnidiffParseError, Fault) as error:
        raise InputError(f"{label} is not a readable patch: {error}") from None
    if not patch:
        raise InputError(f"{label} is not a patch, a wheel or a folder: it holds no unified diff")
    return patch


def _in_wheel(path: str, files: dict[str, bytes]) -> str | None:
    """Return the file's name in the wheel, whether or not it exists yet; None if it lies outside the package."""
    parts = path.strip('"').split("/")
    tops = {name.partition("/")[0] for name in files}
    positions = [
        position
        for position, part in enumerate(parts)
        if part in tops and not _BESIDE_THE_PACKAGE & set(parts[:position])
    ]
    names = ["/".join(parts[position:]) for position in positions if ".." not in parts]
    return next((name for name in names if name in files), names[-1] if names else None)


def _locate(lines: list[str], wanted: list[str], near: int, earliest: int) -> int | None:
    bare = [line.rstrip("\r\n") for line in lines]
    positions = [
        position
        for position in range(earliest, len(lines) - len(wanted) + 1)
        if bare[position : position + len(wanted)] == wanted
    ]
    return min(positions, key=lambda position: abs(position - near), default=None)


def _apply_hunks(text: str, hunks: list[Hunk], refuse: Callable[[str], InputError]) -> str:
    lines, shift, earliest = re.findall(r"[^\n]*\n|[^\n]+", text), 0, 0
    for number, hunk in enumerate(hunks, 1):
        old = [line.value.rstrip("\n") for line in hunk.source_lines()]
        new = [line.value.rstrip("\n") for line in hunk.target_lines()]
        stated = hunk.source_start - bool(old)
        position = _locate(lines, old, stated + shift, earliest)
        if position is None:
            header = f"@@ -{hunk.source_start},{hunk.source_length} +{hunk.target_start},{hunk.target_length} @@"
            applied = new and _locate(lines, new, stated, 0) is not None
            raise refuse(f"hunk {number} ({header}) " + ("is already applied" if applied else "does not apply"))
        lines[position : position + len(old)] = [line + "\n" for line in new]
        shift, earliest = position - stated + len(new) - len(old), position + len(new)
    return "".join(lines)


def _apply_file(change: PatchedFile, files: dict[str, bytes], where: str) -> bool:
    """Say whether the change concerned the wheel."""

    def refuse(cause: str) -> InputError:
        return InputError(f"{where}: {change.path}: {cause}")

    source, target = _in_wheel(change.source_file, files), _in_wheel(change.target_file, files)
    beside = _BESIDE_THE_PACKAGE & set(change.path.split("/"))
    if not (source or target) or (beside and source not in files):
        return False
    if change.is_binary_file:
        raise refuse("a binary change cannot be applied; give a checkout or a wheel")
    if change.source_file != "/dev/null" and source not in files and any(hunk.source_length for hunk in change):
        raise refuse("the release has no such file")
    text = files.pop(source or "", b"").decode(errors="surrogateescape")
    patched = _apply_hunks(text, list(change), refuse)
    if target:
        files[target] = patched.encode(errors="surrogateescape")
    return True


def _record_line(name: str, content: bytes) -> str:
    digest = record_hash(hashlib.sha256(content).digest())
    quoted = name.replace('"', '""')
    return f'"{quoted}",sha256={digest},{len(content)}\n'


def patched_wheel(wheel: Path, patch: PatchSet, where: str) -> tuple[bytes, list[str]]:
    """Return the new wheel, and the patch's files that are no part of a wheel, such as tests."""
    with zipfile.ZipFile(wheel) as archive:
        modes = {member.filename: member.external_attr for member in archive.infolist()}
        files = {name: archive.read(name) for name in modes if not name.endswith("/")}
    skipped = [change.path for change in patch if not _apply_file(change, files, where)]
    if len(skipped) == len(patch):
        raise InputError(f"{where}: none of the patch's files ({', '.join(skipped[:3])}) is in the release's wheel")
    record = next(name for name in files if re.fullmatch(r"[^/]+\.dist-info/RECORD", name))
    files[record] = "".join(
        [*(_record_line(name, files[name]) for name in files if name != record), record + ",,\n"]
    ).encode()
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr, member.create_system = modes.get(name, 0o644 << 16), 3
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return result.getvalue(), skipped


def _is_compiled(change: PatchedFile) -> bool:
    return change.path.endswith(_COMPILED) and not _BESIDE_THE_PACKAGE & set(change.path.split("/"))


def _patched_build(tools: Tools, cell: Cell, patch: PatchSet, where: str) -> WheelFile:
    """Patch the release's sdist and build it, for a change to compiled code."""
    sources, release = tools.sources, tools.sources.index.releases(cell.subject)[cell.order]
    if not (sdist := next((file for file in release.files if not file.filename.endswith(".whl")), None)):
        raise InputError(f"{where}: it changes compiled code, and the release has no sdist; give a checkout or a wheel")
    named = Wheel(
        name=cell.subject, version=release.version, filename=sdist.filename, sha256=sources.index.hash_of(sdist)
    )
    with sources.cache.scratch() as scratch:
        files = read_sdist(sources.store.download(named, scratch))
    for change in patch:
        # Leaving such a change out would report that a fix does not work when it was never tried.
        if not _apply_file(change, files, where) and _is_compiled(change):
            raise InputError(f"{where}: {change.path}: the release's sdist has no such file")
    cython = any(change.path.endswith((".pyx", ".pxd", ".pxi", ".pxi")) for change in patch)
    if cython:
        # Otherwise the build may take the C files that were generated before the change.
        files = {name: text for name, text in files.items() if not text.startswith(b"/* Generated by Cython")}
    return build_for(tools, Project(where, files, ("cython",) if cython else ()), cell, release.published)


def read(given: str, sources: Sources) -> CandidateCode | None:
    path = Path(given).expanduser()
    if not path.is_file():
        return None
    data = path.read_bytes()
    patch = read_patch(path.name, data)

    def make(tools: Tools, cell: Cell, release: Wheel | None) -> WheelFile:
        if not release:
            raise InputError(f"{path.name}: no release of {cell.subject} can be installed for the patch to go onto")
        where = f"{path.name} on {release.name} {release.version}"
        if any(map(_is_compiled, patch)):
            return _patched_build(tools, cell, patch, where)
        with sources.cache.scratch() as scratch:
            original = sources.store.fetch(release, scratch)
            content, skipped = patched_wheel(original, patch, where)
        if skipped:
            left = f"{count(len(skipped), 'file')} outside the wheel, such as {skipped[0]}"
            sources.progress.notice(f"{path.name}: left out {left}.")
        return WheelFile(original.name, content)

    return CandidateCode(labelled(path.name, data), make)
