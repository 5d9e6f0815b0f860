"""A candidate that is a git ref or a pull request."""

from harness.sources import checkout
from harness.sources.clients import Sources

from .building import from_sources
from .protocol import CandidateCode


def read(given: str, sources: Sources) -> CandidateCode | None:
    address = checkout.split_git_url(given)
    return from_sources(*checkout.from_git(sources, *address)) if address else None
