"""Write a report's checks as a recipe's `symptom` and `expected`, so that the recipe's runs say what the table does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from harness.base.model.observation import ObservedError
from harness.judge.message_matching import DIAGNOSTIC, is_same_message, normalised, stable_part
from harness.reports.parsing.draft import SymptomKeys
from harness.reports.parsing.outcomes import StatementOutcome
from harness.reports.parsing.output_matcher import OutputMatch
from harness.reports.parsing.reported_output import ReportedOutput

from .checks import Checks, Requirement
from .equivalence import compare
from .table import Result, Revision, Table
from .table_builder import TableBuilder

_MOST_CHARACTERS_OF_VALUE = 6000
_MOST_LINES = 20
# What `normalised` puts in place of a path, an address or a time.
_MASK = "~"


def recipe_keys(
    builder: TableBuilder,
    checks: Checks,
    first_lines: Mapping[int, str],
    other_on: Revision | None,
    *,
    any_wording: bool,
) -> tuple[tuple[SymptomKeys, ...], tuple[SymptomKeys, ...]]:
    """Return a recipe's `symptom` and its `expected`.

    `first_lines` names the statement of each row, and is empty if only the last statement is judged. `other_on` is a
    revision on which the failing rows do something else.
    """
    table = builder.table
    is_shell = checks.program.interpretation.is_shell
    symptoms: list[SymptomKeys] = []
    expected: list[SymptomKeys] = []
    for row in checks.rows:
        statement = {"statement": first_lines.get(row)}
        required = _requirement_keys(table.start_results.get(row), checks.required.get(row), is_shell=is_shell)
        if row not in checks.failures:
            expected.append(_without_empty(statement | required))
            continue

        other = _outcome_on(table, row, other_on)
        for result in _wordings(table, row, is_shell=is_shell):
            keys = _symptom_keys(result, other, is_shell=is_shell)
            keys["any_wording"] = any_wording and _may_be_reworded(table, row, keys)
            keys["instead_of"] = required.get("prints") or required
            symptom = _without_empty(statement | keys)
            if not any(_covers(earlier, symptom) for earlier in symptoms):
                symptoms.append(symptom)
        # `instead_of` only allows an error. It takes `expected` to demand one.
        if "raises" in required and "prints" not in symptoms[-1]:
            expected.append(_without_empty(statement | required))

        start = table.result(row)
        further = _further_failures(start, _symptom_keys(start, other, is_shell=is_shell))
        for part, keys in enumerate(further, start=2):
            symptoms.append(_without_empty(statement | keys | {"part": part}))
    expected += [_reported_output_keys(output, is_shell=is_shell) for output in checks.loose]
    return tuple(symptoms), tuple(keys for keys in expected if keys)


def distinctive_lines(
    outcome: StatementOutcome, other: StatementOutcome | None, among: Sequence[str] = ()
) -> list[str]:
    """Return the printed lines that the other outcome lacks, or all of them if there is no such line.

    If `among` has any normalised lines, only those are considered.
    """
    considered = among or outcome.lines
    lines = [line.rstrip() for line in outcome.text.splitlines() if normalised(line) in considered]
    if not other:
        return lines
    return [line for line in lines if normalised(line) not in other.lines] or lines


def _outcome_on(table: Table, row: int, revision: Revision | None) -> StatementOutcome | None:
    if not revision:
        return None
    result = table.columns[revision].results.get(row)
    return result.outcome if result else None


def _symptom_keys(result: Result, other: StatementOutcome | None, *, is_shell: bool) -> dict[str, object]:
    """Return the keys of a symptom for a result. `other` is what the statement does instead on some other release."""
    outcome = result.outcome
    if result.main_error:
        return _error_keys(result.main_error, outcome)
    if outcome.kind == "hang":
        return {"hangs": True}
    if outcome.kind != "value":
        return {"signal": outcome.text}
    if not is_shell:
        if outcome.status:
            return {"exit": outcome.status}
        return {"prints": _as_value(outcome)}

    lines = distinctive_lines(outcome, other, result.pasted_lines)
    if _is_one_line_symptom(result, other):
        diagnostics = [line for line in lines if DIAGNOSTIC.search(line)] or lines
        return {"output": max(map(stable_part, diagnostics), key=len, default="")}
    return {"prints": _as_lines(lines)}


def _error_keys(error: ObservedError, outcome: StatementOutcome) -> dict[str, object]:
    """Return the keys for an error that a statement raised or only logged, or for a warning that it gave."""
    is_only_logged = not outcome.error and error.where
    if is_only_logged:
        return {"output": stable_part(f"{error.name}: {error.message}")}
    has_stable_message = error.name != "RecursionError" and outcome.raised_by != "check"
    message = stable_part(error.message) if has_stable_message else ""
    key = "raises" if outcome.error else "warns"
    return {key: error.name, "message": message}


def _is_one_line_symptom(result: Result, other: StatementOutcome | None) -> bool:
    """Say whether one line is enough as a command's symptom.

    That the line is gone shows a fix only if the command then succeeds.
    """
    if not result.outcome.status and not result.fails_as_reported:
        return False
    if not other:
        return True
    lines = result.pasted_lines or result.outcome.lines
    return not other.status and not set(lines) <= set(other.lines)


def _further_failures(start: Result, first: SymptomKeys) -> list[dict[str, object]]:
    """Return the keys for a row's pasted warnings and diagnostics, other than the one that `first` describes."""
    if not start.pasted:
        return []
    without_error = StatementOutcome("value", "")
    further = [_error_keys(warning, without_error) for warning in start.pasted.warnings]
    if "output" in first and start.pasted.lines:
        lines = distinctive_lines(start.outcome, None, start.pasted.lines)
        diagnostics = dict.fromkeys(stable_part(line) for line in lines if DIAGNOSTIC.search(line))
        further += [{"output": text} for text in diagnostics if text and text != first["output"]]
    return further[:_MOST_LINES]


