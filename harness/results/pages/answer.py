"""The answer, which every format shows first: what is wrong, whether it is fixed, and what to do."""

import textwrap
from dataclasses import dataclass
from functools import partial

from packaging.version import Version

from harness.base.model.cell import SIMULATED_GPUS
from harness.base.model.observation import Run
from harness.base.model.record import Entry, Record
from harness.base.model.state import State
from harness.base.model.verdict import AFFECTED, Verdict
from harness.base.text import listed, sentence
from harness.judge import desync
from harness.judge.claims import Claims, claims
from harness.judge.spans import Doubt, Finding, current_blames

from . import remarks, workarounds
from .advice import accept_command
from .blame import describe_cause_between_dates
from .cell_groups import CellGroupNames, describe_versions_briefly
from .changes import change_headline, quote_both_sides
from .facts import Fact, list_facts
from .findings import describe_by_series, describe_newest_fix, describe_regression, describe_start, range_and_fix
from .grid import Grid
from .main_branch import describe_main
from .runs import failing_statement, representative_run, source_lines
from .short_grid import short_grid

DISMISSED = "A maintainer has dismissed the answer."
_MAX_HEADLINE_WORKAROUNDS = 3
_MAX_SOURCE_LINES = 2
_MAX_STATEMENT_LINES = 15
_MAX_OBSTACLES = 2
_EXPLANATION_WIDTH = 100


@dataclass(frozen=True)
class Answer:
    """A record's result, short enough for one screen. Its texts are not yet escaped for any format."""

    title: str
    headline: str
    """For example: "Still open in accelerate 1.16.0, with torchrun. Workaround: cast to float." """
    notes: tuple[str, ...]
    """What the recipe's author wants every reader to know."""
    table: Grid
    omitted_releases: int
    """How many releases are only in the full table."""
    failure: tuple[str, ...]
    """The lines that show the symptom and its place in the source. Without a verdict, they show what prevented one."""
    facts: tuple[Fact, ...]


def build_answer(record: Record) -> Answer:
    """Build the answer for a record."""
    claimed = claims(record)
    names = CellGroupNames(record, [entry for entry in record.cells if entry.was_run])
    table, omitted_releases = short_grid(record)
    return Answer(
        title=record.about.title or record.recipe,
        headline=_headline(record, claimed, names),
        notes=record.about.notes,
        table=table,
        omitted_releases=omitted_releases,
        failure=tuple(_failure_lines(record, claimed)),
        facts=list_facts(record, claimed, names),
    )


def example_cell(record: Record) -> Entry | None:
    """Return the cell that is shown in full: the newest that reproduces the bug, with the most ranks.

    An unreleased commit is chosen only if it has the bug and no release does.
    """
    released = [entry for entry in remarks.current_cells(record) if entry.evidence]
    if any(entry.verdict in AFFECTED for entry in released):
        return max(released, key=_suitability_as_example)
    unreleased = []
    for head in (record.main, record.reported_commit):
        if head:
            unreleased += [entry for entry in head.cells if entry.verdict in AFFECTED]
    return max(unreleased or released, key=_suitability_as_example, default=None)


def _suitability_as_example(entry: Entry) -> tuple[object, ...]:
    ranks = entry.evidence.trial.ranks if entry.evidence else 0
    return entry.verdict == Verdict.REPRODUCED, entry.verdict in AFFECTED, entry.planned, entry.order, ranks


def _headline(record: Record, claimed: Claims, names: CellGroupNames) -> str:
    causes = [describe_cause_between_dates(blame) for blame in current_blames(record)]
    sentences = list(dict.fromkeys(causes))
    sentences.append(_status(record, claimed, names))
    sentences.append(describe_main(claimed))
    sentences.append(_dependency_causes(record, claimed, names))
    working = workarounds.working_names(record, with_candidates=False)
    if working:
        sentences.append(f"Workaround: {listed(working[:_MAX_HEADLINE_WORKAROUNDS], 'or')}.")
    return " ".join(filter(None, sentences))


def _dependency_causes(record: Record, claimed: Claims, names: CellGroupNames) -> str:
    """Name the dependencies that introduced the bug. Empty if none did."""

    def describe_cause(finding: Finding) -> str:
        start = finding.newest.start
        if start and start.doubt is Doubt.DEPENDENCY:
            return describe_start(record, finding.newest)
        return ""

    return sentence(describe_by_series(claimed.affected, describe_cause, names))


