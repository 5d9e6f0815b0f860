"""What a record says, in words that every format shares."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from packaging.version import Version

from ..judge import counts
from ..judge.claims import Finding, affected_series, findings, standing_blames
from ..model.record import Blame, Entry, Record
from ..model.verdict import AFFECTED, Verdict
from ..text import count, listed
from .grid import column_names, label, shared_traits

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
    """The cells that support claims."""
    return [entry for entry in record.cells if entry.is_plain and entry.verdict and not entry.stale]


def series_findings(record: Record) -> list[Finding]:
    return findings(record.cells, record.releases)


def spans(record: Record, versions: Iterable[str]) -> str:
    """Versions in words. "A to B" is said only if every release between the two is among them."""
    chosen = {Version(version): version for version in versions}
    line = sorted({*map(Version, record.releases), *chosen})
    parts: list[str] = []
    for among, run in groupby(line, lambda version: version in chosen):
        if among:
            names = [chosen[version] for version in run]
            parts += [f"{names[0]} to {names[-1]}"] if len(names) > 2 else names
    return listed(parts)


def affected_range(record: Record, found: Finding) -> str:
    first, last = found.affected[0], found.affected[-1]
    within = [entry for entry in found.entries if first.order <= entry.order <= last.order]
    releases = sum(first.order <= Version(release) <= last.order for release in record.releases)
    if len(within) == len(found.affected) > 3 and releases > len(within):
        return f"{first.version} to {last.version} ({len(within)} of those {releases} releases were run)"
    return spans(record, (entry.version for entry in found.affected))


def is_open(record: Record, found: Finding) -> bool:
    return bool(found.affected and record.releases) and found.affected[-1].order >= Version(record.releases[-1])


def fix_in_words(record: Record, found: Finding) -> str:
    if found.fixed_in:
        return f"fixed in {found.fixed_in}"
    if found.fix:
        return f"fixed after {found.fix.bad.version}, by {found.fix.good.version}"
    return "not fixed in the latest release" if is_open(record, found) else "no fix seen"


def _clause(record: Record, found: Finding) -> str:
    if found.affected:
        verdicts = {entry.verdict for entry in found.affected}
        how = "reproduced in some runs" if verdicts == {Verdict.FLAKY} else "reproduced"
        parts = [f"{how} on {record.subject} {affected_range(record, found)}"]
        if start := found.start:
            exact = f"introduced in {start.bad.version}"
            parts.append(exact if start.exact else f"introduced after {start.good.version}, by {start.bad.version}")
        return ", ".join([*parts, fix_in_words(record, found)])
    if clean := [entry.version for entry in found.entries if entry.verdict == Verdict.NOT_REPRODUCED]:
        return f"not reproduced on {record.subject} {spans(record, clean)}"
    return "could not tell" if any(entry.was_run for entry in found.entries) else "could not be tested"


class Places:
    """Names groups of a record's cells."""

    def __init__(self, record: Record) -> None:
        self._record = record
        plain = {entry.series: entry for entry in record.cells if entry.is_plain}
        self._names = column_names(plain.values())
        self._having = defaultdict(set)
        for series, entry in plain.items():
            for trait in entry.traits().values():
                self._having[trait].add(series)

    def series(self, chosen: Sequence[Hashable]) -> str:
        """Empty if these are all; their one common trait if that tells them from the rest."""
        if not self._names.keys() - chosen:
            return ""
        common = (trait for trait, having in self._having.items() if len(having) > 1 and having == set(chosen))
        names = [self._names[one] for one in self._names if one in chosen]
        shown = [f"[{name}]" if "," in name else name for name in names]
        return next(common, listed(shown if len(shown) <= 4 else [*shown[:3], f"{len(shown) - 3} more series"]))

    def __call__(self, entries: Sequence[Entry]) -> str:
        versions, groups = defaultdict(list), defaultdict(list)
        for entry in entries:
            versions[entry.series].append(entry.version)
        for series, some in versions.items():
            groups[spans(self._record, some)].append(series)
        words = [f"{span} with {names}" if (names := self.series(group)) else span for span, group in groups.items()]
        return "; ".join(words if len(words) <= 3 else [*words[:2], "and more"])


def finding(record: Record) -> str:
    places, groups = Places(record), defaultdict(list)
    found = series_findings(record)
    for one in sorted(found, key=lambda one: (not one.affected, not any(entry.was_run for entry in one.entries))):
        groups[_clause(record, one)].append(one.entries[0].series)
    clauses = ((places.series(group), clause) for clause, group in groups.items())
    sentence = "; ".join(f"with {names}: {clause}" if names else clause for names, clause in clauses)
    return (sentence[:1].upper() + sentence[1:] or "No cell has a current verdict") + "."


def state(record: Record) -> str:
    """One of: open, affected, fixed, not reproduced, undecided."""
    affected = affected_series(series_findings(record))
    if not affected:
        return (
            "not reproduced"
            if any(entry.verdict == Verdict.NOT_REPRODUCED for entry in current(record))
            else "undecided"
        )
    if all(one.fix for one in affected):
        return "fixed"
    return "open" if any(is_open(record, one) for one in affected) else "affected"


