"""Prepare the error output of uv and cargo for a message."""

import re

from harness.sources.web import host


def with_hosts_for_urls(output: str) -> str:
    """Replace each URL by its host, since the rest of a URL may hold a password or a token."""
    return re.sub(r"https?://[^\s`)]+", lambda url: host(url[0]), output)