def _wordings(table: Table, row: int, *, is_shell: bool) -> Iterator[Result]:
    """Yield the row's result at the start, and then the same result as the other releases word it."""
    start = table.result(row)
    yield start
    error = start.pasted.error if start.pasted else start.outcome.error
    for result in table.results_of(row).values():
        if compare(start, result, table.topic) != "same":
            continue
        if error:
            candidates = (*result.outcome.errors, *result.outcome.warnings)
            of_same_class = [other for other in candidates if other.name == error.name]
            if of_same_class:
                yield replace(result, pasted=OutputMatch(is_failure=True, error=of_same_class[0]))
        elif not is_shell:
            yield result


def _may_be_reworded(table: Table, row: int, keys: SymptomKeys) -> bool:
    """Say whether a symptom can match other words too, without matching something else that the run prints."""
    if table.topic.is_about_wording:
        return False
    if not keys.get("output"):
        return bool(keys.get("message"))
    text = str(keys["output"])
    start = table.result(row)
    other_diagnostics = [
        line for line in start.outcome.text.splitlines() if DIAGNOSTIC.search(line) and text not in line
    ]
    if any(normalised(line) not in start.pasted_lines for line in other_diagnostics):
        return False
    return bool(DIAGNOSTIC.search(text)) and not _further_failures(start, keys)


def _covers(earlier: SymptomKeys, later: SymptomKeys) -> bool:
    """Say whether a symptom matches all that a later one does, so that the later one is not needed."""
    allows_other_words = earlier.get("any_wording") and "message" in earlier
    if not allows_other_words or earlier.keys() != later.keys():
        return earlier == later
    is_same_kind = all(earlier[key] == later[key] for key in earlier if key != "message")
    return is_same_kind and is_same_message(str(earlier["message"]), str(later["message"]))


def _requirement_keys(start: Result | None, required: Requirement, *, is_shell: bool) -> dict[str, str]:
    """Return the keys for what a row must give. There are none if it is enough to end without the symptom."""
    if not required:
        return {}
    if isinstance(required, ReportedOutput):
        return _reported_output_keys(required, is_shell=is_shell)
    outcome = required.outcome
    if outcome.error:
        return {"raises": outcome.error.name}
    if not start:
        return {"prints": _as_value(outcome)}
    if not is_shell:
        failed_at_start = start.outcome.fails or start.fails_as_reported
        if failed_at_start and not required.is_expected:
            return {}
        return {"prints": _as_value(outcome)}

    if _is_one_line_symptom(start, outcome) and not required.is_expected:
        return {}
    new_lines = set(outcome.lines) - set(start.outcome.lines)
    return {"prints": _as_lines(distinctive_lines(outcome, None, among=[*start.pasted_lines, *new_lines]))}


def _reported_output_keys(output: ReportedOutput, *, is_shell: bool) -> dict[str, str]:
    """Return the keys for a result that the report expects. There are none for an error that it does not name."""
    if not output.text:
        return {}
    key = "raises" if output.is_error else "prints"
    if is_shell:
        return {key: _as_lines(output.text.splitlines())}
    return {key: output.text}


def _as_lines(lines: Sequence[str]) -> str:
    """Join lines for `prints`, so that others may come between them. Lines that depend on the machine are left out."""
    stable_lines = [line for line in lines if _MASK not in normalised(line)]
    return "\n...\n".join(stable_lines[:_MOST_LINES] or lines[:1])


def _as_value(outcome: StatementOutcome) -> str:
    return outcome.text.strip("\n")[:_MOST_CHARACTERS_OF_VALUE] or "None"


def _without_empty(keys: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in keys.items() if value}
