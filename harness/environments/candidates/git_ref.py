"""A candidate that is a git ref or a pull request."""

from harness.sources import checkout
from harness.sources.clients import Sources

from .building import from_sources
from .protocol import CandidateCode


def read(argument: str, sources: Sources) -> CandidateCode | None:
    address = checkout.split_git_url(argument)
    if not address:
        return None
    url, ref = address
    return from_sources(*checkout.from_git(sources, url, ref))
