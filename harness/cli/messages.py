"""The sentences that each command prints besides its table."""

import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tabulate import tabulate

from harness.base.model.record import Record
from harness.base.model.state import State
from harness.base.model.tracker import IssueAnswer, Tracker
from harness.base.text import count, format_size, one_line
from harness.judge.claims import claims
from harness.results.pages import tracker as tracker_page
from harness.results.pages.answer import build_answer
from harness.results.pages.blame import describe_blame
from harness.results.pages.cell_groups import describe_versions
from harness.results.pages.contrast import contrasts
from harness.results.pages.findings import range_and_fix
from harness.results.pages.grid import column_names, label
from harness.results.pages.overview import state_in_words
from harness.results.pages.summary import summary, summary_without_claim
from harness.results.storage.rulings import ruling_path

if TYPE_CHECKING:
    from harness.commands.bisect import BisectResult
    from harness.commands.check import CheckResult
    from harness.commands.matrix import DryRun
    from harness.pipeline.recheck import RecheckResult
    from harness.pipeline.search.releases import Range
    from harness.reports.answering.saving import TryResult
    from harness.tracker.review_item import ReviewItem, RulingResult


# A stranger's text is cut to this length in a line.
_MAX_LINE_LENGTH = 2000
_STATES_TO_ACT_ON = (State.FIXED, State.FIXED_ON_MAIN, State.CHANGED, State.TROUBLE)


def _line(text: str) -> str:
    return one_line(text, _MAX_LINE_LENGTH)


def dry_run(plan: "DryRun") -> Iterator[str]:
    for cell, untestable_reason in plan.cells:
        if untestable_reason:
            yield _line(f"{cell.describe()}: untestable ({untestable_reason})")
        else:
            yield _line(cell.describe())
    cells = count(len(plan.cells), "cell")
    containers = count(plan.containers, "container")
    download = format_size(plan.download_bytes) if plan.download_bytes else "nothing"
    yield f"{cells} in {containers}, not counting workarounds; {download} to download."


def recheck(result: "RecheckResult") -> Iterator[str]:
    # Workflows search the output for this prefix.
    for change in result.news:
        yield _line(f"NEWS {result.recipe}: {change}")
    if result.news or not result.record:
        return
    headline = build_answer(result.record).headline
    if result.ran:
        cells = count(len({entry.key for entry in result.ran}), "cell")
        yield _line(f"{result.recipe}: ran {cells}, and no verdict changed. {headline}")
    else:
        yield _line(f"{result.recipe}: nothing new. {headline}")


def _gaps(record: Record, affected_range: "Range") -> Iterator[str]:
    """List the releases about which a search has no verdict."""
    not_run = affected_range.not_run
    undecided = [version for version in affected_range.undecided if version not in not_run]
    if undecided:
        yield f"Could not tell: {describe_versions(record, undecided)}."
    if not_run:
        yield f"Not run ({len(not_run)} of {len(record.releases)} releases): {describe_versions(record, not_run)}."


def bisect(result: "BisectResult", *, verbose: bool) -> Iterator[str]:
    if verbose:
        names = column_names(entry for entry in result.record.cells if entry.is_plain)
        for affected_range in result.ranges:
            prefix = ""
            if len(names) > 1:
                prefix = f"[{names[affected_range.series.series]}] "
            for gap in _gaps(result.record, affected_range):
                yield _line(prefix + gap)
    for blame in result.blames:
        yield _line(describe_blame(blame))
    for note in result.notes:
        yield _line(note)


def check(result: "CheckResult", *, verbose: bool) -> Iterator[str]:
    verdict = {False: "is clean", True: "has the bug", None: "gave no answer"}[result.has_bug]
    if result.obstacle:
        yield _line(f"{result.source} {verdict}: {result.obstacle}")
    else:
        yield _line(f"{result.source} {verdict}.")
    names = column_names(result.entries)
    for entry in result.entries:
        yield one_line(f"  {names[entry.series]}: {label(entry)}")
        if entry.detail and (verbose or entry.effect != "works"):
            for line in entry.detail.splitlines():
                yield f"    {line}"
        for remark in entry.remarks:
            yield one_line(f"    {remark}")


