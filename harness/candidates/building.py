"""A candidate that comes as sources is built for each cell's Python."""

import io
import zipfile
from dataclasses import replace
from datetime import datetime

from ..builds.project import Project, folder_of
from ..errors import InputError
from ..model.cell import Cell
from ..model.lock import WheelFile
from .protocol import Change, Workshop

# How the pointer begins that stands for a large file.
_LFS = b"version https://git-lfs."


def build_for(workshop: Workshop, project: Project, cell: Cell, day: datetime | None = None) -> WheelFile:
    base = workshop.locks.lock(cell).base
    like = replace(workshop.locks.request(cell), base=base)
    file = workshop.builds.from_checkout(project, cell.version, like, day)
    with zipfile.ZipFile(io.BytesIO(file.content)) as wheel:
        for one in (one for one in wheel.infolist() if one.file_size < 1024 and wheel.read(one).startswith(_LFS)):
            raise InputError(
                f"{project.label} keeps {one.filename} in Git LFS; give a checkout that has the file itself"
            )
    return file


def from_sources(
    label: str, files: dict[str, bytes], committed: datetime | None = None, lineage: str | None = None
) -> Change:
    def project(subject: str) -> Project:
        return Project(label, files, folder=folder_of(subject, files), lineage=lineage)

    # A project that cannot be built at all is refused before any run.
    project("").check()
    return Change(label, lambda workshop, cell, _: build_for(workshop, project(cell.subject), cell), committed)
