"""What a command did, in lines for people."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tabulate import tabulate

from ..model.record import Entry, Record
from ..reports import sentences, table
from ..reports.grid import column_names, grid, label
from ..text import count, one_line, size

if TYPE_CHECKING:
    from ..commands.bisect import BisectResult, Range
    from ..commands.matrix import DryRun
    from ..commands.recheck import RecheckResult
    from ..commands.try_script import TryResult
    from ..triage.endings import Group


def dry_run(plan: "DryRun") -> Iterator[str]:
    for cell, why in plan.cells:
        yield one_line(cell.describe() + (f": untestable ({why})" if why else ""), 1000)
    download = f"{size(plan.download)} to download" if plan.download else "nothing to download"
    work = f"{count(len(plan.cells), 'cell')} in {count(plan.containers, 'container')}"
    yield f"{work}, before any workaround; {download}."


def recheck(result: "RecheckResult") -> Iterator[str]:
    yield from (one_line(f"NEWS {result.recipe}: {news}", 2000) for news in result.news)
    if result.record and not result.news:
        did = (
            f"ran {count(len({entry.key for entry in result.ran}), 'cell')}, and no verdict changed"
            if result.ran
            else "nothing new"
        )
        yield one_line(f"{result.recipe}: {did}. {sentences.finding(result.record)}", 2000)


def _ends(record: Record, found: "Range") -> Iterator[str]:
    subject = record.subject
    if found.introduced_in:
        yield f"Introduced in {subject} {found.introduced_in}; {found.good_before} is clean."
    elif found.good_before:
        yield f"Introduced after {subject} {found.good_before}, by {found.first_bad}."
    else:
        yield f"The oldest release seen to reproduce is {subject} {found.first_bad}; no clean one was found before it."
    if found.fixed_in:
        yield f"Fixed in {subject} {found.fixed_in}; {found.last_bad} is the last affected."
    elif found.good_after:
        yield f"Affected up to {subject} {found.last_bad}; {found.good_after} is clean. No one release is the fix."
    else:
        yield f"No fix was found: {subject} {found.last_bad} reproduces, and no later release was seen to be clean."
    if no_answer := [version for version in found.undecided if version not in found.not_run]:
        yield f"Could not tell: {sentences.spans(record, no_answer)}."
    if found.not_run:
        share = f"{len(found.not_run)} of {len(record.releases)} releases"
        yield f"Not run ({share}): {sentences.spans(record, found.not_run)}."


def bisect(result: "BisectResult") -> Iterator[str]:
    names = column_names(entry for entry in result.record.cells if entry.is_plain)
    for found in result.ranges:
        where = f"[{names[found.series.series]}] " if len(names) > 1 else ""
        yield from (one_line(where + line, 2000) for line in _ends(result.record, found))
    yield from (one_line(line, 2000) for line in (*map(sentences.blame, result.blames), *result.notes))


def ending_counts(entry: Entry | None, groups: Sequence["Group"]) -> str:
    mine = [(group, group.runs[entry.key]) for group in groups if entry and entry.key in group.runs]
    return one_line(", ".join(f"{group.name} {runs}/{entry and entry.total}" for group, runs in mine) or label(entry))


def endings(result: "TryResult", width: int) -> Iterator[str]:
    record = result.record
    yield table.draw(grid(record), width, lambda entry: ending_counts(entry, result.groups))
    yield ""
    places, by_key = sentences.Places(record), {entry.key: entry for entry in record.cells}
    for group in result.groups:
        where = places([by_key[key] for key in group.runs])
        where += ", though not in every run" * any(runs < by_key[key].total for key, runs in group.runs.items())
        yield one_line(f"- {group.name} on {record.subject} {where}" + (f": {group.said}" if group.said else ""), 2000)
    untestable = (remark for remark in sentences.obstacles(record) if remark.lead.startswith("Untestable"))
    yield from (one_line(f"- {remark}", 2000) for remark in (*untestable, *sentences.lock_notes(record)))


def overview(records: Sequence[Record]) -> str:
    rows = [(one.recipe, one.subject, sentences.state(one), *sentences.overall(one)) for one in records]
    headers = ("recipe", "subject", "state", "affected", "fix")
    return tabulate([[one_line(text) for text in row] for row in rows], headers, disable_numparse=True)
