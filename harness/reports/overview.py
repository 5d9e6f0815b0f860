"""Every recipe on one line: results/README.md, and the site's index."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from urllib.parse import quote

from ..model.record import Record
from . import markdown as md
from . import sentences

NOTE_FILE = "evidence.md"


@dataclass(frozen=True)
class Summary:
    record: Record
    folder: str
    """As part of a URL."""
    state: str
    affected: str
    fix: str
    checked: str

    @classmethod
    def of(cls, folder: str, record: Record) -> Self:
        affected, fix = sentences.overall(record)
        return cls(record, quote(folder, safe=""), sentences.state(record), affected, fix, (record.checked or "-")[:10])


def overview(lines: Sequence[Summary]) -> str:
    rows = [
        [
            f"[{md.text(line.record.recipe)}]({line.folder}/README.md)",
            *map(
                md.text,
                (line.record.about.title or "", line.record.subject, line.state, line.affected, line.fix, line.checked),
            ),
            f"[note]({line.folder}/{NOTE_FILE})",
        ]
        for line in lines
    ]
    return md.document(
        "# Results",
        md.table(["recipe", "bug", "subject", "state", "affected", "fix", "checked", "evidence"], rows),
        "`repro publish` draws this page from the records.",
    )
