import pytest
from support.made_up import VERDICTS, entry, record

from harness.base.model.record import Head
from harness.base.model.verdict import Verdict
from harness.results.pages.main_branch import describe_head_change, describe_head_failure


def head(sign, was_affected=None, **fields):
    cells = (entry(9, sign, candidate="main", effect="works", **fields),)
    verdict = Verdict(VERDICTS[sign])
    return Head(commit="a" * 40, verdict=verdict, title="", date="2025-02-01", cells=cells, was_affected=was_affected)


@pytest.mark.parametrize(
    ("signs", "main", "text"),
    [
        ("B", head("G"), "Fixed on main, and not released"),
        ("BG", head("B"), "Back on main"),
        ("B", head("B", was_affected=False), "Still there on main"),
    ],
)
def test_a_head_is_reported_when_the_bug_goes_or_comes(signs, main, text):
    assert describe_head_change(record(signs, main=main)) == [f"{text} (aaaaaaaaaa, 2025-02-01)."]


@pytest.mark.parametrize("main", [None, head("B"), head("?"), head("G", was_affected=False)])
def test_a_head_without_a_change_or_without_an_answer_is_not_reported(main):
    assert describe_head_change(record("B", main=main)) == []


def test_a_clean_head_that_is_older_than_the_affected_release_is_not_reported():
    assert describe_head_change(record("B", main=head("G"), published={"1": "2025-03-01"})) == []


def test_a_failed_build_shows_the_end_of_its_log():
    main = head("-", reason="build", detail="It failed\n1\n2\n3\n4\n5")
    assert describe_head_failure(record("B", main=main)) == "It failed / 2 / 3 / 4 / 5"
