"""What a command did, in lines for people."""

import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tabulate import tabulate

from harness.base.model.record import Record
from harness.base.model.state import State
from harness.base.model.tracker import Tracker
from harness.base.text import count, one_line, size
from harness.judge.claims import claims
from harness.results.pages import tracker as issues
from harness.results.pages.answer import answer
from harness.results.pages.blame import blame_in_words
from harness.results.pages.cell_groups import spans
from harness.results.pages.contrast import contrasts
from harness.results.pages.findings import overall
from harness.results.pages.grid import column_names, label
from harness.results.pages.overview import state_in_words
from harness.results.pages.summary import summary, without_claim
from harness.results.storage.rulings import ruling_path

if TYPE_CHECKING:
    from harness.commands.bisect import BisectResult
    from harness.commands.check import CheckResult
    from harness.commands.matrix import DryRun
    from harness.pipeline.recheck import RecheckResult
    from harness.pipeline.search.releases import Range
    from harness.reports.answering.saving import TryResult
    from harness.tracker.review_item import ReviewItem, RulingResult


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
        yield one_line(f"{result.recipe}: {did}. {answer(result.record).headline}", 2000)


def _gaps(record: Record, found: "Range") -> Iterator[str]:
    if no_answer := [version for version in found.undecided if version not in found.not_run]:
        yield f"Could not tell: {spans(record, no_answer)}."
    if found.not_run:
        share = f"{len(found.not_run)} of {len(record.releases)} releases"
        yield f"Not run ({share}): {spans(record, found.not_run)}."


def bisect(result: "BisectResult", *, verbose: bool) -> Iterator[str]:
    names = column_names(entry for entry in result.record.cells if entry.is_plain)
    for found in result.ranges if verbose else ():
        where = f"[{names[found.series.series]}] " if len(names) > 1 else ""
        yield from (one_line(where + line, 2000) for line in _gaps(result.record, found))
    yield from (one_line(line, 2000) for line in (*map(blame_in_words, result.blames), *result.notes))


def check(result: "CheckResult", *, verbose: bool) -> Iterator[str]:
    words = {False: "is clean", True: "has the bug", None: "gave no answer"}
    yield one_line(
        f"{result.source} {words[result.has_bug]}" + (f": {result.obstacle}" if result.obstacle else "."), 2000
    )
    names = column_names(result.entries)
    for entry in result.entries:
        yield one_line(f"  {names[entry.series]}: {label(entry)}")
        if verbose or entry.effect != "works":
            yield from (f"    {line}" for line in (entry.detail or "").splitlines())
        yield from (one_line(f"    {remark}") for remark in entry.remarks)


def tried(result: "TryResult") -> Iterator[str]:
    if result.note and claims(result.record).state is State.CHANGED:
        name = shlex.quote(result.record.recipe)
        yield f"If this change is the fix, `repro accept {name}` says so; if not, `repro dismiss {name}`."
    if result.record.ruling:
        yield f"The ruling in {ruling_path(result.record.recipe)} applies. Delete that file to take it back."
    yield from result.notes
    if result.is_cut_short:
        yield "Time was up before the search had ended, so this is what is known so far."
    if result.note:
        yield f"The note to paste: {result.note}"
    if result.recipe and result.note:
        yield f"The recipe, which `repro recheck` now watches: {result.recipe}"
    elif result.recipe:
        yield f"Saved a draft recipe. Once you have given it a symptom: repro matrix {shlex.quote(str(result.recipe))}"


def summary_of(result: "TryResult") -> dict[str, object]:
    record, miss = result.record, result.miss
    if claims(record).of_issue is not State.NOT_SHOWN:
        return summary(record) | {"recipe": str(result.recipe) if result.recipe else None}
    state = State.UNCHANGED if result.state is State.UNCHANGED else State.NOT_SHOWN
    state = State.TROUBLE if result.is_cut_short else state
    said = "Time was up." if result.is_cut_short else result.notes[0] if result.notes else answer(record).headline
    why = {"lacks": miss.lacks, "next": miss.command, "ran": dict(list(miss.tried.items())[-3:])} if miss else {}
    return without_claim(state, said, subject=record.subject, **why)


def settled(result: "RulingResult") -> Iterator[str]:
    name, record = result.ruling.stem, result.record
    if result.is_dismissed:
        yield f"{name}: dismissed, in {result.ruling}."
        if result.row and result.row.commented:
            yield "The next `repro triage --comment` withdraws our comment."
    elif record and record.about.path:
        yield one_line(f"{name}: accepted, in {result.ruling}. {answer(record).headline}", 1000)
        yield f"The recipe, which `repro recheck` now watches: {record.about.path}"
    else:
        yield f"{name}: accepted, in {result.ruling}. No recipe could be made of it, so only `triage` watches it."
    yield from ["The issue has its comment, and is closed."] if result.is_closed else []


def waiting(items: Sequence["ReviewItem"]) -> Iterator[str]:
    """Yield the changes that wait for a ruling, for where there is no terminal to take keys from."""
    for item in items:
        assert item.record
        yield one_line(f"{item.name}: {item.record.about.title or ''}")
        for one in contrasts(item.record):
            sides = f"- {one.old_release}: {one.old}", f"+ {one.new_release}: {one.new}"
            yield from (f"  {one_line(line)}" for line in (one.statement, *sides))
    advice = " Use `repro accept NAME` or `repro dismiss NAME`, or run this in a terminal." if items else ""
    yield f"{count(len(items), 'change')} to rule on.{advice}"


def triage(tracker: Tracker, *, verbose: bool) -> Iterator[str]:
    """Yield a tracker's answer. Without `verbose`, it lists only the issues that call for something to be done."""
    yield issues.headline(tracker)
    shown = [
        row
        for row in issues.in_order(tracker.rows)
        if verbose or row.state in (State.FIXED, State.FIXED_ON_MAIN, State.CHANGED, State.TROUBLE)
    ]
    lines = [
        (
            f"#{row.number}",
            issues.STATES[row.state],
            row.fixed_in or row.changed_in or "",
            f"#{row.same_as}" if row.same_as else "",
            one_line(row.title, 70),
        )
        for row in shown
    ]
    yield from (
        ("", tabulate(lines, ("issue", "state", "in", "same as", "title"), disable_numparse=True)) if lines else ()
    )
    yield from (one_line(f"#{row.number}: {row.said}", 400) for row in shown if row.state is State.TROUBLE)
    yield ""
    if any(row.state is State.CHANGED for row in tracker.rows):
        yield "`repro review` shows each change, and takes one key to accept or dismiss it."
    yield "`repro publish` draws the page, with each issue's evidence."


def overview(records: Sequence[Record]) -> str:
    rows = [(one.recipe, one.subject, state_in_words(one), *overall(one)) for one in records]
    headers = ("recipe", "subject", "state", "affected", "fix")
    return tabulate([[one_line(text) for text in row] for row in rows], headers, disable_numparse=True)
