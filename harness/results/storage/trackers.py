"""Keep what is known of a tracker: a small file for each issue, so that a killed run loses no finished one."""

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
_SHELF = "shelved"


def with_duplicates(rows: Iterable[IssueAnswer]) -> tuple[IssueAnswer, ...]:
    """Sort answers by number, each with the lowest other issue that has the same exception, place and spans."""
    ordered, groups = sorted(rows, key=lambda row: row.number), defaultdict[Hashable, list[int]](list)
    for row in (row for row in ordered if row.place):
        groups[row.place, row.spans].append(row.number)

    def same_as(row: IssueAnswer) -> int | None:
        return next((other for other in groups[row.place, row.spans][:2] if other != row.number), None)

    return tuple(replace(row, same_as=same_as(row)) for row in ordered)


class TrackerFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def row(self, number: int) -> IssueAnswer | None:
        """Return the issue's last answer, even a shelved one. None if it cannot be read, so that it is made again."""
        for folder in (self.folder, self.folder / _SHELF):
            with suppress(FileNotFoundError, ValueError):
                return from_json(IssueAnswer, (folder / f"{number}.json").read_bytes())
        return None

    def keep(self, row: IssueAnswer) -> None:
        write_if_changed(self.folder / f"{row.number}.json", to_json(row, 1) + b"\n")
        (self.folder / _SHELF / f"{row.number}.json").unlink(missing_ok=True)

    def describe(self, tracker: Tracker) -> None:
        write_if_changed(self.folder / "tracker.json", to_json(replace(tracker, rows=()), 1) + b"\n")

    def numbers(self) -> list[int]:
        return [int(path.stem) for path in self.folder.glob("*.json") if path.stem.isdecimal()]

    def shelve(self, numbers: Iterable[int]) -> None:
        """Take answers off the page. They still say whose a recipe is, and what our comment holds."""
        for number in {*numbers} & {*self.numbers()}:
            (self.folder / _SHELF).mkdir(exist_ok=True)
            (self.folder / f"{number}.json").replace(self.folder / _SHELF / f"{number}.json")

    def read(self) -> Tracker:
        try:
            tracker = from_json(Tracker, (self.folder / "tracker.json").read_bytes())
        except ValueError:
            raise RecordError(f"{self.folder / 'tracker.json'} is damaged; `repro triage` writes it anew") from None
        return replace(tracker, rows=with_duplicates(filter(None, map(self.row, self.numbers()))))


def trackers_in(results: Path) -> dict[str, Tracker]:
    paths = sorted((results / TRACKERS).glob("*/tracker.json"))
    return {path.parent.name: TrackerFolder(path.parent).read() for path in paths}


def trackers_with_record(results: Path, number: int, record: str) -> list[str]:
    """Return the addresses of the repositories whose issue of this number has the record of that name."""
    rows = (TrackerFolder(folder).row(number) for folder in (results / TRACKERS).glob("*/"))
    return [row.basis.repository for row in rows if row and row.record == record and row.basis.repository]
