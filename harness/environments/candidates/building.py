"""Build a candidate that comes as sources, for each cell's Python."""

import io
import zipfile
from dataclasses import replace
from datetime import datetime

from harness.base.errors import InputError
from harness.base.model.cell import Cell
from harness.base.model.lock import Wheel, WheelFile
from harness.environments.builds.project import SourceTree, find_project_folder

from .protocol import CandidateCode, CandidateContext

# In place of a large file, Git LFS commits a small pointer that starts like this.
_LFS_POINTER_START = b"version https://git-lfs."
_LFS_POINTER_BYTES = 1024


def _refuse_lfs_pointers(label: str, wheel: WheelFile) -> None:
    with zipfile.ZipFile(io.BytesIO(wheel.content)) as archive:
        for member in archive.infolist():
            if member.file_size < _LFS_POINTER_BYTES and archive.read(member).startswith(_LFS_POINTER_START):
                raise InputError(
                    f"{label} keeps {member.filename} in Git LFS; give a checkout that has the file itself"
                )


def build_for_cell(
    tools: CandidateContext, project: SourceTree, cell: Cell, published: datetime | None = None
) -> WheelFile:
    """Build a project's wheel on a cell's base, with the build requirements of that date or else the latest."""
    base = tools.locks.lock(cell).base
    request = replace(tools.locks.request(cell), base=base)
    wheel = tools.builds.build_checkout(project, cell.version, request, published)
    _refuse_lfs_pointers(project.label, wheel)
    return wheel


def from_sources(
    label: str, files: dict[str, bytes], committed: datetime | None = None, lineage: str | None = None
) -> CandidateCode:
    """Return a repository's files as a candidate. Which folder is built depends on the cell's subject."""

    def project_for(subject: str) -> SourceTree:
        return SourceTree(label, files, folder=find_project_folder(subject, files), repository_key=lineage)

    def make_wheel(tools: CandidateContext, cell: Cell, release: Wheel | None) -> WheelFile:
        return build_for_cell(tools, project_for(cell.subject), cell)

    # A project that cannot be built at all is refused before any run.
    project_for("").check()
    return CandidateCode(label, make_wheel, committed)
