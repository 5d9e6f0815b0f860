"""Find the errors that a report pastes and no run shows. While there is one, nothing is called fixed. Runs nothing."""

import re

from harness.base.model.observation import ObservedError
from harness.judge.message_matching import first_line, is_reworded, normalised
from harness.reports.parsing.output_matcher import errors_in

from .context import ReportContext
from .table import Table

_QUOTED_TEXT_OR_NUMBER = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\d+""")


def errors_not_shown(context: ReportContext, table: Table) -> tuple[str, ...]:
    """Return the errors and crashes that the report pastes, and that no statement gives at the start."""
    if context.flags.probe or context.flags.symptom:
        return ()
    missed = [*_missed_below_statements(table), *_missed_anywhere(context, table)]
    any_fails_as_pasted = any(result.outcome.fails and result.pasted for result in table.start_results.values())
    if context.matcher.crash and not any_fails_as_pasted:
        missed.append(context.matcher.crash)
    return tuple(dict.fromkeys(missed))


def _missed_below_statements(table: Table) -> list[str]:
    """Return the errors that are pasted right below a statement which does not give them."""
    failing_codes = {table.rows[row].code for row, result in table.start_results.items() if result.fails_as_reported}
    missed = []
    for number in table.unmatched_rows:
        row = table.rows[number]
        errors = errors_in(row.pasted)
        if errors and row.code not in failing_codes:
            missed.append(errors[-1])
    return missed


def _missed_anywhere(context: ReportContext, table: Table) -> list[str]:
    """Return the last error of each pasted traceback of which no statement raises or prints any error.

    Such a traceback may come from other code than the example, so a similar message is enough.
    """
    outcomes = [result.outcome for result in table.start_results.values()]
    observed = {error for outcome in outcomes for error in (*outcome.errors, *outcome.warnings)}
    printed = "\n".join(outcome.text for outcome in outcomes if not outcome.error)
    missed = []
    for chain in context.matcher.error_chains:
        if any(pasted.partition(":")[0] in printed for pasted in chain):
            continue
        if not any(_is_similar(pasted, error) for pasted in chain for error in observed):
            missed.append(chain[-1])
    return missed


def _is_similar(pasted: str, observed: ObservedError) -> bool:
    """Say whether a pasted error is the observed one, apart from the names that it quotes and some of its words."""
    name, _, message = pasted.partition(":")
    return name == observed.name and is_reworded(_without_details(message), _without_details(observed.message))


def _without_details(message: str) -> str:
    return _QUOTED_TEXT_OR_NUMBER.sub("name", normalised(first_line(message)))
