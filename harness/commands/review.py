"""Find the answers that wait for a ruling, and carry out the rulings that were made on them."""

from collections.abc import Sequence

from harness.base.errors import HarnessError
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
    return [one for one in matters if one.has_change and not one.ruling and not _is_off_the_page(one)]


def take_back(matter: Matter) -> None:
    if matter.ruling:
        ruling_path(matter.name).unlink()


def settle_all(matters: Sequence[Matter], options: Options) -> list[Settled | HarnessError]:
    """Write and run the recipes of the rulings that stand. One's error does not stop the others."""
    results: list[Settled | HarnessError] = []
    for matter in (one for one in matters if one.ruling):
        try:
            with Session(options) as session:
                results.append(settle(session, matter))
        except HarnessError as error:
            results.append(error)
    return results
