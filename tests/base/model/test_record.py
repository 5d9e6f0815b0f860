import pytest
from support.made_up import entry

from harness.base.model.record import About

ISSUE = "https://github.com/a/b/issues/1"


@pytest.mark.parametrize(
    ("source", "issue"),
    [
        (ISSUE, ISSUE),
        (ISSUE + "#issuecomment-2", ISSUE),
        ("https://github.com/a/b/pull/1", None),
        ("https://token@github.com/a/b/issues/1", None),
        (None, None),
    ],
)
def test_only_the_url_of_an_issue_counts_as_one(source, issue):
    assert About(source=source).issue == issue


@pytest.mark.parametrize(("reason", "counts"), [("exception", True), ("control", False)])
def test_a_run_with_the_symptom_counts_unless_a_control_failed(reason, counts):
    assert entry(1, "?", reproduced=1, reason=reason).has_sighting is counts
