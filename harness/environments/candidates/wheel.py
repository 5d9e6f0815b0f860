"""A candidate that is a wheel already."""

from pathlib import Path

from harness.base.model.lock import WheelFile
from harness.environments.builds.project import metadata_of
from harness.sources.clients import Sources

from .protocol import CandidateCode, labelled


def read(given: str, sources: Sources) -> CandidateCode | None:
    path = Path(given).expanduser()
    if path.suffix != ".whl" or not path.is_file():
        return None
    content = path.read_bytes()
    metadata_of(path.name, content)
    return CandidateCode(labelled(path.name, content), lambda *_: WheelFile(path.name, content))
