"""Find a project's repository in its metadata, and a release's tag among the usual spellings. Pure."""

import email
import re
from collections.abc import Iterable
from contextlib import suppress

from packaging.version import InvalidVersion, Version

_FORGE = re.compile(
    r"https?://(?:www\.)?((?:github\.com|codeberg\.org|bitbucket\.org)/[\w.-]+/[\w.-]+|gitlab\.[\w.-]+(?:/\w[\w.-]*){2,})"
)
_SOURCE_LABEL = re.compile(r"(?i)((sources?|repo|repository|code|git|github|gitlab|vcs|scm)[\W_]*)+")
_TAG = re.compile(
    r"(?i)(?P<prefix>.*?)(?P<version>\d+(?:[._-]\d+)*(?:[._-]?(?:a|b|rc|post|dev)\d*)*)(?:[._-](?:final|release|stable))?"
)
_NEUTRAL = re.compile(r"(?i)v|ver|version|r|rel|release|releases|tag|py|python|packages?|libs?|src|")


def repository_in(metadata: bytes) -> str | None:
    """The address that is labelled as the sources, or else the first on a well-known forge."""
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


def tag_of(subject: str, version: str, tags: Iterable[str]) -> tuple[str, str] | None:
    """The tag, and what stands before the version in it. One with the subject's name outranks one without."""
    matches = []
    for tag in tags:
        spelled = re.sub("(?i)" + subject.replace("-", "[-_.]"), "", tag)
        if not (found := _TAG.fullmatch(spelled)):
            continue
        # In a repository of several projects, another one's name may stand there.
        is_ours = all(map(_NEUTRAL.fullmatch, re.split(r"[-_./@=]+", found["prefix"])))
        with suppress(InvalidVersion):
            if is_ours and Version(re.sub(r"[_-](?=\d)", ".", found["version"])) == Version(version):
                matches.append((spelled == tag, found["version"] != version, tag, tag[: tag.rindex(found["version"])]))
    return min(matches)[2:] if matches else None
