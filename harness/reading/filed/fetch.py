"""Get a report's text from a file, stdin or a GitHub issue."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from ...errors import InputError, SourceError
from ...model.python import AUTO
from ...recipe import probe_check
from ...recipe.document import Fault, decode
from ...sources.web import Web
from ..script import read_file

MOST_BYTES = 512 << 10
_ISSUE = re.compile(r"https?://([^/@]+)/([\w.-]+)/([\w.-]+)/(?:issues|pull)/(\d+)/?(?:[?#].*)?", re.A)
_PROMPT = re.compile(rb"(?m)^(>>> |In \[\d+\]: |\$ |```)")


@dataclass(frozen=True)
class Filed:
    name: str
    """For the recipe."""
    label: str
    """For messages."""
    text: str
    source: str | None = None
    repository: str | None = None


def is_report(given: str) -> bool:
    """Otherwise it is a script or a notebook."""
    path = Path(given)
    if given == "-" or re.match(r"https?://", given) or path.suffix.lower() in (".md", ".markdown"):
        return True
    if path.suffix.lower() in (".ipynb", ".yaml", ".yml") or not path.is_file():
        return False
    data = read_file(path)
    try:
        probe_check.parse(given, data, (AUTO,))
    except ValueError:
        return path.suffix.lower() != ".py" or bool(_PROMPT.search(data))
    return False


def _issue(url: str, web: Web) -> Filed:
    if not (found := _ISSUE.fullmatch(url)):
        raise InputError(f"{url} is not the address of a GitHub issue; save the report's text, and give that file")
    site, owner, repository, number = found.groups()
    public = site in ("github.com", "www.github.com")
    api = "https://api.github.com" if public else f"{urlsplit(url).scheme}://{site}/api/v3"
    # The token is for GitHub itself, or for the server that the user's own settings name.
    token = os.environ.get("GITHUB_TOKEN") if public or site == os.environ.get("GH_HOST") else None
    headers = {"Accept": "application/vnd.github+json", **({"Authorization": f"Bearer {token}"} if token else {})}
    response = web.request(
        f"{api}/repos/{owner}/{repository}/issues/{number}", headers=headers, allow=(401, 403, 404, 410)
    )
    if response.status_code != 200:
        raise InputError(
            f"{site} answered {response.status_code} for that issue; a private one, or a rate limit, needs GITHUB_TOKEN"
        )
    try:
        issue = response.json()
        text = f"# {issue['title']}\n\n{issue['body'] or ''}"
    except (ValueError, KeyError, TypeError):
        raise SourceError(f"{site} does not answer as GitHub does") from None
    return Filed(f"{repository}_{number}", url, text, url.partition("#")[0], repository)


def read_text(given: str, web: Web) -> Filed:
    if re.match(r"https?://", given):
        return _issue(given, web)
    label = "stdin" if given == "-" else given
    data = sys.stdin.buffer.read(MOST_BYTES + 1) if given == "-" else read_file(Path(given))
    if len(data) > MOST_BYTES:
        raise InputError(f"{label}: a report may have at most {MOST_BYTES >> 10} KiB")
    try:
        return Filed("report" if given == "-" else Path(given).stem, label, decode(data))
    except Fault as fault:
        raise InputError(f"{label}:{fault.line}: {fault}") from None
