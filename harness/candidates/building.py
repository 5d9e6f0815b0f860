"""A candidate that comes as sources is built for each cell's Python."""

from dataclasses import replace
from datetime import datetime

from ..builds.project import Project, folder_of
from ..model.cell import Cell
from ..model.lock import WheelFile
from .protocol import Change, Workshop


def build_for(workshop: Workshop, project: Project, cell: Cell, day: datetime | None = None) -> WheelFile:
    base = workshop.locks.lock(cell).base
    like = replace(workshop.locks.request(cell), base=base)
    return workshop.builds.from_checkout(project, cell.version, like, day)


def from_sources(
    label: str, files: dict[str, bytes], committed: datetime | None = None, lineage: str | None = None
) -> Change:
    def project(subject: str) -> Project:
        return Project(label, files, folder=folder_of(subject, files), lineage=lineage)

    # A project that cannot be built at all is refused before any run.
    project("").check()
    return Change(label, lambda workshop, cell, _: build_for(workshop, project(cell.subject), cell), committed)
