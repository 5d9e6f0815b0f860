"""Spell a report's checks as the keys of a recipe, so that the recipe's runs say what the table does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from harness.judge.message_matching import DIAGNOSTIC, is_same_message, normalised, stable_part
from harness.reports.parsing.draft import SymptomKeys
from harness.reports.parsing.outcomes import StatementOutcome
from harness.reports.parsing.output_matcher import OutputMatch
from harness.reports.parsing.reported_output import ReportedOutput

from .checks import Checks
from .equivalence import compare
from .table import Result, Revision
from .table_builder import TableBuilder

_LONGEST_VALUE = 6000
_MOST_LINES = 20


def own_lines(did: StatementOutcome, other: StatementOutcome | None, among: Sequence[str] = ()) -> list[str]:
    """Return the printed lines that the other outcome lacks, as far as there are any. `among` narrows them."""
    lines = [line.rstrip() for line in did.text.splitlines() if normalised(line) in (among or did.lines)]
    return [line for line in lines if other and normalised(line) not in other.lines] or lines


def _as_lines(lines: Sequence[str]) -> str:
    return "\n...\n".join([line for line in lines if "~" not in normalised(line)][:_MOST_LINES] or lines[:1])


def _as_value(did: StatementOutcome) -> str:
    return did.text.strip("\n")[:_LONGEST_VALUE] or "None"


def _only_complains(result: Result, other: StatementOutcome | None) -> bool:
    """Say whether a command's symptom is one line. That it is gone shows a fix only if the command then succeeds."""
    shown = (result.pasted and result.pasted.lines) or result.did.lines
    is_gone = not other or (not other.status and not set(shown) <= set(other.lines))
    return bool(result.did.status or result.has_failed) and is_gone


def _keys(result: Result, other: StatementOutcome | None, *, is_shell: bool) -> dict[str, object]:
    """Spell an outcome as the keys of a symptom. `other` is what the statement does instead on some other release."""
    did = result.did
    seen = (result.pasted and result.pasted.seen) or did.error
    if seen and not did.error and seen.where:
        return {"output": stable_part(f"{seen.name}: {seen.message}")}
    if seen:
        has_stable_message = seen.name != "RecursionError" and did.raised_by != "check"
        message = stable_part(seen.message) if has_stable_message else ""
        return {"raises" if did.error else "warns": seen.name, "message": message}
    if did.kind != "value":
        return {"hangs": True} if did.kind == "hang" else {"signal": did.text}
    if not is_shell:
        return {"exit": did.status} if did.status else {"prints": _as_value(did)}
    lines = own_lines(did, other, result.pasted.lines if result.pasted else ())
    if _only_complains(result, other):
        complaints = list(filter(DIAGNOSTIC.search, lines)) or lines
        return {"output": max(map(stable_part, complaints), key=len, default="")}
    return {"prints": _as_lines(lines)}


def _further_failures(start: Result, first: SymptomKeys) -> list[dict[str, object]]:
    """Spell the pasted warnings and complaints of a row, other than the one that is spelled as `first`."""
    if not start.pasted:
        return []
    warnings = (replace(start, pasted=OutputMatch(True, warning)) for warning in start.pasted.warnings)
    found = [_keys(replace(result, did=StatementOutcome("value", "")), None, is_shell=False) for result in warnings]
    if "output" in first and start.pasted.lines:
        complaints = filter(DIAGNOSTIC.search, own_lines(start.did, None, start.pasted.lines))
        texts = dict.fromkeys(map(stable_part, complaints))
        found += [{"output": text} for text in texts if text and text != first["output"]]
    return found[:_MOST_LINES]


def _wordings(builder: TableBuilder, row: int, *, is_shell: bool) -> Iterator[Result]:
    """Yield the row's outcome at the start, and the same in the words of other releases."""
    table = builder.table
    start = table.result(row)
    yield start
    seen = start.pasted.seen if start.pasted else start.did.error
    for column in table.columns.values():
        result = column.results.get(row)
        if not result or compare(start, result, table.topic) != "same":
            continue
        alike = [other for other in (*result.did.errors, *result.did.warnings) if seen and other.name == seen.name]
        if alike:
            yield replace(result, pasted=OutputMatch(True, alike[0]))
        elif not seen and not is_shell:
            yield result


