"""A candidate that is a wheel already."""

from pathlib import Path

from ..builds.project import metadata_of
from ..model.lock import WheelFile
from ..sources.wiring import Sources
from .protocol import Change, labelled


def read(given: str, sources: Sources) -> Change | None:
    path = Path(given).expanduser()
    if path.suffix != ".whl" or not path.is_file():
        return None
    content = path.read_bytes()
    metadata_of(path.name, content)
    return Change(labelled(path.name, content), lambda *_: WheelFile(path.name, content))
