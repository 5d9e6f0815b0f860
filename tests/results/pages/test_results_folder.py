from dataclasses import replace

from support.made_up import record

from harness import Progress
from harness.base.model.ruling import Ruling
from harness.base.model.state import State
from harness.base.model.tracker import IssueAnswer, Tracker
from harness.results.pages.results_folder import update_pages, write_everything, write_note

DISMISSED = record("B", ruling=Ruling(ruling="dismissed"))


def file_names(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_a_note_is_updated_with_the_table_but_never_created(tmp_path):
    update_pages(tmp_path, record("B"), Progress())
    assert file_names(tmp_path) == ["README.md"]
    write_note(tmp_path, record("B"), Progress())
    update_pages(tmp_path, record("BG"), Progress())
    assert "Fixed in widget 2" in (tmp_path / "evidence.md").read_text()


def test_a_dismissed_answer_loses_its_pages_and_the_users_files_stay(tmp_path):
    write_everything(tmp_path, {"bug": record("B")}, {}, Progress())
    (tmp_path / "_site/bug/mine.html").write_text("<p>Mine</p>")
    write_everything(tmp_path, {"bug": DISMISSED}, {}, Progress())
    assert file_names(tmp_path) == ["README.md", "_site/bug/mine.html", "_site/index.html", "_site/style.css"]


def test_the_record_of_an_issue_is_linked_from_its_tracker_and_not_from_the_index(tmp_path):
    still_open = IssueAnswer(number=1, title="`f` <fails>", state=State.OPEN, record="bug", verdicts={"1": "flaky"})
    fixed = replace(still_open, number=2, state=State.FIXED, record=None)
    tracker = Tracker(address="https://example.test/a/b", name="a/b", checked="2025", rows=(still_open, fixed))
    write_everything(tmp_path, {"bug": record("B")}, {"b": tracker}, Progress())

    index = (tmp_path / "_site/index.html").read_text()
    assert "Of 2 open issues of a/b, 1 can be closed. The others: 1 still open." in index
    assert "bug/index.html" not in index
    page = (tmp_path / "_site/_trackers/b.html").read_text()
    assert 'href="../bug/index.html"' in page
    assert "<code>f</code> &lt;fails&gt;" in page
    assert page.index("issues/2") < page.index("issues/1")
