import pytest
from packaging.version import Version

from harness.base.model.release import Release
from harness.base.model.report import Post, Report
from harness.reports.parsing.parsed import parse
from harness.reports.parsing.versions import VersionMentions, find_version_mentions, last_seen

RELEASES = {Version(version): Release(version=version, files=()) for version in ("1.0", "1.1", "1.2")}


@pytest.mark.parametrize(
    ("text", "good"),
    [
        ("Works on widget 1.0, broken in widget 1.1", ["1.0"]),
        ("widget 1.0 works, widget 1.1 raises", ["1.0"]),
        ("widget 1.1 works incorrectly", []),
    ],
)
def test_which_release_is_called_good(text, good):
    assert list(map(str, find_version_mentions(text, {"widget"}, RELEASES).good)) == good


@pytest.mark.parametrize(
    ("comment", "is_seen"),
    [
        ("This is still not fixed in widget 1.2.", True),
        ("Still does not work on widget 1.2.", True),
        ("Same error on widget 1.2, any update?", True),
        ("Broken for me on widget 1.2 as well.", True),
        ("Still happens with the latest release (1.2).", True),
        ("Still happens on 1.2, although the changelog says it was fixed.", True),
        ("The bug is still present in v1.2, will you reopen?", True),
        ("Upgrading to 1.2 did not help.", True),
        ("Still wrong for me.\n\nwidget version: 1.2", True),
        ("Thanks, the bug is solved in 1.2.", False),
        ("I cannot reproduce this on widget 1.2.", False),
        ("This bug was fixed in widget 1.2.", False),
        ("Does it still happen on widget 1.2?", False),
        ("It still fails on main, which calls itself widget 1.2.", False),
    ],
)
def test_a_comment_says_on_which_release_the_bug_was_seen(comment, is_seen):
    report = Report(name="issue", address="issue.md", posts=(Post(text="It fails."), Post(text=comment, comment=1)))
    expected = Version("1.2") if is_seen else None
    assert last_seen(parse(report), VersionMentions(), {"widget"}, RELEASES) == expected


def test_a_development_version_stands_for_its_release_but_was_not_seen_there():
    mentioned = find_version_mentions("It fails on widget 1.2.dev3", {"widget"}, RELEASES)
    assert (mentioned.named, mentioned.seen_on, mentioned.unreleased) == ((Version("1.2"),), [], True)


@pytest.mark.parametrize("text", ["I use Python 1.2", "I use numpy 1.2", "f(size=1.2)"])
def test_other_numbers_are_not_versions_of_the_subject(text):
    assert find_version_mentions(text, {"widget"}, RELEASES).named == ()
