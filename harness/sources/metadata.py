"""A wheel's metadata: where it is, how it spells a hash, and the project's repository in it."""

import base64
import email
import re

_FORGE = re.compile(
    r"https?://(?:www\.)?((?:github\.com|codeberg\.org|bitbucket\.org)/[\w.-]+/[\w.-]+|gitlab\.[\w.-]+(?:/\w[\w.-]*){2,})"
)
_CHANGELOG_LABEL = re.compile(r"(?i)change|release|history|news|what.?s.?new")
_SOURCE_LABEL = re.compile(r"(?i)((sources?|repo|repository|code|git|github|gitlab|vcs|scm)[\W_]*)+")


def is_metadata(name: str) -> bool:
    """Say whether a wheel's file is its own METADATA, and not that of a package which it bundles."""
    return bool(re.fullmatch(r"[^/]+\.dist-info/METADATA", name))


def record_hash(digest: bytes) -> str:
    """Spell a hash as a wheel's RECORD does."""
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


def changelog_in(metadata: bytes) -> str | None:
    """Return the address that is labelled as the changelog, if there is one."""
    for line in email.message_from_bytes(metadata).get_all("Project-URL", []):
        label, _, url = str(line).partition(",")
        if _CHANGELOG_LABEL.search(label) and re.fullmatch(r"https?://[!-~]{1,300}", url.strip()):
            return url.strip()
    return None


def repository_in(metadata: bytes) -> str | None:
    """Return the address that is labelled as the sources, or else the first on a well-known forge."""
    fields = email.message_from_bytes(metadata)
    labelled = [str(line).partition(",")[::2] for line in fields.get_all("Project-URL", [])]
    sources = [url.strip() for label, url in labelled if _SOURCE_LABEL.fullmatch(label.strip())]
    others = [str(fields.get("Home-page", "")), *(url for _, url in labelled), str(fields.get("Download-URL", ""))]
    for url in (*sources, *others):
        if (found := _FORGE.match(url.strip())) and not re.search(r"/sponsors/|/\.github\b", url):
            return f"https://{found[1]}"
        if (url in sources or url.endswith(".git")) and re.match(r"(git\+)?(https?|git|file)://", url):
            return url.removeprefix("git+")
    return None
