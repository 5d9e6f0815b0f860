"""Write what is drawn from records into the results folder."""

from contextlib import suppress
from pathlib import Path

from harness.base.host.disk import walk, write_if_changed
from harness.base.model.record import Record
from harness.base.model.tracker import Tracker
from harness.base.progress import Progress
from harness.recipes.load import SITE_FOLDER
from harness.results.storage.locks import LockFolder
from harness.results.storage.trackers import TRACKERS

from . import note, table
from .answer import exhibit
from .comment import comment
from .generated_files import remove_unless_theirs, write_unless_theirs


def write_table(folder: Path, record: Record, progress: Progress) -> str:
    return write_unless_theirs(folder / "README.md", table.markdown(record), progress)


def write_note(folder: Path, record: Record, progress: Progress) -> str:
    return write_unless_theirs(folder / "evidence.md", note.note(record, LockFolder(folder / "locks")), progress)


def redraw(folder: Path, record: Record, progress: Progress) -> None:
    """Write the table and, if there is one already, the note, which must not say less than the table."""
    if record.is_dismissed:
        remove_pages(folder)
        return
    write_table(folder, record, progress)
    if (folder / "evidence.md").exists():
        write_note(folder, record, progress)


def remove_pages(folder: Path) -> None:
    for name in ("README.md", "evidence.md"):
        remove_unless_theirs(folder / name)


def write_everything(
    results: Path, records: dict[str, Record], trackers: dict[str, Tracker], progress: Progress
) -> None:
    """Write the tables, notes, overview and site of these records, each given by the name of its folder."""
    from . import overview, site

    for name in (name for name, record in records.items() if record.is_dismissed):
        remove_pages(results / name)
    records = {name: record for name, record in records.items() if not record.is_dismissed}
    summaries = {name: overview.Summary.of(name, record) for name, record in records.items()}
    written, tables, notes = set(), {}, {}

    def write_page(name: str, content: bytes) -> None:
        write_if_changed(results / SITE_FOLDER / name, content)
        written.add(name)

    for name, summary in summaries.items():
        locks = LockFolder(results / name / "locks")
        tables[summary.folder] = write_table(results / name, summary.record, progress)
        notes[summary.folder] = write_note(results / name, summary.record, progress)
        for page, content in site.recipe_files(summary, locks):
            write_page(f"{name}/{page}", content)
    write_unless_theirs(results / "README.md", overview.overview(list(summaries.values()), tables, notes), progress)
    for name, tracker in trackers.items():
        told = (row.record for row in tracker.rows if row.answer and row.record and row.record in records)
        confirmed = [one for one in told if exhibit(records[one])]
        comments = {one: comment(records[one], LockFolder(results / one / "locks")) for one in confirmed}
        write_page(f"{TRACKERS}/{name}.html", site.tracker_page(tracker, comments, records))
    of_issues = {row.record for tracker in trackers.values() for row in tracker.rows}
    for page, content in site.index_files([one for name, one in summaries.items() if name not in of_issues], trackers):
        write_page(page, content)
    # Pages of cells and recipes that are gone. Files at the top, such as a CNAME, are the user's.
    for name, _ in list(walk(results / SITE_FOLDER)):
        if name not in written and "/" in name and site.is_page(results / SITE_FOLDER / name):
            (results / SITE_FOLDER / name).unlink()
            with suppress(OSError):
                (results / SITE_FOLDER / name).parent.rmdir()
