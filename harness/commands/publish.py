"""Write all pages from the records. Nothing is run, and no record is changed."""

from pathlib import Path

from harness.base.errors import InputError, as_machine_error
from harness.base.model.record import Record
from harness.base.progress import Progress
from harness.results.pages.results_folder import write_everything
from harness.results.storage.records import record_folders
from harness.results.storage.rulings import read_record_with_ruling
from harness.results.storage.trackers import trackers_in
from harness.tracker.rulings import ruled_tracker


def read_record(recipe: str, results: str | Path = "results") -> Record:
    """Return the record of the recipe with that name, with its ruling applied if it has one."""
    return read_record_with_ruling(Path(results, recipe))


def publish(results: str | Path = "results", *, progress: Progress | None = None) -> list[Record]:
    """Write the tables, the evidence notes, the overview and the site, and return the records."""
    folder = Path(results)
    records = {name: read_record(name, results) for name in record_folders(results)}
    trackers = {name: ruled_tracker(folder, tracker) for name, tracker in trackers_in(folder).items()}
    if not records and not trackers:
        raise InputError(f"there is no record in {results}; run `repro matrix` first")
    with as_machine_error():
        write_everything(folder, records, trackers, progress or Progress())
    return list(records.values())
