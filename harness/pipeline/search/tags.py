"""Find a release's git tag among the usual spellings."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

# Such as "v1.2.0", "rel_1_2_0rc1" or "packages/widget/1.2.0-final".
_TAG = re.compile(
    r"(?i)(?P<prefix>.*?)"
    r"(?P<version>\d+(?:[._-]\d+)*(?:[._-]?(?:a|b|rc|post|dev)\d*)*)"
    r"(?:[._-](?:final|release|stable))?"
)
_PREFIX_SEPARATOR = re.compile(r"[-_./@=]+")
# The words of a prefix that name no project. The last is the empty word.
_GENERIC_WORD = re.compile(r"(?i)v|ver|version|r|rel|release|releases|tag|py|python|packages?|libs?|src|")


class Tag(NamedTuple):
    """A release's tag, such as Tag(name="widget-v1.2", prefix="widget-v")."""

    name: str
    prefix: str
    """What stands before the version."""


def find_release_tag(subject: str, version: str, tags: Iterable[str]) -> Tag | None:
    """Return the tag of a release.

    Prefer one with the subject's name in it, and then one that writes the version exactly as the release does.
    """
    subject_name = re.compile(subject.replace("-", "[-_.]"), re.IGNORECASE)
    ranked = []
    for name in tags:
        without_subject = subject_name.sub("", name)
        match = _TAG.fullmatch(without_subject)
        if not match or _names_another_project(match["prefix"]) or not _is_same_version(match["version"], version):
            continue
        lacks_subject = without_subject == name
        is_written_differently = match["version"] != version
        prefix = name[: name.rindex(match["version"])]
        ranked.append((lacks_subject, is_written_differently, Tag(name=name, prefix=prefix)))
    if not ranked:
        return None
    _, _, best = min(ranked)
    return best


def _names_another_project(prefix: str) -> bool:
    """In a repository of several projects, "other-1.2" is not a tag of the subject."""
    return not all(_GENERIC_WORD.fullmatch(word) for word in _PREFIX_SEPARATOR.split(prefix))


def _is_same_version(in_tag: str, version: str) -> bool:
    dotted = re.sub(r"[_-](?=\d)", ".", in_tag)
    try:
        return Version(dotted) == Version(version)
    except InvalidVersion:
        return False
