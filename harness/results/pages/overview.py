"""The overview of all recipes, with one line for each: results/README.md, and the site's index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote

from harness.base.model.record import Record
from harness.base.model.state import State
from harness.judge.claims import claims

from . import markdown as md
from .answer import Answer, build_answer
from .findings import range_and_fix

# The heading for each result of `state_in_words`, in the order of the page.
_HEADINGS = {
    "open": "Open",
    "affected": "Reproduced, with no fix claimed",
    "changed": "Changed: needs a review",
    "fixed": "Fixed",
    "not reproduced": "Not reproduced",
    "undecided": "Undecided",
}


def state_in_words(record: Record) -> str:
    """Name a record's state as the overview, the site and its badges do."""
    claimed = claims(record)
    if claimed.state is State.NOT_SHOWN:
        return "not reproduced" if claimed.is_clean else "undecided"
    if claimed.state is State.REPRODUCED:
        return "affected"
    return claimed.state.value


@dataclass(frozen=True)
class Summary:
    """What the overview and the site show about one recipe."""

    record: Record
    folder: str
    """The name of the recipe's folder, quoted for a URL."""
    state: str
    """The result of `state_in_words`."""
    answer: Answer
    affected: str
    """The affected releases, in words."""
    checked: str
    """The day of the last check."""

    @classmethod
    def from_record(cls, folder: str, record: Record) -> Self:
        return cls(
            record=record,
            folder=quote(folder, safe=""),
            state=state_in_words(record),
            answer=build_answer(record),
            affected=range_and_fix(record).affected,
            checked=(record.checked or "-")[:10],
        )


def group_by_heading(summaries: Sequence[Summary]) -> dict[str, list[Summary]]:
    """Group recipes under the headings of their states, with the open ones first."""
    groups = {}
    for state, heading in _HEADINGS.items():
        group = [summary for summary in summaries if summary.state == state]
        if group:
            groups[heading] = group
    return groups


def overview(summaries: Sequence[Summary], *, table_files: Mapping[str, str], note_files: Mapping[str, str]) -> str:
    """Return the README of the results folder. The mappings give the names of the files in each `Summary.folder`."""

    def row(summary: Summary) -> list[str]:
        folder = summary.folder
        return [
            f"[{md.text(summary.answer.title)}]({folder}/{table_files[folder]})",
            md.text(summary.answer.headline),
            md.text(summary.affected),
            md.text(summary.checked),
            f"[note]({folder}/{note_files[folder]})",
        ]

    parts = ["# Results"]
    for heading, group in group_by_heading(summaries).items():
        parts.append(f"## {heading}")
        parts.append(md.table(["bug", "answer", "affected", "checked", "evidence"], [row(item) for item in group]))
    return md.document(*parts, "`repro publish` generates this page from the records.")
