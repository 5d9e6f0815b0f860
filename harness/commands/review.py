"""Find the answers that wait for a ruling, and carry out the rulings that a maintainer makes on them."""

from collections.abc import Callable, Sequence
from functools import partial

from harness.base.errors import HarnessError
from harness.base.host.disk import write_if_changed
from harness.pipeline.session import Options, Session
from harness.results.storage.records import record_folders
from harness.results.storage.rulings import ruling_path
from harness.tracker.review_item import ReviewItem, RulingResult, apply_ruling, find_review_item


def _is_closed_issue(item: ReviewItem) -> bool:
    """Say whether an item came from a tracker that no longer lists its issue."""
    if not item.row or not item.tracker:
        return False
    return item.row.number not in item.tracker.numbers()


def list_pending_changes(options: Options) -> list[ReviewItem]:
    """List the changes that have no ruling, except those of closed issues. Nothing is fetched or run."""
    with Session(options) as session:
        items = [find_review_item(session, name) for name in record_folders(options.results)]
    return [item for item in items if item.has_change and not item.ruling and not _is_closed_issue(item)]


def make_undo(item: ReviewItem) -> Callable[[], None]:
    """Return a function that undoes a later ruling on the item. It restores the expired ruling, if there is one."""
    path = ruling_path(item.name)
    if path.exists():
        return partial(write_if_changed, path, path.read_bytes())
    return partial(path.unlink, missing_ok=True)


def apply_rulings(items: Sequence[ReviewItem], options: Options) -> list[RulingResult | HarnessError]:
    """Carry out the ruling of each item that has one: write its recipe, and run it.

    An error in one item becomes its result, and does not stop the others.
    """
    results: list[RulingResult | HarnessError] = []
    for item in items:
        if not item.ruling:
            continue
        try:
            with Session(options) as session:
                results.append(apply_ruling(session, item))
        except HarnessError as error:
            results.append(error)
    return results