def _status(record: Record, claimed: Claims, names: CellGroupNames) -> str:
    """Say whether the releases have the bug, and whether it is fixed."""
    cells = remarks.current_cells(record)
    if claimed.state is State.DISMISSED:
        return DISMISSED
    if claimed.changes:
        return change_headline(record)
    if claimed.searches and not cells:
        return _commit_search_status(claimed)
    if claimed.is_clean:
        clean_versions = [entry.version for entry in cells if entry.verdict == Verdict.NOT_REPRODUCED]
        return f"Not reproduced on {record.subject} {describe_versions_briefly(record, clean_versions)}."
    if claimed.is_undecided:
        return _undecided_status(record, cells)
    if claimed.state is State.OPEN:
        return _open_status(record.subject, claimed, names)
    if claimed.upgrade:
        return _fixed_status(record, fixed_in=claimed.fixed_in, upgrade_to=claimed.upgrade.version)
    fixes = describe_by_series(claimed.affected, partial(describe_newest_fix, record), names)
    if claimed.state is State.CHANGED:
        return f"Not known to be fixed: {record.subject} {fixes}. {_how_to_confirm_change(record, claimed)}"
    return f"Reproduced on {record.subject} {range_and_fix(record).affected}; {fixes}."


def _commit_search_status(claimed: Claims) -> str:
    commits = [f"{search.turn} by {search.commit.hash[:12]}" for search in claimed.searches if search.commit]
    if not commits:
        return "The search could not narrow it down to one commit."
    return sentence(listed(dict.fromkeys(commits)))


def _undecided_status(record: Record, cells: list[Entry]) -> str:
    subject = record.subject
    clean_versions = [entry.version for entry in cells if entry.verdict == Verdict.NOT_REPRODUCED]
    if clean_versions:
        versions = describe_versions_briefly(record, clean_versions)
        return f"Not shown on {SIMULATED_GPUS}, with {subject} {versions}. It may still happen on real ones."
    if any(entry.was_run for entry in cells):
        return f"Could not tell whether {subject} has the bug: its runs failed in another way."
    if cells:
        return f"No release of {subject} could be tested."
    return "No cell has a current verdict."


def _open_status(subject: str, claimed: Claims, names: CellGroupNames) -> str:
    still_open = [finding for finding in claimed.affected if finding.is_open]
    newest = max((finding.newest.affected[-1] for finding in still_open), key=lambda entry: entry.order)
    status = f"Still open in {subject} {newest.version}"
    series_name = names.name_series([finding.series for finding in still_open])
    if series_name:
        status += f", with {series_name}"
    regressions = describe_by_series(still_open, describe_regression, names)
    return f"{status}. {sentence(regressions)}".rstrip()


def _fixed_status(record: Record, *, fixed_in: str | None, upgrade_to: str) -> str:
    if fixed_in:
        status = f"Fixed in {record.subject} {fixed_in}: upgrade."
    else:
        status = f"Gone in {record.subject} {upgrade_to}: upgrade."
    newest_run = max(entry.order for entry in remarks.current_cells(record) if entry.was_run)
    if any(Version(release) > newest_run and release not in record.yanked for release in record.releases):
        status += f" Releases after {newest_run} were not run."
    return status


def _how_to_confirm_change(record: Record, claimed: Claims) -> str:
    """Say how a maintainer declares the new behaviour to be right. `instead_of` can name only one value or error."""
    outcomes = [finding.newest.change.good.outcome for finding in claimed.affected if finding.newest.change]
    is_single_result = all(outcome and outcome.kind in ("value", "error") for outcome in outcomes)
    if is_single_result and not record.about.statements:
        return "If the new result is right, add it to the recipe as `instead_of`."
    return f"If that is the fix, run `{accept_command(record)}`."


def _failure_lines(record: Record, claimed: Claims) -> list[str]:
    if claimed.changes:
        return quote_both_sides(record)
    example = example_cell(record)
    if example and example.verdict in AFFECTED:
        run = representative_run(example)
        if run:
            return _symptom_lines(record, example, run)
    if not claimed.is_undecided:
        return []
    lines = []
    for obstacle in remarks.obstacles(record)[:_MAX_OBSTACLES]:
        lines += str(obstacle).splitlines()
    if example and example.desync:
        lines += desync.describe_in_lines(example.desync)
    return lines


def _symptom_lines(record: Record, entry: Entry, run: Run) -> list[str]:
    if entry.divergence:
        return textwrap.wrap(entry.detail or "", _EXPLANATION_WIDTH)
    if entry.desync:
        # Where a rank failed in the end says less than where the ranks parted.
        is_repeated = entry.detail == desync.describe_in_a_sentence(entry.desync)
        return [*([] if is_repeated else [entry.detail or ""]), *desync.describe_in_lines(entry.desync)]
    indented = list(entry.difference)
    # If several statements are judged, the detail already names each.
    if not record.about.statements:
        indented += failing_statement(record, run).splitlines()[:_MAX_STATEMENT_LINES]
    for source in source_lines(run, record.subject)[:_MAX_SOURCE_LINES]:
        indented.append(f"{source.file}:{source.line}   {source.text}")
    return [entry.detail or "", *(f"  {line}" for line in indented)]
