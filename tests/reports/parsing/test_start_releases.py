from packaging.version import Version

from harness.base.model.release import Download, Release
from harness.reports.parsing.start_releases import starts
from harness.reports.parsing.versions import VersionMentions


def tried(versions, affected=(), working=(), size=1000):
    file = Download(filename="a.whl", url="", sha256=None, size=size, uploaded=None, requires_python=None, yanked=False)
    known = {Version(one): Release(version=one, files=(file,)) for one in versions}
    return list(
        map(str, starts(known, "*", VersionMentions(tuple(map(Version, affected)), tuple(map(Version, working)))))
    )


def test_a_minor_release_may_stand_for_its_patches():
    assert tried(["1.0", "1.0.1", "1.0.2", "1.0.3", "2.0"], affected=["1.0"]) == ["1.0", "1.0.1", "1.0.3"]


def test_an_older_release_that_the_report_also_names_is_no_start():
    assert tried(["1.0", "1.1", "1.2"], affected=["1.1", "1.0"]) == ["1.1", "1.2"]


def test_with_no_release_named_a_sample_reaches_from_the_newest_to_the_oldest():
    found = tried([f"1.{minor}" for minor in range(100)])
    assert (found[0], found[-1]) == ("1.99", "1.0")
    assert len(found) <= 20


def test_a_package_of_gigabytes_is_not_sampled():
    assert tried(["1.0", "2.0", "3.0"], size=1 << 30) == ["3.0"]
