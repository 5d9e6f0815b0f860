"""Check the answer of a supplied probe: it must call the subject, and must not overrule a failure that was pasted."""

from dataclasses import dataclass, replace

from packaging.version import Version

from harness.base.model.state import State
from harness.base.text import one_line
from harness.reports.parsing.declined import Declined

from .conclusion import Reason
from .context import ReportContext
from .declining import runnable_interpretations
from .equivalence import compare
from .findings import ChangeFound, NothingFound, RecipeFound
from .probe_runner import ProbeRunner
from .reproduction_search import ReproductionSearch
from .subject_called import calls_subject
from .table import Result, Revision, Table
from .table_builder import TableBuilder
from .write_up import write_up


@dataclass(frozen=True)
class _PastedFailures:
    """The table of the report's own code, and those of its rows that fail as the report shows."""

    builder: TableBuilder
    rows: list[int]

    def remaining_on(self, revision: Revision) -> Result | None:
        """Run the code on a revision, and return one of the failures that it still gives there."""
        self.builder.fill(revision)
        table = self.builder.table
        for row in self.rows:
            result = table.columns[revision].results.get(row)
            if result and (result.fails_as_reported or compare(table.result(row), result, table.topic) == "same"):
                return result
        return None


def validate_probe_finding(
    builder: TableBuilder, finding: RecipeFound | ChangeFound
) -> RecipeFound | ChangeFound | NothingFound:
    """Return what a supplied probe found, or what may be claimed in its place. `builder` has the probe's table."""
    context = builder.context
    # A call that the first release refuses reaches the subject once it is fixed.
    revisions = [revision for revision in (builder.table.start, finding.ends_on) if revision]
    if not any(calls_subject(builder, revision) for revision in revisions):
        note = f"No code of {context.subject} ran in the probe, so nothing is claimed."
        reason = Reason.PROBE_MISSES_SUBJECT
        return NothingFound(context=context, state=State.NOT_SHOWN, reason=reason, table=builder.table, notes=(note,))

    pasted = _run_reports_own_code(context, builder.probe_runner)
    if not pasted:
        return finding
    if not finding.ends_on:
        unchecked = (*finding.draft.unchecked, *_missed_by_probe(pasted, builder.table))
        return replace(finding, draft=replace(finding.draft, unchecked=unchecked))

    for revision in (finding.ends_on, builder.table.newest_release_run):
        if not revision:
            continue
        failure = pasted.remaining_on(revision)
        if failure:
            return _overrule_probe(pasted, failure, revision)
    return finding


def still_fails_as_pasted(context: ReportContext, probe_runner: ProbeRunner, release: Version) -> bool:
    """Say whether a report's own code gives a pasted failure on a release, whatever a supplied probe does there."""
    pasted = _run_reports_own_code(context, probe_runner)
    return bool(pasted and pasted.remaining_on(release))


def _run_reports_own_code(context: ReportContext, probe_runner: ProbeRunner) -> _PastedFailures | None:
    """Run a report's code without the probe and the user's symptom. None if no statement fails as pasted."""
    try:
        own_context = context.reopen(replace(context.flags, probe=None, symptom={}), subject=context.subject)
        if not own_context.matcher.shows_a_failure:
            return None
        builder = ReproductionSearch(own_context, probe_runner).find_start(runnable_interpretations(own_context))
    except Declined:
        return None
    table = builder.table
    rows = [row for row, result in table.attempted.items() if result.fails_as_reported]
    rows = [row for row in rows if not table.rows[row].may_be_right]
    return _PastedFailures(builder, rows) if rows else None


def _missed_by_probe(pasted: _PastedFailures, probe_table: Table) -> list[str]:
    """Describe the pasted failures that the probe does not give."""
    in_probe = {result.outcome.describe() for result in probe_table.attempted.values() if result.fails_as_reported}
    in_report = dict.fromkeys(pasted.builder.table.result(row).outcome.describe() for row in pasted.rows)
    return [f"the pasted failure `{one_line(text, 200)}`" for text in in_report if text not in in_probe]


def _overrule_probe(
    pasted: _PastedFailures, failure: Result, revision: Revision
) -> RecipeFound | ChangeFound | NothingFound:
    """Return the answer of the report's own code, with a note on why the probe is not used."""
    note = (
        f"The probe is not used: the report's own code still gives `{one_line(failure.outcome.describe(), 200)}` "
        f"on {pasted.builder.context.subject} {revision}, where the probe no longer fails as it did."
    )
    finding = write_up(pasted.builder)
    return replace(finding, notes=(*finding.notes, note))
