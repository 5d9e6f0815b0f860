"""A wheel's metadata: which file holds it, how it writes hashes, and the project's links in it."""

import base64
import email
import re
from email.message import Message

# A repository on a well-known hosting site, such as `https://github.com/OWNER/REPO`. GitLab has nested groups.
_HOSTED_REPOSITORY = re.compile(
    r"https?://(?:www\.)?"
    r"((?:github\.com|codeberg\.org|bitbucket\.org)/[\w.-]+/[\w.-]+|gitlab\.[\w.-]+(?:/\w[\w.-]*){2,})"
)
# `github.com/sponsors/OWNER` and `github.com/OWNER/.github` have the form of a repository, but hold no project.
_NOT_A_PROJECT = re.compile(r"/sponsors/|/\.github\b")
_CLONEABLE_URL = re.compile(r"(git\+)?(https?|git|file)://")
_PRINTABLE_URL = re.compile(r"https?://[!-~]{1,300}")
# `Changelog`, `Release notes` or `What's new`
_CHANGELOG_LABEL = re.compile(r"(?i)change|release|history|news|what.?s.?new")
# `Source`, `Source Code` or `GitHub: repo`, but not `GitHub issues`.
_SOURCE_LABEL = re.compile(r"(?i)((sources?|repo|repository|code|git|github|gitlab|vcs|scm)[\W_]*)+")


def is_metadata(name: str) -> bool:
    """Say whether a file in a wheel is its own METADATA, and not that of a package which it bundles."""
    return bool(re.fullmatch(r"[^/]+\.dist-info/METADATA", name))


def record_hash(digest: bytes) -> str:
    """Format a hash as a wheel's RECORD file does."""
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


def _project_urls(fields: Message) -> list[tuple[str, str]]:
    """Return the label and the URL of each `Project-URL: Label, URL`, with the spaces around them."""
    links = []
    for line in fields.get_all("Project-URL", []):
        label, _, url = str(line).partition(",")
        links.append((label, url))
    return links


def changelog_in(metadata: bytes) -> str | None:
    """Return the URL that is labelled as the changelog, if there is one."""
    for label, url in _project_urls(email.message_from_bytes(metadata)):
        if _CHANGELOG_LABEL.search(label) and _PRINTABLE_URL.fullmatch(url.strip()):
            return url.strip()
    return None


def repository_in(metadata: bytes) -> str | None:
    """Return the URL that is labelled as the source code, or else the first on a well-known hosting site."""
    fields = email.message_from_bytes(metadata)
    project_urls = _project_urls(fields)
    source_urls = [url.strip() for label, url in project_urls if _SOURCE_LABEL.fullmatch(label.strip())]
    other_urls = [
        str(fields.get("Home-page", "")),
        *(url for _, url in project_urls),
        str(fields.get("Download-URL", "")),
    ]
    for url in (*source_urls, *other_urls):
        hosted = _HOSTED_REPOSITORY.match(url.strip())
        if hosted and not _NOT_A_PROJECT.search(url):
            return f"https://{hosted[1]}"
        looks_like_repository = url in source_urls or url.endswith(".git")
        if looks_like_repository and _CLONEABLE_URL.match(url):
            return url.removeprefix("git+")
    return None
