"""A candidate that is already a wheel."""

from pathlib import Path

from harness.base.model.lock import WheelFile
from harness.environments.builds.project import metadata_of
from harness.sources.clients import Sources

from .protocol import CandidateCode, label_with_hash


def read(argument: str, sources: Sources) -> CandidateCode | None:
    path = Path(argument).expanduser()
    if path.suffix != ".whl" or not path.is_file():
        return None
    file = WheelFile(path.name, path.read_bytes())
    # This refuses a file that is no wheel, before any run.
    metadata_of(file.filename, file.content)
    return CandidateCode(label_with_hash(file.filename, [file.content]), lambda *_: file)
