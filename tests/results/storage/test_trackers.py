import pytest

from harness import RecordError
from harness.base.model.record import SpanEnds
from harness.base.model.state import State
from harness.base.model.tracker import Basis, IssueAnswer, Tracker
from harness.results.storage.trackers import TrackerFolder, trackers_in, trackers_with_record, with_duplicates


def issue(number, **fields):
    return IssueAnswer(number=number, title="", state=State.OPEN, **fields)


@pytest.fixture
def tracker(tmp_path):
    folder = TrackerFolder(tmp_path / "_trackers/widget")
    folder.write_header(Tracker(address="https://example.test/a/widget", name="a/widget", checked="2025", rows=()))
    return folder


def test_issues_with_the_same_failure_point_to_the_lowest_other_one():
    same = [issue(number, place="E in a.py:1") for number in (7, 3, 5)]
    other_span = issue(4, place="E in a.py:1", spans=(SpanEnds(introduced_in="1", fixed_in=None),))
    rows = with_duplicates([*same, other_span, issue(1), issue(2)])
    assert [(row.number, row.same_as) for row in rows] == [(1, None), (2, None), (3, 5), (4, None), (5, 3), (7, 3)]


def test_an_archived_answer_leaves_the_page_and_can_still_be_read(tmp_path, tracker):
    tracker.write_row(issue(1))
    tracker.write_row(issue(2))
    tracker.archive([1, 99])
    assert trackers_in(tmp_path)["widget"].rows == (issue(2),)
    assert tracker.row(1) == issue(1)


def test_a_damaged_answer_counts_as_missing_and_does_not_revive_an_older_one(tracker):
    tracker.write_row(issue(1, said="old"))
    tracker.archive([1])
    tracker.write_row(issue(1, said="new"))
    (tracker.folder / "1.json").write_text("{")
    assert tracker.row(1) is None
    assert tracker.read().rows == ()


def test_a_damaged_tracker_file_is_named(tracker):
    (tracker.folder / "tracker.json").write_text("{")
    with pytest.raises(RecordError, match=r"tracker\.json is damaged"):
        tracker.read()


def test_a_record_is_traced_to_the_repository_of_its_issue(tmp_path, tracker):
    tracker.write_row(issue(1, record="widget_1", basis=Basis(repository="a/widget")))
    assert trackers_with_record(tmp_path, 1, "widget_1") == ["a/widget"]
    assert trackers_with_record(tmp_path, 1, "gadget_1") == []
