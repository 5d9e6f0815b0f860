"""Find the project around a folder: its root, the members of its workspace, its Python and its command."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.base.errors import InputError
from harness.base.model.python import DEFAULT_PYTHON, minor_number
from harness.sources.clients import Sources

from .command import Command, read_command
from .groups import imported_packages
from .manifest import Manifest, read_manifest
from .parsing import decode_text, parse_toml
from .snapshot import Snapshot, take_snapshot

# The files that name the developer's Python, the most reliable first.
_PYTHON_IN_FILE = {
    # "3.11", "3.11.9" or "cpython@3.11"
    ".python-version": re.compile(r"(?m)^(?:\w+[-@])?(3\.\d+)"),
    # "version = 3.11.9" or "version_info = 3.11.9"
    ".venv/pyvenv.cfg": re.compile(r"version(?:_info)? = (3\.\d+)"),
}


@dataclass(frozen=True, kw_only=True)
class Project:
    """The user's project, as it was when `culprit` started."""

    root: Path
    folder: str
    """Where the command is run: "." or the path of a member of the workspace."""
    files: Snapshot
    workspace: tuple[Manifest, ...]
    """The root's manifest, and then those of its members."""
    manifests: tuple[Manifest, ...]
    """The part of the workspace that is installed and tested."""
    imported: set[str]
    """The packages that its code imports."""
    command: Command

    def choose_python(self) -> str:
        """Return the Python of the command, of .python-version or of .venv, or else one that the project allows."""
        for value in self.command.flag_values("--python", "-p"):
            match = re.search(r"3\.\d+", value)
            if match:
                return match[0]
        for name, pattern in _PYTHON_IN_FILE.items():
            try:
                content = (self.root / name).read_bytes()
            except OSError:
                continue
            match = pattern.search(decode_text(name, content))
            if match:
                return match[1]
        allowed = set.intersection(*(set(manifest.pythons) for manifest in self.manifests))
        if not allowed:
            raise InputError("the project allows no Python from 3.7 on; name one with --python")
        return min(sorted(allowed), key=lambda python: abs(minor_number(python) - minor_number(DEFAULT_PYTHON)))


def _workspace_members(pyproject: bytes, folders: Iterable[str]) -> list[str]:
    """Return those of the folders that a pyproject.toml lists as members of its uv workspace."""
    uv = parse_toml("pyproject.toml", pyproject).get("tool", {}).get("uv", {})
    workspace = uv.get("workspace", {})

    def is_listed(folder: str, key: str) -> bool:
        # With the slashes in front, a pattern has to match the whole path.
        return any(Path("/", folder).match(posixpath.normpath(f"/{pattern}")) for pattern in workspace.get(key, ()))

    return [folder for folder in folders if is_listed(folder, "members") and not is_listed(folder, "exclude")]


def _find_root(folder: Path) -> Path:
    """Return the root of the workspace of which a folder is a member, or else the folder itself."""
    for parent in folder.parents:
        with suppress(OSError):
            if not (folder / "pyproject.toml").is_file():
                break
            pyproject = (parent / "pyproject.toml").read_bytes()
            if _workspace_members(pyproject, [folder.relative_to(parent).as_posix()]):
                return parent
    return folder


def _imported_by(manifests: Sequence[Manifest], *, workspace: Sequence[Manifest], files: Snapshot) -> set[str]:
    """Return the packages that some members import. The root's files do not include those of the other members."""
    folders = tuple(manifest.folder for manifest in manifests)
    other_folders = tuple(member.folder for member in workspace if member.folder and member.folder not in folders)
    paths = [path for path in files if path.startswith(folders) and not path.startswith(other_folders)]
    return imported_packages(files, paths)


def _members_to_install(
    workspace: Sequence[Manifest], folder: str, files: Snapshot, command: Command
) -> tuple[Manifest, ...]:
    """Choose the member in this folder, and those that its code imports or that the command names."""
    current = next(member for member in workspace if (member.folder.rstrip("/") or ".") == folder)
    if not current.name or command.has_flag("--all-packages"):
        return tuple(workspace)
    wanted = _imported_by([current], workspace=workspace, files=files)
    wanted |= {canonicalize_name(name) for name in command.flag_values("--package")}
    others = [member for member in workspace if member is not current and member.name in wanted]
    return (current, *others)


def read_project(sources: Sources, folder: Path, arguments: Sequence[str], scratch: Path) -> Project:
    """Read the project in a folder, and copy its files into `scratch`. `arguments` is the user's command."""
    root = _find_root(folder)
    files = take_snapshot(sources, root, scratch)
    subprojects = [posixpath.dirname(path) for path in files if path.endswith("/pyproject.toml")]
    members = _workspace_members(files.get("pyproject.toml", b""), subprojects)
    workspace = [read_manifest(files)]
    workspace += [read_manifest(files, f"{member}/") for member in members]
    current = folder.relative_to(root).as_posix()
    if current != "." and current not in members:
        raise InputError(f"{current} is a member of a workspace, and has no pyproject.toml that git does not ignore")
    command = read_command(arguments, workspace[0].scripts)
    manifests = _members_to_install(workspace, current, files, command)
    return Project(
        root=root,
        folder=current,
        files=files,
        workspace=tuple(workspace),
        manifests=manifests,
        imported=_imported_by(manifests, workspace=workspace, files=files),
        command=command,
    )
