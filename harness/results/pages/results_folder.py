"""Write the tables, the notes, the overview and the site into the results folder."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from harness.base.host.disk import walk, write_if_changed
from harness.base.model.record import Record
from harness.base.model.tracker import Tracker
from harness.base.progress import Progress
from harness.recipes.load import SITE_FOLDER
from harness.results.storage.locks import LockFolder

from . import note, table
from .answer import example_cell
from .comment import comment
from .generated_files import remove_generated, write_generated
from .overview import Summary, overview

_TABLE_FILE = "README.md"
_NOTE_FILE = "evidence.md"


def write_table(folder: Path, record: Record, progress: Progress) -> str:
    """Write a recipe's README.md, and return the name that the file got."""
    return write_generated(folder / _TABLE_FILE, table.markdown(record), progress)


def write_note(folder: Path, record: Record, progress: Progress) -> str:
    """Write a recipe's evidence.md, and return the name that the file got."""
    return write_generated(folder / _NOTE_FILE, note.note(record, LockFolder(folder / "locks")), progress)


def update_pages(folder: Path, record: Record, progress: Progress) -> None:
    """Bring a recipe's table up to date, and its note too if it has one, so that the two agree."""
    if record.is_dismissed:
        remove_pages(folder)
        return
    write_table(folder, record, progress)
    if (folder / _NOTE_FILE).exists():
        write_note(folder, record, progress)


def remove_pages(folder: Path) -> None:
    """Delete a recipe's table and note, unless the user has edited them."""
    remove_generated(folder / _TABLE_FILE)
    remove_generated(folder / _NOTE_FILE)


def write_everything(
    results: Path, records: dict[str, Record], trackers: dict[str, Tracker], progress: Progress
) -> None:
    """Write the tables, notes, overview and site. `records` and `trackers` are keyed by their folders' names."""
    summaries = {}
    for name, record in records.items():
        if record.is_dismissed:
            remove_pages(results / name)
        else:
            summaries[name] = Summary.from_record(name, record)
    _write_markdown(results, summaries, progress)

    site_folder = results / SITE_FOLDER
    written = set()
    for name, content in _site_files(results, summaries, trackers):
        write_if_changed(site_folder / name, content)
        written.add(name)
    _remove_obsolete_pages(site_folder, keep=written)


def _write_markdown(results: Path, summaries: Mapping[str, Summary], progress: Progress) -> None:
    table_files = {}
    note_files = {}
    for name, summary in summaries.items():
        table_files[summary.folder] = write_table(results / name, summary.record, progress)
        note_files[summary.folder] = write_note(results / name, summary.record, progress)
    text = overview(list(summaries.values()), table_files=table_files, note_files=note_files)
    write_generated(results / "README.md", text, progress)


def _site_files(
    results: Path, summaries: Mapping[str, Summary], trackers: Mapping[str, Tracker]
) -> Iterator[tuple[str, bytes]]:
    """Yield the relative path and the content of each file of the site."""
    # Imported here, so that commands that only write a table do not load the site's modules.
    from . import site

    for name, summary in summaries.items():
        for page, content in site.recipe_files(summary, LockFolder(results / name / "locks")):
            yield f"{name}/{page}", content

    records = {name: summary.record for name, summary in summaries.items()}
    for name, tracker in trackers.items():
        comments = _comments(results, tracker, records)
        yield site.tracker_page_path(name), site.tracker_page(tracker, comments, records)

    # The record of an issue is reached through its tracker's page, and not from the index.
    issue_records = {row.record for tracker in trackers.values() for row in tracker.rows}
    standalone = [summary for name, summary in summaries.items() if name not in issue_records]
    yield from site.index_files(standalone, trackers)


def _comments(results: Path, tracker: Tracker, records: Mapping[str, Record]) -> dict[str, str]:
    """Return the comment for each issue that a run has confirmed, by the name of its record."""
    comments = {}
    for row in tracker.rows:
        if not row.answer or not row.record:
            continue
        record = records.get(row.record)
        if record and example_cell(record):
            comments[row.record] = comment(record, LockFolder(results / row.record / "locks"))
    return comments


def _remove_obsolete_pages(site_folder: Path, *, keep: Collection[str]) -> None:
    """Delete the pages of cells and recipes that are gone, and the folders that are then empty."""
    from . import site

    for name, _ in list(walk(site_folder)):
        path = site_folder / name
        # Other files at the top, such as a CNAME, are the user's.
        is_at_top = "/" not in name
        if name in keep or is_at_top or not site.is_generated(path):
            continue
        path.unlink()
        with suppress(OSError):
            path.parent.rmdir()
