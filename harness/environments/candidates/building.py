"""A candidate that comes as sources is built for each cell's Python."""

import io
import zipfile
from dataclasses import replace
from datetime import datetime

from harness.base.errors import InputError
from harness.base.model.cell import Cell
from harness.base.model.lock import WheelFile
from harness.environments.builds.project import Project, folder_of

from .protocol import CandidateCode, Tools

# How the pointer begins that stands for a large file.
_LFS = b"version https://git-lfs."


def build_for(tools: Tools, project: Project, cell: Cell, day: datetime | None = None) -> WheelFile:
    base = tools.locks.lock(cell).base
    like = replace(tools.locks.request(cell), base=base)
    file = tools.builds.from_checkout(project, cell.version, like, day)
    with zipfile.ZipFile(io.BytesIO(file.content)) as wheel:
        for one in (one for one in wheel.infolist() if one.file_size < 1024 and wheel.read(one).startswith(_LFS)):
            raise InputError(
                f"{project.label} keeps {one.filename} in Git LFS; give a checkout that has the file itself"
            )
    return file


def from_sources(
    label: str, files: dict[str, bytes], committed: datetime | None = None, lineage: str | None = None
) -> CandidateCode:
    def project(subject: str) -> Project:
        return Project(label, files, folder=folder_of(subject, files), lineage=lineage)

    # A project that cannot be built at all is refused before any run.
    project("").check()
    return CandidateCode(label, lambda tools, cell, _: build_for(tools, project(cell.subject), cell), committed)
