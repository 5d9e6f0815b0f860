from datetime import UTC, datetime

import pytest
from packaging.version import Version

from harness.base.model.release import Download, Release
from harness.reports.parsing.draft import WantedReleases
from harness.reports.parsing.start_releases import choose_start_releases, horizon, minor_before, releases_in_range
from harness.reports.parsing.versions import VersionMentions


def release(version, size=1000, year=None, filename="a.whl"):
    uploaded = datetime(year, 1, 1, tzinfo=UTC) if year else None
    file = Download(
        filename=filename, url="", sha256=None, size=size, uploaded=uploaded, requires_python=None, yanked=False
    )
    return {Version(version): Release(version=version, files=(file,))}


def undated(versions, size=1000):
    releases = {}
    for version in versions:
        releases |= release(version, size=size)
    return releases


def yearly(versions):
    """Publish one release on each New Year's Day, from 2020."""
    releases = {}
    for year, version in enumerate(versions, 2020):
        releases |= release(version, year=year)
    return releases


def tried(releases, named=(), day=None):
    mentioned = VersionMentions(named=tuple(map(Version, named)))
    return [str(version) for version in choose_start_releases(releases, "*", mentioned, day)]


def test_a_minor_release_may_stand_for_its_patches():
    assert tried(undated(["1.0", "1.0.1", "1.0.2", "1.0.3", "2.0"]), named=["1.0"]) == ["1.0", "1.0.1", "1.0.3"]


def test_an_older_release_that_the_report_also_names_is_not_tried():
    assert tried(undated(["1.0", "1.1", "1.2"]), named=["1.1", "1.0"]) == ["1.1", "1.2"]


def test_with_no_release_named_a_sample_reaches_from_the_newest_to_the_oldest():
    sample = tried(undated(f"1.{minor}" for minor in range(100)))
    assert (sample[0], sample[-1]) == ("1.99", "1.0")
    assert len(sample) <= 20


def test_a_package_of_gigabytes_is_not_sampled():
    assert tried(undated(["1.0", "2.0", "3.0"], size=1 << 30)) == ["3.0"]


@pytest.mark.parametrize("named", [[], ["1.3"]], ids=["none named", "a later one named"])
def test_the_release_at_the_reports_date_comes_first(named):
    day = datetime(2021, 6, 1, tzinfo=UTC)
    assert tried(yearly(["1.0", "1.1", "1.2", "1.3"]), named=named, day=day) == ["1.1", "1.2", "1.0"]


def test_the_next_release_comes_second_if_the_named_one_has_no_wheel():
    releases = (
        release("1.0.1", year=2020, filename="a.tar.gz") | release("1.0.2", year=2021) | release("2.0", year=2022)
    )
    assert tried(releases, named=["1.0.1"], day=datetime(2023, 1, 1, tzinfo=UTC)) == ["1.0.1", "1.0.2", "2.0"]


@pytest.mark.parametrize(
    ("count", "wanted"),
    [(10, WantedReleases(("*",))), (11, WantedReleases((">=1.0",), "minors")), (31, WantedReleases((">=1.0",), "10"))],
)
def test_a_long_range_is_thinned_out(count, wanted):
    assert releases_in_range("*", undated(f"1.{minor}" for minor in range(count))) == wanted


def test_the_minor_release_before_is_its_last_final_patch():
    assert minor_before(Version("1.1.1"), undated(["1.0", "1.0.1", "1.0.2rc1", "1.1", "1.1.1"])) == Version("1.0.1")


def test_the_horizon_is_at_least_two_minor_releases_ahead():
    assert horizon(Version("1.0"), yearly(["1.0", "1.1", "1.2", "1.2.1"]), day=None) == Version("1.2")


def test_there_is_no_horizon_before_two_more_minor_releases():
    assert horizon(Version("1.0"), yearly(["1.0", "1.1", "1.1.1"]), day=None) is None
