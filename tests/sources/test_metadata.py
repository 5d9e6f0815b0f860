import pytest

from harness.sources import metadata


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        (
            ["Home-page: https://github.com/team/docs", "Project-URL: Source Code, git+https://git.invalid/widget"],
            "https://git.invalid/widget",
        ),
        (
            [
                "Project-URL: Funding, https://github.com/sponsors/ann",
                "Project-URL: Bugs, http://github.com/a/b/issues",
            ],
            "https://github.com/a/b",
        ),
        (["Download-URL: https://gitlab.invalid/group/sub/a/-/tags"], "https://gitlab.invalid/group/sub/a"),
        (["Home-page: https://git.invalid/widget.git"], "https://git.invalid/widget.git"),
        (["Home-page: https://widget.invalid", "Project-URL: Source, ssh://git.invalid/widget"], None),
    ],
)
def test_the_repository_is_the_labelled_one_or_else_the_first_on_a_known_site(headers, expected):
    assert metadata.repository_in("\n".join(headers).encode()) == expected


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ("What's New, https://widget.invalid/news", "https://widget.invalid/news"),
        ("Documentation, https://widget.invalid/changes", None),
        ("Changelog, ftp://widget.invalid/changes", None),
    ],
)
def test_the_changelog_is_a_web_link_with_such_a_label(link, expected):
    assert metadata.changelog_in(f"Project-URL: {link}".encode()) == expected


def test_the_metadata_of_a_bundled_package_is_not_the_wheels_own():
    assert metadata.is_metadata("widget-1.0.dist-info/METADATA")
    assert not metadata.is_metadata("widget/_vendor/six-1.0.dist-info/METADATA")
