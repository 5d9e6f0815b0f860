"""The answers of `triage` on disk. Each issue has a small file, so that a killed run loses no finished answer."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.base.errors import RecordError
from harness.base.host.disk import write_if_changed
from harness.base.model.tracker import IssueAnswer, Tracker
from harness.base.model.values import from_json, to_json

TRACKERS = "_trackers"
_TRACKER_FILE = "tracker.json"
_ARCHIVE_FOLDER = "shelved"


def with_duplicates(rows: Iterable[IssueAnswer]) -> tuple[IssueAnswer, ...]:
    """Sort answers by number, and set `same_as` to the lowest other issue with the same exception, place and spans."""
    ordered = sorted(rows, key=lambda row: row.number)
    numbers_by_failure: defaultdict[Hashable, list[int]] = defaultdict(list)
    for row in ordered:
        if row.place:
            numbers_by_failure[row.place, row.spans].append(row.number)

    marked = []
    for row in ordered:
        lowest_two = numbers_by_failure[row.place, row.spans][:2]
        others = [number for number in lowest_two if number != row.number]
        marked.append(replace(row, same_as=min(others, default=None)))
    return tuple(marked)


class TrackerFolder:
    """The folder results/_trackers/NAME. It holds tracker.json, and NUMBER.json for each issue."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _row_path(self, number: int) -> Path:
        return self.folder / f"{number}.json"

    def _archived_path(self, number: int) -> Path:
        return self.folder / _ARCHIVE_FOLDER / f"{number}.json"

    def row(self, number: int) -> IssueAnswer | None:
        """Return an issue's last answer, even an archived one.

        A damaged file counts as missing, so that the issue is answered again.
        """
        for path in (self._row_path(number), self._archived_path(number)):
            with suppress(FileNotFoundError, ValueError):
                return from_json(IssueAnswer, path.read_bytes())
        return None

    def write_row(self, row: IssueAnswer) -> None:
        """Write an issue's answer. It replaces an archived one too."""
        write_if_changed(self._row_path(row.number), to_json(row, indent=1) + b"\n")
        self._archived_path(row.number).unlink(missing_ok=True)

    def write_header(self, tracker: Tracker) -> None:
        """Write tracker.json: everything about the tracker except its rows."""
        header = replace(tracker, rows=())
        write_if_changed(self.folder / _TRACKER_FILE, to_json(header, indent=1) + b"\n")

    def numbers(self) -> list[int]:
        """Return the numbers of the issues whose answers are not archived."""
        return [int(path.stem) for path in self.folder.glob("*.json") if path.stem.isdecimal()]

    def archive(self, numbers: Iterable[int]) -> None:
        """Archive answers, which takes them off the page.

        They are not deleted, because they still say which issue a recipe belongs to, and what our comment says.
        """
        for number in set(numbers) & set(self.numbers()):
            archived = self._archived_path(number)
            archived.parent.mkdir(exist_ok=True)
            self._row_path(number).replace(archived)

    def read(self) -> Tracker:
        """Return the tracker with its current answers."""
        path = self.folder / _TRACKER_FILE
        try:
            tracker = from_json(Tracker, path.read_bytes())
        except ValueError:
            raise RecordError(f"{path} is damaged. Triage the repository again, which rewrites it") from None
        rows = [self.row(number) for number in self.numbers()]
        return replace(tracker, rows=with_duplicates(row for row in rows if row))


def trackers_in(results: Path) -> dict[str, Tracker]:
    """Read every tracker of a results folder, by the name of its folder."""
    paths = sorted((results / TRACKERS).glob(f"*/{_TRACKER_FILE}"))
    return {path.parent.name: TrackerFolder(path.parent).read() for path in paths}


def trackers_with_record(results: Path, number: int, record: str) -> list[str]:
    """Return the URLs of the repositories whose issue of this number has the record of that name."""
    repositories = []
    for folder in (results / TRACKERS).glob("*/"):
        row = TrackerFolder(folder).row(number)
        if row and row.record == record and row.basis.repository:
            repositories.append(row.basis.repository)
    return repositories
