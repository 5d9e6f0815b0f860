"""Spell what the gate concluded of a row as a recipe's symptom, so that the recipe's runs say the same."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.reports.reading.draft import SymptomKeys
from harness.reports.reading.modules import statement_of
from harness.reports.reading.outcomes import DIAGNOSTIC, Did, steady, steady_part
from harness.reports.reading.testimony import Proof

from .gate import Conclusion
from .likeness import compare
from .sheet import Sheet
from .table import Result

_LONGEST_VALUE, _MOST_LINES = 6000, 20


def own_lines(did: Did, other: Did | None, among: Sequence[str] = ()) -> list[str]:
    """Return the printed lines that the other outcome lacks, as far as there are any. `among` narrows them."""
    lines = [line.rstrip() for line in did.text.splitlines() if steady(line) in (among or did.lines)]
    return [line for line in lines if other and steady(line) not in other.lines] or lines


def _as_lines(lines: Sequence[str]) -> str:
    return "\n...\n".join([line for line in lines if "~" not in steady(line)][:_MOST_LINES] or lines[:1])


def _only_complains(result: Result, other: Did | None) -> bool:
    """Say whether a command's symptom is one line. That it is gone shows a fix only if the command then succeeds."""
    shown = result.pasted.lines if result.pasted else result.did.lines
    is_gone = not other or (not other.status and not set(shown) <= set(other.lines))
    return bool(result.did.status or result.has_failed) and is_gone


def _keys(result: Result, other: Did | None, is_shell: bool) -> dict[str, object]:
    """Spell an outcome as the keys of a symptom. `other` is what the statement does instead on some other release."""
    did, proof = result.did, result.pasted
    if seen := (proof.seen if proof else None) or did.error:
        message = "" if seen.name == "RecursionError" or did.raised_by == "check" else steady_part(seen.message)
        if not did.error and seen.where:
            return {"output": steady_part(f"{seen.name}: {seen.message}")}
        return {"raises" if did.error else "warns": seen.name, "message": message}
    if did.kind != "value":
        return {"hangs": True} if did.kind == "hang" else {"signal": did.text}
    if not is_shell:
        return {"exit": did.status} if did.status else {"prints": did.text.strip("\n")[:_LONGEST_VALUE] or "None"}
    lines = own_lines(did, other, proof.lines if proof else ())
    if _only_complains(result, other):
        return {"output": max(map(steady_part, list(filter(DIAGNOSTIC.search, lines)) or lines), key=len, default="")}
    return {"prints": _as_lines(lines)}


def _wordings(sheet: Sheet, row: int, is_shell: bool) -> Iterator[Result]:
    """Yield the row's outcome at the start, and the same in the words of other releases."""
    table = sheet.table
    start = table.result(row)
    yield start
    seen = start.pasted.seen if start.pasted else start.did.error
    for column in table.columns.values():
        if not (one := column.results.get(row)) or compare(start, one, table.topic) != "same":
            continue
        if seen and (own := [other for other in (*one.did.errors, *one.did.warnings) if other.name == seen.name]):
            yield replace(one, pasted=Proof(True, own[0]))
        elif not seen and not is_shell:
            yield one


def _wish(sheet: Sheet, row: int) -> object:
    """Return what the report wishes of a row that no release was seen to get right."""
    program, step, testimony = sheet.step_of(row)[0], sheet.step(row), sheet.case.testimony
    said = [*testimony.said_of(step), *(testimony.wishes if isinstance(statement_of(step.code), ast.Expr) else ())]
    wishes = (one for one in said if one.label == "wished" and one.text and program.reading.kind == "session")
    return next(({"raises": one.text} if one.is_error else one.text for one in wishes), None)


def _right(start: Result, right: Result, is_shell: bool) -> object:
    """Return what a release must do to count as cured, where ending without the symptom is not enough."""
    if right.did.error:
        return {"raises": right.did.error.name}
    if not is_shell:
        has_failed = start.did.fails or start.has_failed
        return right.did.text.strip("\n")[:_LONGEST_VALUE] if right.is_wished or not has_failed else None
    telling = [*(start.pasted.lines if start.pasted else ()), *set(right.did.lines) - set(start.did.lines)]
    return _as_lines(own_lines(right.did, None, telling)) if not _only_complains(start, right.did) else None


def symptoms_of(sheet: Sheet, row: int, conclusion: Conclusion) -> tuple[SymptomKeys, ...]:
    """Return a symptom for each wording that the table has of the row's outcome, so that a rewording bounds no span."""
    table, is_shell = sheet.table, sheet.step_of(row)[0].reading.is_shell
    revision = conclusion.right_on or (conclusion.change.new if conclusion.change else None)
    other = table.result(row, revision) if revision else None
    right = _right(table.result(row), other, is_shell) if other and conclusion.right_on else _wish(sheet, row)
    found = (
        _keys(one, other.did if other else None, is_shell) | {"instead_of": right}
        for one in _wordings(sheet, row, is_shell)
    )
    given = [{key: wanted for key, wanted in keys.items() if wanted} for keys in found]
    return tuple(keys for number, keys in enumerate(given) if keys not in given[:number])
