"""Find the answers that wait for a ruling, and carry out the rulings that were made on them."""

from collections.abc import Callable, Sequence
from functools import partial

from harness.base.errors import HarnessError
from harness.base.host.disk import write_if_changed
from harness.pipeline.session import Options, Session
from harness.results.ledger.rulings import ruling_path

from .publish import record_folders
from .rule import Matter, Settled, find_matter, settle


def _is_off_the_page(matter: Matter) -> bool:
    return bool(matter.row and matter.tracker and matter.row.number not in matter.tracker.numbers())


def waiting(options: Options) -> list[Matter]:
    """List the changes that have no ruling, but for those of issues that were closed. Nothing is fetched or run."""
    with Session(options) as session:
        matters = [find_matter(session, name) for name in record_folders(options.results)]
    return [matter for matter in matters if matter.has_change and not matter.ruling and not _is_off_the_page(matter)]


def restorer(matter: Matter) -> Callable[[], None]:
    """Return what puts the matter's ruling back as it is now: an earlier one that has lapsed, or none."""
    path = ruling_path(matter.name)
    if path.exists():
        return partial(write_if_changed, path, path.read_bytes())
    return partial(path.unlink, missing_ok=True)


def settle_all(matters: Sequence[Matter], options: Options) -> list[Settled | HarnessError]:
    """Write and run the recipes of the rulings that stand. One's error does not stop the others."""
    results: list[Settled | HarnessError] = []
    for matter in (matter for matter in matters if matter.ruling):
        try:
            with Session(options) as session:
                results.append(settle(session, matter))
        except HarnessError as error:
            results.append(error)
    return results
