"""Find a release's tag among the usual spellings. Pure."""

import re
from collections.abc import Iterable
from contextlib import suppress

from packaging.version import InvalidVersion, Version

_TAG = re.compile(
    r"(?i)(?P<prefix>.*?)(?P<version>\d+(?:[._-]\d+)*(?:[._-]?(?:a|b|rc|post|dev)\d*)*)(?:[._-](?:final|release|stable))?"
)
_NEUTRAL = re.compile(r"(?i)v|ver|version|r|rel|release|releases|tag|py|python|packages?|libs?|src|")


def tag_of(subject: str, version: str, tags: Iterable[str]) -> tuple[str, str] | None:
    """Return the tag, and what stands before the version in it. One with the subject's name outranks one without."""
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
