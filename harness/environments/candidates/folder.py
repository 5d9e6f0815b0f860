"""A candidate that is a checkout, with its uncommitted changes."""

from pathlib import Path

from harness.sources import checkout
from harness.sources.clients import Sources

from .building import from_sources
from .protocol import CandidateCode, labelled


def read(given: str, sources: Sources) -> CandidateCode | None:
    path = Path(given).expanduser().resolve()
    if not path.is_dir():
        return None
    files = checkout.from_folder(sources, path)
    return from_sources(
        labelled(path.name, *(name.encode() + files[name] for name in sorted(files))), files, lineage=str(path)
    )