def try_result(result: "TryResult") -> Iterator[str]:
    record = result.record
    if result.note and claims(record).state is State.CHANGED:
        name = shlex.quote(record.recipe)
        yield f"If this change is the fix, run `repro accept {name}`. If it is not, run `repro dismiss {name}`."
    if record.ruling:
        yield f"The ruling in {ruling_path(record.recipe)} applies. Delete that file to undo it."
    yield from result.notes
    if result.is_cut_short:
        yield "The time limit ended the search early, so this is what is known so far."
    if result.note:
        yield f"A note to paste into the issue: {result.note}"
    if result.recipe and result.note:
        yield f"The recipe, which `repro recheck` runs on each new release: {result.recipe}"
    elif result.recipe:
        yield f"Saved a draft recipe. Once you have given it a symptom: repro matrix {shlex.quote(str(result.recipe))}"


def try_summary(result: "TryResult") -> dict[str, object]:
    """Return what `try --format summary` prints."""
    record = result.record
    if claims(record).issue_state is not State.NOT_SHOWN:
        recipe = str(result.recipe) if result.recipe else None
        return summary(record) | {"recipe": recipe}

    state = State.UNCHANGED if result.state is State.UNCHANGED else State.NOT_SHOWN
    if result.is_cut_short:
        state = State.TROUBLE
        sentence = "The time limit ended the search early."
    elif result.notes:
        sentence = result.notes[0]
    else:
        sentence = build_answer(record).headline
    no_claim = result.no_claim
    if not no_claim:
        return summary_without_claim(state, sentence, subject=record.subject)
    last_runs = dict(list(no_claim.tried.items())[-3:])
    return summary_without_claim(
        state, sentence, subject=record.subject, lacks=no_claim.lacks, next=no_claim.command, ran=last_runs
    )


def ruling(result: "RulingResult") -> Iterator[str]:
    name = result.ruling.stem
    record = result.record
    if result.is_dismissed:
        yield f"{name}: dismissed, in {result.ruling}."
        if result.row and result.row.commented:
            yield "The next `repro triage --comment` withdraws the comment on the issue."
    elif record and record.about.path:
        yield _line(f"{name}: accepted, in {result.ruling}. {build_answer(record).headline}")
        yield f"The recipe, which `repro recheck` runs on each new release: {record.about.path}"
    else:
        yield f"{name}: accepted, in {result.ruling}. No recipe could be saved, so only `repro triage` checks it again."
    if result.is_closed:
        yield "Commented on the issue, and closed it."


def pending_reviews(items: Sequence["ReviewItem"]) -> Iterator[str]:
    """List the changes that wait for a ruling. This replaces the review screen where there is no terminal."""
    for item in items:
        assert item.record
        yield one_line(f"{item.name}: {item.record.about.title or ''}")
        for contrast in contrasts(item.record):
            yield "  " + one_line(contrast.statement)
            yield "  " + one_line(f"- {contrast.old_release}: {contrast.old}")
            yield "  " + one_line(f"+ {contrast.new_release}: {contrast.new}")
    total = f"{count(len(items), 'change')} to rule on."
    if items:
        yield f"{total} Use `repro accept NAME` or `repro dismiss NAME`, or run this in a terminal."
    else:
        yield total


def _issue_table(rows: Sequence[IssueAnswer]) -> str:
    lines = []
    for row in rows:
        release = row.fixed_in or row.changed_in or ""
        duplicate = f"#{row.same_as}" if row.same_as else ""
        lines.append(
            (f"#{row.number}", tracker_page.STATE_LABELS[row.state], release, duplicate, one_line(row.title, 70))
        )
    return tabulate(lines, ("issue", "state", "in", "same as", "title"), disable_numparse=True)


def triage(tracker: Tracker, *, verbose: bool) -> Iterator[str]:
    """Sum up a tracker. Without `verbose`, list only the issues on which the maintainer should act."""
    yield tracker_page.headline(tracker)
    rows = tracker_page.sorted_issues(tracker.rows)
    if not verbose:
        rows = [row for row in rows if row.state in _STATES_TO_ACT_ON]
    if rows:
        yield ""
        yield _issue_table(rows)
    for row in rows:
        if row.state is State.TROUBLE:
            yield one_line(f"#{row.number}: {row.said}", 400)
    yield ""
    if any(row.state is State.CHANGED for row in rows):
        yield "`repro review` shows each change, and lets you accept or dismiss it with one key."
    yield "`repro publish` writes a web page with each issue's evidence."


def overview(records: Sequence[Record]) -> str:
    """Return a table with one line for each record."""
    rows = []
    for record in records:
        cells = (record.recipe, record.subject, state_in_words(record), *range_and_fix(record))
        rows.append([one_line(text) for text in cells])
    return tabulate(rows, ("recipe", "subject", "state", "affected", "fix"), disable_numparse=True)
