"""The remarks under a table: what was seen, tried, and in the way."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from harness.base.model.record import Entry, Record
from harness.base.model.verdict import AFFECTED, Verdict
from harness.base.text import count, listed
from harness.judge import confidence
from harness.judge.claims import standing_blames

from .blame import blame_in_words
from .cell_groups import CellGroupNames
from .grid import label, shared_traits

OLDER_THAN_THE_BUG = "does not show the bug, but is older than it"
_MOST_REMARKS = 12
# Addresses, ports and temporary names make no two errors different.
_INCIDENTAL = re.compile(r"0x[0-9a-f]{6,}|(?<=127\.0\.0\.1)\]?:\d+|/tmp/\S+")


@dataclass(frozen=True)
class Remark:
    lead: str
    quoted: str = ""
    """Words that came out of a run."""

    def __str__(self) -> str:
        return f"{self.lead}: {self.quoted}" if self.quoted else self.lead


def current(record: Record) -> list[Entry]:
    """Return the cells that support claims."""
    return [entry for entry in record.cells if entry.is_plain and entry.verdict and not entry.stale]


def _detail(entry: Entry) -> str:
    """Return a cell's detail without the release's own name where that is all that sets it apart, as in "x 1.0 has no
    wheel".
    """
    own = f"{entry.subject} {entry.version} has "
    return (entry.detail or "").replace(own, "the release has ") if entry.reason == "no-wheel" else entry.detail or ""


def _grouped(record: Record, entries: Iterable[Entry], lead: str) -> list[Remark]:
    groups, places = defaultdict(list), CellGroupNames(record)
    for entry in sorted(entries, key=lambda entry: entry.order, reverse=True):
        groups[_INCIDENTAL.sub("", _detail(entry))].append(entry)
    shown = list(groups.values())[:_MOST_REMARKS]
    remarks = [Remark(f"{lead} on {places(group)}", _detail(group[0])) for group in shown]
    more = len(groups) - len(remarks)
    return remarks + ([Remark(f"{lead} in {count(more, 'more way')}; the record has them")] if more else [])


def seen(record: Record) -> list[Remark]:
    return _grouped(record, (entry for entry in current(record) if entry.verdict in AFFECTED), "Seen")


def obstacles(record: Record) -> list[Remark]:
    cells = current(record)
    return [
        *_grouped(record, (entry for entry in cells if entry.verdict == Verdict.OTHER_FAILURE), "Failed otherwise"),
        *_grouped(record, (entry for entry in cells if entry.verdict == Verdict.UNTESTABLE), "Untestable"),
    ]


def tried_remedies(record: Record) -> list[Entry]:
    """Return for each workaround or candidate and each series the newest release that it was tried on."""
    tried = (entry for entry in record.cells if entry.workaround is not None or entry.candidate is not None)
    newest = {
        (entry.workaround, entry.candidate, entry.series): entry for entry in sorted(tried, key=lambda e: e.order)
    }
    order = {name: position for position, name in enumerate(record.about.workarounds)}
    return sorted(newest.values(), key=lambda entry: order.get(entry.workaround or "", len(order)))


def remedies(record: Record, *, settled: bool | None = None) -> list[Remark]:
    """Describe the workarounds and candidates.

    `settled` keeps only those with a current, clear effect, or only the others.
    """
    groups, places = defaultdict(list), CellGroupNames(record)
    for entry in tried_remedies(record):
        if settled is (entry.stale or entry.effect in (None, "inconclusive")):
            continue
        said = entry.detail if entry.effect in ("changes-failure", "inconclusive") and entry.reason else None
        effect = "older" if entry.predates_bug else entry.effect
        groups[entry.workaround, entry.candidate, effect, label(entry), said].append(entry)
    remarks = []
    for (workaround, candidate, found, result, said), entries in groups.items():
        name = f'Workaround "{workaround}"' if candidate is None else f"Candidate {candidate}"
        effects = {
            "works": "works" if candidate is None else "fixes it",
            "no-effect": "has no effect" if candidate is None else "does not fix it",
            "changes-failure": "changes the failure",
            "older": OLDER_THAN_THE_BUG,
        }
        lead = f"{name} {effects.get(found or '', 'is inconclusive')}: {result} on {places(entries)}"
        remarks.append(Remark(lead, said or ""))
    return remarks


def blames(record: Record) -> list[Remark]:
    return list(dict.fromkeys(Remark(blame_in_words(one)) for one in standing_blames(record)))


def lock_notes(record: Record) -> list[Remark]:
    notes = dict.fromkeys(note for entry in current(record) if entry.evidence for note in entry.evidence.notes)
    return list(map(Remark, notes))[:_MOST_REMARKS]


def asides(record: Record) -> list[Remark]:
    """Return what the runs saw that is not the symptom."""
    groups, places = defaultdict(list), CellGroupNames(record)
    for entry in current(record):
        for remark in entry.remarks:
            groups[_INCIDENTAL.sub("", remark)].append((entry, remark))
    kept = list(groups.values())[:_MOST_REMARKS]
    return [Remark(f"On {places([entry for entry, _ in group])}", group[0][1]) for group in kept]


def limits_of_clean(record: Record) -> list[Remark]:
    cells, lines = current(record), []
    if clean := [entry.total for entry in cells if entry.verdict == Verdict.NOT_REPRODUCED and not entry.ratio]:
        lines.append(Remark(confidence.clean_sentence(min(clean)) + "."))
    if clean and not any(entry.reproduced or entry.as_of == "latest" for entry in cells):
        lines.append(Remark("Nothing reproduced. Newer dependencies may bring the bug out; try", "as_of: latest"))
    return lines


def unfinished(record: Record) -> list[Remark]:
    lines = []
    # Only the table's own: a remedy's line says so itself, and no command renews an old experiment.
    if stale := sum(entry.stale for entry in record.cells if entry.is_plain):
        lead = f"Stale, since the recipe, the lock or a rule changed: {count(stale, 'cell')}. To renew them"
        lines.append(Remark(lead, "repro recheck"))
    if waiting := sum(entry.verdict is None for entry in record.cells):
        lines.append(Remark(f"Unfinished: {count(waiting, 'cell')}. To finish them", "repro matrix --resume"))
    return lines


def caveats(record: Record) -> list[Remark]:
    return [*asides(record), *limits_of_clean(record), *unfinished(record), *lock_notes(record)]


def all_remarks(record: Record) -> list[Remark]:
    return [*seen(record), *remedies(record), *blames(record), *obstacles(record), *caveats(record)]


def setting(record: Record) -> str:
    """Say where and how the cells ran."""
    proofs = [entry.evidence for entry in record.cells if entry.evidence and not entry.stale]
    if not proofs:
        return ""
    engines = dict.fromkeys(
        f"{one.engine} {one.engine_version}"
        + (f" (limits not enforced: {', '.join(one.unenforced)})" if one.unenforced else "")
        for one in proofs
    )
    shared = shared_traits(entry for entry in record.cells if entry.is_plain)
    torch = dict.fromkeys(one.torch for one in proofs if one.torch)
    parts = [
        "k/n: the symptom showed in k of n runs",
        "Every cell: " + ", ".join("plain python" if word == "python" else word for word in shared) if shared else "",
        f"Engine: {listed(engines)}. Base: {listed(dict.fromkeys(one.base for one in proofs))}",
        f"torch is {listed(torch, 'or')}" if torch else "",
    ]
    return ". ".join(filter(None, parts)) + "."
