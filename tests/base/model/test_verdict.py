import pytest

from harness.base.model.verdict import Verdict, verdict_of_all


@pytest.mark.parametrize(
    ("weaker", "stronger"),
    [
        (Verdict.FLAKY, Verdict.REPRODUCED),
        (Verdict.OTHER_FAILURE, Verdict.FLAKY),
        (Verdict.UNTESTABLE, Verdict.OTHER_FAILURE),
        (Verdict.NOT_REPRODUCED, Verdict.UNTESTABLE),
    ],
)
def test_a_revision_is_affected_if_any_series_is_and_clean_only_if_all_are(weaker, stronger):
    assert verdict_of_all([weaker, stronger, weaker]) is stronger