def _may_be_reworded(builder: TableBuilder, row: int, keys: SymptomKeys) -> bool:
    """Say whether a symptom can match other words too, without matching something else that the run says."""
    start = builder.table.result(row)
    if builder.table.topic.is_wording:
        return False
    if text := keys.get("output"):
        pasted = start.pasted.lines if start.pasted else ()
        others = (line for line in filter(DIAGNOSTIC.search, start.did.text.splitlines()) if str(text) not in line)
        is_alone = all(normalised(line) in pasted for line in others)
        return bool(DIAGNOSTIC.search(str(text))) and is_alone and not _further_failures(start, keys)
    return bool(keys.get("message"))


def _is_covered(keys: SymptomKeys, earlier: Sequence[SymptomKeys]) -> bool:
    def covers(first: SymptomKeys) -> bool:
        if not first.get("any_wording") or "message" not in first or first.keys() != keys.keys():
            return first == keys
        is_same_kind = all(first[key] == keys[key] for key in first if key != "message")
        return is_same_kind and is_same_message(str(first["message"]), str(keys["message"]))

    return any(map(covers, earlier))


def _right(start: Result | None, right: Result | ReportedOutput | None, *, is_shell: bool) -> dict[str, str]:
    """Spell what a row must give. That is nothing where it is enough to end without the symptom."""
    if isinstance(right, ReportedOutput):
        text = _as_lines(right.text.splitlines()) if is_shell else right.text
        return {"raises" if right.is_error else "prints": text} if right.text else {}
    if not right:
        return {}
    if right.did.error:
        return {"raises": right.did.error.name}
    if not is_shell or not start:
        has_failed = bool(start and (start.did.fails or start.has_failed))
        return {"prints": _as_value(right.did)} if right.is_wished or not has_failed else {}
    if _only_complains(start, right.did) and not right.is_wished:
        return {}
    telling = [*(start.pasted.lines if start.pasted else ()), *set(right.did.lines) - set(start.did.lines)]
    return {"prints": _as_lines(own_lines(right.did, None, telling))}


def _given(keys: Mapping[str, object]) -> dict[str, object]:
    return {key: wanted for key, wanted in keys.items() if wanted}


def keys_of(
    builder: TableBuilder, checks: Checks, names: Mapping[int, str], other_on: Revision | None, *, any_wording: bool
) -> tuple[tuple[SymptomKeys, ...], tuple[SymptomKeys, ...]]:
    """Return a recipe's `symptom` and its `expected`.

    `names` has the first line of each row, unless only the last statement is judged. `other_on` is a release on which
    the failing rows do something else.
    """
    table = builder.table
    is_shell = checks.program.interpretation.is_shell
    symptoms: list[SymptomKeys] = []
    expected: list[SymptomKeys] = []
    for row in checks.rows:
        statement = {"statement": names.get(row)}
        right = _right(table.columns[table.start].results.get(row), checks.right.get(row), is_shell=is_shell)
        if row not in checks.failures:
            expected.append(_given(statement | right))
            continue
        other = table.columns[other_on].results.get(row) if other_on else None
        for result in _wordings(builder, row, is_shell=is_shell):
            keys = _keys(result, other.did if other else None, is_shell=is_shell)
            keys["any_wording"] = any_wording and _may_be_reworded(builder, row, keys)
            keys["instead_of"] = right.get("prints") or right
            if not _is_covered(_given(statement | keys), symptoms):
                symptoms.append(_given(statement | keys))
        start = table.result(row)
        further = _further_failures(start, _keys(start, other.did if other else None, is_shell=is_shell))
        # `instead_of` allows an error, and only this demands it.
        if "raises" in right and "prints" not in symptoms[-1]:
            expected.append(_given(statement | right))
        symptoms += [_given(statement | keys | {"part": part}) for part, keys in enumerate(further, 2)]
    expected += [_right(None, said, is_shell=is_shell) for said in checks.loose]
    return tuple(symptoms), tuple(filter(None, expected))