def overall(record: Record) -> tuple[str, str]:
    """The affected range and the fix, over all series."""
    affected = affected_series(series_findings(record))
    if not affected:
        return "none seen", "-"
    widest = max(affected, key=lambda one: (len(one.affected), one.affected[-1].order))
    same = len({(one.affected[0].order, one.affected[-1].order) for one in affected}) == 1
    fixes = {fix_in_words(record, one) for one in affected}
    fix = record.fixed_in or (fixes.pop() if len(fixes) == 1 else "differs between series")
    return affected_range(record, widest) + ("" if same else ", in the widest series"), fix


def _detail(entry: Entry) -> str:
    """Without the release's own name where that is all that sets it apart, as in "x 1.0 has no wheel"."""
    own = f"{entry.subject} {entry.version} has "
    return (entry.detail or "").replace(own, "the release has ") if entry.reason == "no-wheel" else entry.detail or ""


def _grouped(record: Record, entries: Iterable[Entry], lead: str) -> list[Remark]:
    groups, places = defaultdict(list), Places(record)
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
    """For each workaround or candidate and each series, the newest release that it was tried on."""
    tried = (entry for entry in record.cells if entry.workaround is not None or entry.candidate is not None)
    newest = {
        (entry.workaround, entry.candidate, entry.series): entry for entry in sorted(tried, key=lambda e: e.order)
    }
    order = {name: place for place, name in enumerate(record.about.workarounds)}
    return sorted(newest.values(), key=lambda entry: order.get(entry.workaround or "", len(order)))


def remedies(record: Record, settled: bool | None = None) -> list[Remark]:
    """`settled` keeps only those with a current, clear effect, or only the others."""
    groups, places = defaultdict(list), Places(record)
    for entry in tried_remedies(record):
        if settled is (entry.stale or entry.effect in (None, "inconclusive")):
            continue
        said = entry.detail if entry.effect in ("changes-failure", "inconclusive") and entry.reason else None
        groups[entry.workaround, entry.candidate, entry.effect, label(entry), said].append(entry)
    remarks = []
    for (workaround, candidate, effect, result, said), entries in groups.items():
        name = f'Workaround "{workaround}"' if candidate is None else f"Candidate {candidate}"
        effects = {
            "works": "works" if candidate is None else "fixes it",
            "no-effect": "has no effect" if candidate is None else "does not fix it",
            "changes-failure": "changes the failure",
        }
        lead = f"{name} {effects.get(effect or '', 'is inconclusive')}: {result} on {places(entries)}"
        remarks.append(Remark(lead, said or ""))
    return remarks


def blame(one: Blame) -> str:
    by_date = one.series.as_of in (one.good, one.bad)
    older_first = one.good < one.bad if by_date else Version(one.good) < Version(one.bad)
    sides = listed([f"{one.good} (clean)", f"{one.bad} (affected)"][:: 1 if older_first else -1])
    return f"Between {'the dependencies of' if by_date else one.series.subject} {sides}: {one.detail}"


def blames(record: Record) -> list[Remark]:
    return list(dict.fromkeys(Remark(blame(one)) for one in standing_blames(record)))


def lock_notes(record: Record) -> list[Remark]:
    notes = dict.fromkeys(note for entry in current(record) if entry.evidence for note in entry.evidence.notes)
    return list(map(Remark, notes))[:_MOST_REMARKS]


def caveats(record: Record) -> list[Remark]:
    cells, lines = current(record), []
    if clean := [entry.total for entry in cells if entry.verdict == Verdict.NOT_REPRODUCED]:
        lines.append(Remark(counts.clean_sentence(min(clean)) + "."))
    if clean and not any(entry.reproduced or entry.as_of == "latest" for entry in cells):
        lines.append(Remark("Nothing reproduced. Newer dependencies may bring the bug out; try", "as_of: latest"))
    # Only the table's own: a remedy's line says so itself, and no command renews an old experiment.
    if stale := sum(entry.stale for entry in record.cells if entry.is_plain):
        lead = f"Stale, since the recipe or the lock changed: {count(stale, 'cell')}. To renew them"
        lines.append(Remark(lead, "repro recheck"))
    if unfinished := sum(entry.verdict is None for entry in record.cells):
        lines.append(Remark(f"Unfinished: {count(unfinished, 'cell')}. To finish them", "repro matrix --resume"))
    return [*lines, *lock_notes(record)]


def remarks(record: Record) -> list[Remark]:
    return [*seen(record), *remedies(record), *blames(record), *obstacles(record), *caveats(record)]


def setting(record: Record) -> str:
    """Where and how the cells ran."""
    proofs = [entry.evidence for entry in record.cells if entry.evidence and not entry.stale]
    if not proofs:
        return ""
    engines = dict.fromkeys(
        f"{one.engine} {one.engine_version}"
        + (f" (limits not enforced: {', '.join(one.unenforced)})" * bool(one.unenforced))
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
