"""Find the project around a folder: its root, the members of its workspace, its Python and its command."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness.base.errors import InputError
from harness.base.model.python import USUAL, minor_number
from harness.sources.wiring import Sources

from .command import Command, read_command
from .files import Snapshot, take_snapshot, text_of, toml_of
from .manifest import Manifest, read_manifest


@dataclass(frozen=True)
class Project:
    """The user's project, as it was when the call began."""

    root: Path
    folder: str
    """Where the command is run: "." or a member of the workspace."""
    files: Snapshot
    manifests: tuple[Manifest, ...]
    """The root's first, then those of the workspace's members."""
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
            if _members((parent / "pyproject.toml").read_bytes(), [folder.relative_to(parent).as_posix()]):
                return parent
    return folder


def read_project(sources: Sources, folder: Path, command: Sequence[str], scratch: Path) -> Project:
    """Read the project in a folder. Its files are copied into `scratch`."""
    root = _root(folder)
    files = take_snapshot(sources, root, scratch)
    with_pyproject = (posixpath.dirname(name) for name in files if name.endswith("/pyproject.toml"))
    members = _members(files.get("pyproject.toml", b""), with_pyproject)
    manifests = (read_manifest(files), *(read_manifest(files, f"{member}/") for member in members))
    own_folder = folder.relative_to(root).as_posix()
    return Project(root, own_folder, files, manifests, read_command(command, manifests[0].scripts))
