"""Find the project around a folder: its root, the members of its workspace, its Python and its command."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.base.errors import InputError
from harness.base.model.python import USUAL, minor_number
from harness.sources.clients import Sources

from .command import Command, read_command
from .files import Snapshot, take_snapshot, text_of, toml_of
from .groups import imported_packages
from .manifest import Manifest, read_manifest


@dataclass(frozen=True)
class Project:
    """The user's project, as it was when the call began."""

    root: Path
    folder: str
    """Where the command is run: "." or a member of the workspace."""
    files: Snapshot
    workspace: tuple[Manifest, ...]
    """The root's manifest, then those of its members."""
    manifests: tuple[Manifest, ...]
    """Those of them that are under test."""
    imported: set[str]
    """The packages that their code imports."""
    command: Command

    def python(self) -> str:
        """Return the command's Python, that of .python-version or of .venv, or else one that the project allows."""
        for given in self.command.values("--python", "-p"):
            if found := re.search(r"3\.\d+", given):
                return found[0]
        for name, before in ((".python-version", r"(?m)^(?:\w+[-@])?"), (".venv/pyvenv.cfg", r"version(?:_info)? = ")):
            with suppress(OSError):
                if found := re.search(before + r"(3\.\d+)", text_of(name, (self.root / name).read_bytes())):
                    return found[1]
        allowed = set.intersection(*(set(manifest.pythons) for manifest in self.manifests))
        if not allowed:
            raise InputError("the project allows no Python from 3.7 on; name one with --python")
        return min(sorted(allowed), key=lambda python: abs(minor_number(python) - minor_number(USUAL)))


def _members(pyproject: bytes, folders: Iterable[str]) -> list[str]:
    """Return those of the folders that a pyproject.toml lists as members of its uv workspace."""
    workspace = toml_of("pyproject.toml", pyproject).get("tool", {}).get("uv", {}).get("workspace", {})

    def is_listed(folder: str, key: str) -> bool:
        return any(Path("/", folder).match(posixpath.normpath(f"/{pattern}")) for pattern in workspace.get(key, ()))

    return [folder for folder in folders if is_listed(folder, "members") and not is_listed(folder, "exclude")]


def _root(folder: Path) -> Path:
    """Return the workspace of which a folder is a member, or else the folder."""
    for parent in folder.parents:
        with suppress(OSError):
            if (folder / "pyproject.toml").is_file() and _members(
                (parent / "pyproject.toml").read_bytes(), [folder.relative_to(parent).as_posix()]
            ):
                return parent
    return folder


def _under_test(workspace: Sequence[Manifest], folder: str, files: Snapshot, command: Command) -> tuple[Manifest, ...]:
    """Choose the members that are installed: the one in this folder, and those that its code imports."""
    own = next(manifest for manifest in workspace if (manifest.folder.rstrip("/") or ".") == folder)
    if not own.name or command.has("--all-packages"):
        return tuple(workspace)
    wanted = {*_imported_by(workspace, [own], files), *map(canonicalize_name, command.values("--package"))}
    return own, *(manifest for manifest in workspace if manifest is not own and manifest.name in wanted)


def _imported_by(workspace: Sequence[Manifest], manifests: Sequence[Manifest], files: Snapshot) -> set[str]:
    own = tuple(manifest.folder for manifest in manifests)
    others = tuple(manifest.folder for manifest in workspace if manifest.folder not in ("", *own))
    return imported_packages(files, (name for name in files if name.startswith(own) and not name.startswith(others)))


def read_project(sources: Sources, folder: Path, command: Sequence[str], scratch: Path) -> Project:
    """Read the project in a folder. Its files are copied into `scratch`."""
    root = _root(folder)
    files = take_snapshot(sources, root, scratch)
    with_pyproject = (posixpath.dirname(name) for name in files if name.endswith("/pyproject.toml"))
    members = _members(files.get("pyproject.toml", b""), with_pyproject)
    workspace = (read_manifest(files), *(read_manifest(files, f"{member}/") for member in members))
    own_folder = folder.relative_to(root).as_posix()
    if own_folder not in (".", *members):
        raise InputError(f"{own_folder} is a member of a workspace, and has no pyproject.toml that git does not ignore")
    words = read_command(command, workspace[0].scripts)
    manifests = _under_test(workspace, own_folder, files, words)
    return Project(root, own_folder, files, workspace, manifests, _imported_by(workspace, manifests, files), words)
