"""The releases on which a report's symptom is looked for, the likeliest first. Pure."""

import math

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from .. import plan
from ..model.python import OLDEST_MINOR, release_day
from ..model.release import ReleaseMap
from ..recipe.spelling import is_exact
from .filed.versions import Mentions

_RECENT = 3
# How many older releases are tried in search of an unnamed one, and how many bytes of downloads that may take.
_MOST_OLDER, _MOST_DOWNLOADED = 16, 200 << 20


def starts(known: ReleaseMap, wanted: str, said: Mentions) -> list[Version]:
    """`wanted` is the range that the user gave, or "*"."""
    if is_exact(wanted):
        return [Version(wanted)]
    allowed = list(SpecifierSet("" if wanted in ("*", "latest") else wanted).filter(known))
    if named := [one for one in said.affected if wanted == "*" or one in allowed]:
        # "3.4" may stand for any 3.4.x.
        patches = [one for one in allowed if len(named[0].release) == 2 and one.release[:2] == named[0].release]
        return list(dict.fromkeys([*named[:3], *patches[1:2], *patches[-1:]]))
    newest = [plan.newest(known)] if wanted == "*" else allowed[-1:]
    size = max((file.size or 1 for one in newest for file in known[one].files), default=1)
    if not (room := min(_MOST_OLDER, _MOST_DOWNLOADED // size)):
        return newest
    since, oldest_day = max(said.working, default=Version("0")), release_day(f"3.{OLDEST_MINOR}")
    later = [one for one in allowed if one > since and not known[one].yanked]
    # The first release of each minor, where most regressions are; the newest minor first.
    minors = list({(one.major, one.minor): one for one in reversed(later)}.values())
    older = [one for one in minors[_RECENT:] if (known[one].published or oldest_day) >= oldest_day]
    sample = [*older[:: math.ceil(len(older) / room) or 1], *older[-1:]]
    # If only one release is named, it may be the reporter's after all.
    sole = [one for one in said.working if len(said.working) == 1 and one in allowed]
    return list(dict.fromkeys([*newest, *minors[:_RECENT], *(later[:1] if said.working else ()), *sole, *sample]))
