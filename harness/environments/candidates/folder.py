"""A candidate that is a checkout, with its uncommitted changes."""

from pathlib import Path

from harness.sources import checkout
from harness.sources.clients import Sources

from .building import from_sources
from .protocol import CandidateCode, label_with_hash


def read(argument: str, sources: Sources) -> CandidateCode | None:
    path = Path(argument).expanduser().resolve()
    if not path.is_dir():
        return None
    files = checkout.from_folder(sources, path)
    contents = (name.encode() + files[name] for name in sorted(files))
    return from_sources(label_with_hash(path.name, contents), files, lineage=str(path))
