"""Find the answers that wait for a ruling, and carry out the rulings that were made on them."""

from collections.abc import Callable, Sequence
from functools import partial

from harness.base.errors import HarnessError
from harness.base.host.disk import write_if_changed
from harness.pipeline.session import Options, Session
from harness.results.storage.records import record_folders
from harness.results.storage.rulings import ruling_path
from harness.tracker.review_item import ReviewItem, RulingResult, find_review_item, settle


def _is_off_the_page(item: ReviewItem) -> bool:
    return bool(item.row and item.tracker and item.row.number not in item.tracker.numbers())


def waiting(options: Options) -> list[ReviewItem]:
    """List the changes that have no ruling, but for those of issues that were closed. Nothing is fetched or run."""
    with Session(options) as session:
        items = [find_review_item(session, name) for name in record_folders(options.results)]
    return [item for item in items if item.has_change and not item.ruling and not _is_off_the_page(item)]


def restorer(item: ReviewItem) -> Callable[[], None]:
    """Return what puts the matter's ruling back as it is now: an earlier one that has lapsed, or none."""
    path = ruling_path(item.name)
    if path.exists():
        return partial(write_if_changed, path, path.read_bytes())
    return partial(path.unlink, missing_ok=True)


def settle_all(items: Sequence[ReviewItem], options: Options) -> list[RulingResult | HarnessError]:
    """Write and run the recipes of the rulings that stand. One's error does not stop the others."""
    results: list[RulingResult | HarnessError] = []
    for item in (item for item in items if item.ruling):
        try:
            with Session(options) as session:
                results.append(settle(session, item))
        except HarnessError as error:
            results.append(error)
    return results
