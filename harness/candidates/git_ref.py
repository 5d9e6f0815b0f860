"""A candidate that is a git ref or a pull request."""

from ..sources import checkout
from ..sources.wiring import Sources
from .building import from_sources
from .protocol import Change


def read(given: str, sources: Sources) -> Change | None:
    address = checkout.split_git_url(given)
    return from_sources(*checkout.from_git(sources, *address)) if address else None
