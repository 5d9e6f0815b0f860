"""Every recipe on one line: results/README.md, and the site's index."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote

from harness.base.model.record import Record
from harness.base.model.state import State
from harness.judge.claims import claims

from . import markdown as md
from .answer import Answer, answer
from .findings import overall

_HEADINGS = {
    "open": "Open",
    "affected": "Reproduced, with no fix claimed",
    "changed": "Changed: a person must look",
    "fixed": "Fixed",
    "not reproduced": "Not reproduced",
    "undecided": "Undecided",
}


def state_in_words(record: Record) -> str:
    """Name a record's state as the overview, the site and its badges do."""
    claimed = claims(record)
    if claimed.state is State.NOT_SHOWN:
        return "not reproduced" if claimed.is_clean else "undecided"
    return "affected" if claimed.state is State.REPRODUCED else claimed.state.value


@dataclass(frozen=True)
class Summary:
    record: Record
    folder: str
    """As part of a URL."""
    state: str
    """As the pages name it."""
    answer: Answer
    affected: str
    fix: str
    checked: str

    @classmethod
    def of(cls, folder: str, record: Record) -> Self:
        checked = (record.checked or "-")[:10]
        return cls(record, quote(folder, safe=""), state_in_words(record), answer(record), *overall(record), checked)


def by_state(summaries: Sequence[Summary]) -> dict[str, list[Summary]]:
    """Group recipes under their headings, with what is open first."""
    groups = {heading: [one for one in summaries if one.state == name] for name, heading in _HEADINGS.items()}
    return {heading: group for heading, group in groups.items() if group}


def overview(summaries: Sequence[Summary], tables: Mapping[str, str], notes: Mapping[str, str]) -> str:
    """Write the README of the results folder. `tables` and `notes` give the file names in each recipe's folder."""
    parts = ["# Results"]
    for heading, group in by_state(summaries).items():
        rows = [
            [
                f"[{md.text(one.answer.title)}]({one.folder}/{tables[one.folder]})",
                *map(md.text, (one.answer.headline, one.affected, one.checked)),
                f"[note]({one.folder}/{notes[one.folder]})",
            ]
            for one in group
        ]
        parts += [f"## {heading}", md.table(["bug", "answer", "affected", "checked", "evidence"], rows)]
    return md.document(*parts, "`repro publish` draws this page from the records.")
