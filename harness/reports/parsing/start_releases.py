"""Choose the releases on which a report's symptom is looked for, the likeliest first. Nothing here is run."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness.base.model.python import OLDEST_MINOR, release_day
from harness.base.model.release import Release, ReleaseMap
from harness.recipes import plan
from harness.recipes.normalise import is_exact

from .draft import WantedReleases
from .versions import VersionMentions, existed_on

# A range with more releases than this is thinned out.
_MAX_RELEASES_IN_RANGE = 10
_MIN_MINORS_IN_RANGE = 3
_MAX_MINORS_IN_RANGE = 30
# For a report without a version or a date: the newest minor releases, which are all tried, and then a sample of the
# older ones, which is limited in number and in bytes to download.
_RECENT_MINORS = 3
_MAX_SAMPLE_SIZE = 16
_MAX_SAMPLE_BYTES = 200 << 20
# A wheel for a Python before 3.7, for Windows or for macOS, or a file that is not a wheel.
_UNUSABLE_FILE = re.compile(r"-cp(2\d|3[0-6])-|-win|macosx|\.(gz|zip|exe|egg|bz2)$")


def _minor(version: Version) -> tuple[int, ...]:
    return version.release[:2]


def _finals(versions: Iterable[Version]) -> list[Version]:
    return [version for version in versions if not version.is_prerelease]


def _predates_oldest_python(release: Release) -> bool:
    """Say whether a release is older than every Python that the harness runs."""
    published = release.published
    return published is not None and published < release_day(f"3.{OLDEST_MINOR}")


def releases_in_range(wanted: str, releases: ReleaseMap) -> WantedReleases:
    """Return the matrix entry for a range. A long one is cut to the time since the oldest Python, and thinned out."""
    specifier = SpecifierSet("" if wanted == "*" else wanted)
    versions = list(specifier.filter(releases))
    if len(versions) <= _MAX_RELEASES_IN_RANGE:
        return WantedReleases((wanted,))
    recent = [version for version in versions if not _predates_oldest_python(releases[version])] or versions
    ranges = (f">={recent[0]}",)
    minors = {(version.major, version.minor) for version in recent}
    if _MIN_MINORS_IN_RANGE <= len(minors) <= _MAX_MINORS_IN_RANGE:
        return WantedReleases(ranges, pick="minors")
    return WantedReleases(ranges, pick=str(_MAX_RELEASES_IN_RANGE))


def newest_release_on(day: datetime | None, releases: ReleaseMap) -> Version | None:
    """Return the final release that was the newest on that day."""
    if not day:
        return None
    published = [version for version, release in releases.items() if release.published and release.published <= day]
    return max(_finals(published), default=None)


def minor_before(version: Version, releases: ReleaseMap) -> Version | None:
    """Return the last patch of the minor release before this version's."""
    return max((earlier for earlier in _finals(releases) if _minor(earlier) < _minor(version)), default=None)


def horizon(start: Version, releases: ReleaseMap, day: datetime | None) -> Version | None:
    """Return the newest release one year after the report, or the second minor release after `start` if that is later.

    Return None if there is no such minor release, or no date is known.
    """
    first_of_each_minor: dict[tuple[int, ...], Version] = {}
    for version in sorted(_finals(releases)):
        if _minor(version) > _minor(start):
            first_of_each_minor.setdefault(_minor(version), version)
    later_minors = list(first_of_each_minor.values())

    day = day or releases[start].published
    if not day or len(later_minors) < 2:
        return None
    a_year_later = newest_release_on(day + timedelta(days=365), releases)
    if not a_year_later:
        return None
    return max(a_year_later, later_minors[1])


def _sample(releases: ReleaseMap, allowed: Sequence[Version], good: Sequence[Version]) -> list[Version]:
    """Pick the releases to try for a report with no version and no date. `allowed` is sorted.

    These are the newest release and the first of each minor release, since most regressions begin there.
    """
    if not allowed:
        return []
    newest = plan.newest_version(releases)
    if newest not in allowed:
        newest = allowed[-1]
    download_size = max((file.size or 1 for file in releases[newest].files), default=1)
    sample_size = min(_MAX_SAMPLE_SIZE, _MAX_SAMPLE_BYTES // download_size)
    if not sample_size:
        return [newest]

    newest_good = max(good, default=Version("0"))
    candidates = [version for version in allowed if version > newest_good and not releases[version].yanked]
    first_of_each_minor = {(version.major, version.minor): version for version in reversed(candidates)}
    minors_newest_first = list(first_of_each_minor.values())
    picked = [newest, *minors_newest_first[:_RECENT_MINORS]]
    if good:
        picked += candidates[:1]
    older = [first for first in minors_newest_first[_RECENT_MINORS:] if not _predates_oldest_python(releases[first])]
    if older:
        stride = math.ceil(len(older) / sample_size)
        picked += [*older[::stride], older[-1]]
    return picked


def _has_usable_wheel(release: Release) -> bool:
    """Say whether a release has a wheel that a run can use. If its files are not known, assume that it has."""
    return not release.files or any(not _UNUSABLE_FILE.search(file.filename) for file in release.files)


def _neighbours(
    first: Version, releases: ReleaseMap, allowed: Sequence[Version], *, current: Version | None, is_named: bool
) -> list[Version]:
    """Return the releases to try after `first`. `current` was the newest on the report's day."""
    next_release = [version for version in allowed if version > first][:1]
    previous_release = [version for version in allowed if version < first][-1:]
    neighbours = []
    if not _has_usable_wheel(releases[first]):
        # The next patch often has one.
        neighbours += next_release
    if is_named and len(first.release) == 2:
        # "3.4" may stand for any 3.4.x. The last patch may have the fix already, so 3.4.1 comes before it.
        patches = [version for version in allowed if _minor(version) == first.release]
        neighbours += [*patches[1:2], *patches[-1:]]
    if current:
        # The reporter may have run a development version of the next minor release.
        next_minor = [version for version in allowed if _minor(version) > _minor(current)][:1]
        neighbours += [current, *next_minor]
    else:
        neighbours += next_release
    return [*neighbours, *previous_release]


def choose_start_releases(
    releases: ReleaseMap, wanted: str, mentioned: VersionMentions, day: datetime | None = None
) -> list[Version]:
    """Return the reporter's release, the newest release on the report's day, and their neighbours.

    `wanted` is the user's range, or "*". An older release that the report also names is left out, since the output
    that the report shows for it may be the correct one.
    """
    if is_exact(wanted):
        return [Version(wanted)]
    specifier = SpecifierSet("" if wanted in ("*", "latest") else wanted)
    allowed = sorted(specifier.filter(releases))
    named = [version for version in mentioned.named if wanted == "*" or version in allowed]
    current = newest_release_on(day, {version: releases[version] for version in allowed})
    reporters_release = next((version for version in named if not day or existed_on(day, releases[version])), None)
    first = reporters_release or current
    if not first:
        return list(dict.fromkeys(_sample(releases, allowed, mentioned.good)))

    neighbours = _neighbours(first, releases, allowed, current=current, is_named=reporters_release is not None)
    excluded = {*mentioned.good, *named[1:]} - {current}
    return list(dict.fromkeys([first, *(version for version in neighbours if version not in excluded)]))
