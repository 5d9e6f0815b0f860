"""The releases on which a report's symptom is looked for, the likeliest first. Pure."""

import math
import re
from datetime import datetime, timedelta

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness.base.model.python import OLDEST_MINOR, release_day
from harness.base.model.release import Download, ReleaseMap
from harness.recipes import plan
from harness.recipes.normalise import is_exact

from .draft import WantedReleases
from .versions import VersionMentions

_RECENT, _FEW_RELEASES, _MOST_MINORS = 3, 10, 30
# How many older releases are tried in search of an unnamed one, and how many bytes of downloads that may take.
_MOST_OLDER, _MOST_DOWNLOADED = 16, 200 << 20


def _has_usable_wheel(file: Download) -> bool:
    return not re.search(r"-cp(2\d|3[0-6])-|-win|macosx|\.(gz|zip|exe|egg|bz2)$", file.filename)


def whole_range(wanted: str, known: ReleaseMap) -> WantedReleases:
    """Cut a long history to the newest patch of each minor release, back to the days of the oldest Python."""
    versions = list(SpecifierSet("" if wanted == "*" else wanted).filter(known))
    if len(versions) <= _FEW_RELEASES:
        return WantedReleases((wanted,))
    since = release_day(f"3.{OLDEST_MINOR}")
    recent = [one for one in versions if not (day := known[one].published) or day >= since] or versions
    minors = {(one.major, one.minor) for one in recent}
    return WantedReleases((f">={recent[0]}",), "minors" if 2 < len(minors) <= _MOST_MINORS else str(_FEW_RELEASES))


def release_of(day: datetime | None, known: ReleaseMap) -> Version | None:
    """Return the newest final release on that day."""
    dated = (one for one, release in known.items() if day and release.published and release.published <= day)
    return max((one for one in dated if not one.is_prerelease), default=None)


def minor_before(version: Version, known: ReleaseMap) -> Version | None:
    return max((one for one in known if one.release[:2] < version.release[:2] and not one.is_prerelease), default=None)


def horizon(start: Version, known: ReleaseMap, day: datetime | None) -> Version | None:
    """Return the newest release a year after the report, or the second minor release after the start if that is
    later.
    """
    minors = sorted(
        {
            one.release[:2]: one
            for one in sorted(known, reverse=True)
            if one.release[:2] > start.release[:2] and not one.is_prerelease
        }.values()
    )
    day = day or known[start].published
    a_year_on = release_of(day + timedelta(days=365), known) if day else None
    return max(a_year_on, minors[1]) if a_year_on and minors[1:] else None


def _sample(known: ReleaseMap, allowed: list[Version], said: VersionMentions) -> list[Version]:
    """Pick releases to try for a report with no version and no date: the first of each minor, where most regressions
    are.
    """
    newest = [plan.newest(known)] if plan.newest(known) in allowed else allowed[-1:]
    size = max((file.size or 1 for one in newest for file in known[one].files), default=1)
    if not (room := min(_MOST_OLDER, _MOST_DOWNLOADED // size)):
        return newest
    since, oldest_day = max(said.good, default=Version("0")), release_day(f"3.{OLDEST_MINOR}")
    later = [one for one in allowed if one > since and not known[one].yanked]
    minors = list({(one.major, one.minor): one for one in reversed(later)}.values())
    older = [one for one in minors[_RECENT:] if (known[one].published or oldest_day) >= oldest_day]
    sample = [*older[:: math.ceil(len(older) / room) or 1], *older[-1:]]
    return [*newest, *minors[:_RECENT], *(later[:1] if said.good else ()), *sample]


def starts(known: ReleaseMap, wanted: str, said: VersionMentions, day: datetime | None = None) -> list[Version]:
    """Return the reporter's release, that of the report's day, and their neighbours.

    `wanted` is the user's range, or "*".
    An older release that the report also names is no start: what was pasted for it may be the right behaviour.
    """
    if is_exact(wanted):
        return [Version(wanted)]
    allowed = sorted(SpecifierSet("" if wanted in ("*", "latest") else wanted).filter(known))
    named = [one for one in said.named if wanted == "*" or one in allowed]
    current = release_of(day, {one: known[one] for one in allowed})
    theirs = [one for one in named if not day or (known[one].published or day) <= day][:1]
    if not theirs and not current:
        return list(dict.fromkeys(_sample(known, allowed, said)))
    first = theirs[0] if theirs else current
    assert first
    # "3.4" may stand for any 3.4.x, and a development version for the next minor release.
    patches = [one for one in allowed if theirs and len(first.release) == 2 and one.release[:2] == first.release]
    coming = [one for one in allowed if one.release[:2] > (current or first).release[:2]][:1]
    after, before = [one for one in allowed if one > first][:1], [one for one in allowed if one < first][-1:]
    # The last patch may have the fix already, so the first comes before it.
    around = [*patches[1:2], *patches[-1:], *filter(None, [current]), *(coming if current else after), *before]
    # Where a release has no wheel for a Python that the harness runs, the next patch often has.
    has_wheel = not known[first].files or any(map(_has_usable_wheel, known[first].files))
    around = around if has_wheel else [*after, *around]
    return list(
        dict.fromkeys([first, *(one for one in around if one not in (*said.good, *named[1:]) or one == current)])
    )
