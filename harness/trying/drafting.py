"""From a row of the table to a draft: the shortest probe, and a symptom by which its runs say what the gate said."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..judge.claims import is_right
from ..model.record import Change, Side
from ..model.verdict import Verdict
from ..reading.draft import Draft, SymptomKeys
from ..reading.modules import statement_of
from ..reading.outcomes import DIAGNOSTIC, Did, steady, steady_part
from .bench import Program
from .gate import Boundary, Ruled
from .likeness import compare
from .sheet import Sheet
from .table import Place, Result

_LONGEST_VALUE, _MOST_LINES, _MOST_CHANGES = 6000, 20, 3


def own_lines(did: Did, other: Did | None, among: Sequence[str] = ()) -> list[str]:
    """The printed lines that the other outcome lacks, as far as there are any. `among` narrows them."""
    lines = [line.rstrip() for line in did.text.splitlines() if steady(line) in (among or did.lines)]
    return [line for line in lines if other and steady(line) not in other.lines] or lines


def _as_lines(lines: Sequence[str]) -> str:
    return "\n...\n".join([line for line in lines if "~" not in steady(line)][:_MOST_LINES] or lines[:1])


def _symptom(old: Result, new: Did | None, is_shell: bool) -> dict[str, object]:
    """`new` is what the statement does instead on some other release."""
    did, proof = old.did, old.pasted
    if seen := (proof.seen if proof else None) or did.error:
        message = "" if seen.name == "RecursionError" or did.raised_by == "check" else steady_part(seen.message)
        if not did.error and seen.where:
            return {"output": steady_part(f"{seen.name}: {seen.message}")}
        return {"raises" if did.error else "warns": seen.name, "message": message}
    if did.kind != "value":
        return {"hangs": True} if did.kind == "hang" else {"signal": did.text}
    if not is_shell:
        return {"exit": did.status} if did.status else {"prints": did.text.strip("\n")[:_LONGEST_VALUE] or "None"}
    lines = own_lines(did, new, proof.lines if proof else ())
    # A line that is gone shows a fix only if the command then succeeds.
    if (did.status or old.has_failed) and not (new and new.status):
        return {"output": max(map(steady_part, list(filter(DIAGNOSTIC.search, lines)) or lines), key=len)}
    return {"prints": _as_lines(lines)}


def _instead_of(sheet: Sheet, ruled: Ruled, old: Result, is_shell: bool) -> object:
    """What a release must do to count as cured, where ending without the symptom is not enough."""
    assert ruled.row is not None
    table, (program, place) = sheet.table, sheet.step_of(ruled.row)
    if not ruled.right_on:
        said = sheet.case.evidence.said_of(program.reading.steps[place])
        is_last = (place + 1 == len(program.reading.steps) and old.did.kind == "value") or (
            old.did.error and isinstance(statement_of(table.rows[ruled.row].code), ast.Expr)
        )
        wishes = [
            one
            for one in (*said, *(sheet.case.evidence.wishes if is_last else ()))
            if one.label == "wished" and one.text
        ]
        return next(({"raises": one.text} if one.is_error else one.text for one in wishes if not is_shell), None)
    right = table.result(ruled.row, ruled.right_on)
    if right.did.error:
        return {"raises": right.did.error.name}
    if is_shell:
        shown = [*(old.pasted.lines if old.pasted else ()), *set(right.did.lines) - set(old.did.lines)]
        return (
            _as_lines(own_lines(right.did, None, shown))
            if right.did.status or not (old.did.status or old.has_failed)
            else None
        )
    is_needed = right.is_wished or not (old.did.fails or (old.pasted and old.pasted.seen))
    return right.did.text.strip("\n")[:_LONGEST_VALUE] if is_needed else None


def _symptoms(sheet: Sheet, ruled: Ruled) -> tuple[SymptomKeys, ...]:
    """One for each wording that the table has of the row's outcome, so that a rewording bounds no span."""
    assert ruled.row is not None
    table, is_shell = sheet.table, sheet.step_of(ruled.row)[0].reading.is_shell
    results = {place: one.results[ruled.row] for place, one in table.columns.items() if ruled.row in one.results}
    old, other = results[table.start], ruled.right_on or (ruled.change.new if ruled.change else None)
    new = results[other].did if other else None
    found = [_symptom(old, new, is_shell)]
    for one in (one for one in results.values() if compare(old, one, table.topic) == "same"):
        if old.pasted and old.pasted.seen and not old.did.error:
            alike = (warning for warning in one.did.warnings if warning.name == old.pasted.seen.name)
            one = replace(one, pasted=replace(old.pasted, seen=next(alike)))
        wording = _symptom(one, new, is_shell)
        found += [wording] if wording not in found and not (is_shell and "prints" in wording) else []
    right = _instead_of(sheet, ruled, old, is_shell)
    return tuple({key: wanted for key, wanted in (*one.items(), ("instead_of", right)) if wanted} for one in found)


def _shortened(sheet: Sheet, row: int) -> Iterator[tuple[Program, tuple[str, ...]]]:
    """The program up to that row: its own block, then what leads there, then all, each with the errors it excuses."""
    program, target = sheet.step_of(row)
    reading, dids = program.reading, sheet.bench.watch(program, sheet.table.start).dids[0]
    failed = {place: did.errors[0].name for place, did in dids.items() if did.errors and place < target}
    if reading.kind == "session" and not program.setting.launcher:
        needed = [place for place in reading.needed_for(target) if place not in failed]
        for places in dict.fromkeys(map(tuple, (reading.within_block(needed), needed))):
            yield replace(program, reading=reading.only(places)), ()
    # Ranks that left early would keep the others waiting.
    end = len(reading.steps) if program.setting.launcher and dids.get(target, Did("hang", "")).fails else target + 1
    yield replace(program, reading=reading.only(range(end))), tuple(dict.fromkeys(failed.values()))


def described(sheet: Sheet, program: Program) -> Draft:
    report, draft = sheet.case.parsed.report, program.draft
    notes = " ".join([*(() if sheet.case.script else program.reading.in_words()), *draft.notes])
    return replace(
        draft, title=report.title, source=report.address if report.repository else "", notes=(notes,) * bool(notes)
    )


def _drafts(sheet: Sheet, ruled: Ruled) -> Iterator[Draft]:
    assert ruled.row is not None
    table, symptoms = sheet.table, _symptoms(sheet, ruled)
    for short, may_fail in _shortened(sheet, ruled.row):
        draft = replace(described(sheet, short), symptoms=symptoms, may_fail=may_fail)
        if short.reading.is_shell:
            # A command that fails in other words is not clean, unless it is known to fail where the bug is gone.
            others = filter(None, (ruled.right_on, ruled.change.new if ruled.change else None))
            statuses = {0, *(table.result(ruled.row, place).did.status for place in others)}
            draft = replace(draft, exits=tuple(sorted(statuses)) if any(statuses) else ())
        # An expression may fail only when its value is shown, so the session is the fallback.
        is_definition = isinstance(statement_of(table.rows[ruled.row].code), ast.FunctionDef | ast.ClassDef)
        shows_a_value = "prints" in symptoms[0] or isinstance(symptoms[0].get("instead_of"), str)
        if draft.kind == "session" and not (shows_a_value or may_fail or is_definition):
            yield replace(draft, kind="script")
        yield draft


def confirmed_draft(sheet: Sheet, ruled: Ruled) -> Draft | None:
    """The first draft whose runs agree with the table: on the start, and on both sides of a fix or a change."""
    assert ruled.row is not None
    bench, start, (program, place) = sheet.bench, sheet.table.start, sheet.step_of(ruled.row)

    def is_cured(draft: Draft, where: Place) -> bool | None:
        """None if the symptom is still there."""
        entry = bench.run(draft, where, program.series)
        return None if entry.has_sighting else entry.verdict == Verdict.NOT_REPRODUCED and is_right(entry, None)

    def agrees(draft: Draft) -> bool:
        runs = 1 if bench.watch(program, start).steady(place) else 6
        if not (bench.accepts(draft) and bench.run(draft, start, program.series, runs).has_sighting):
            return False
        if ruled.change and ruled.change.new != ruled.right_on and is_cured(draft, ruled.change.new):
            return False
        if ruled.right_on:
            return is_cured(draft, ruled.right_on) is True
        return not ruled.change or is_cured(draft, ruled.change.new) is False

    return next(filter(agrees, _drafts(sheet, ruled)), None)


def changing_draft(sheet: Sheet, change: Boundary) -> Draft:
    """The shortest program whose last step does on both sides what the whole did. It has no symptom."""
    *shorter, (whole, _) = _shortened(sheet, change.rows[0])
    wanted = [sheet.table.result(change.rows[0], place).did.lines for place in (change.old, change.new)]
    for program, _ in shorter:
        dids = [
            sheet.bench.watch(program, one).steady(len(program.reading.steps) - 1) for one in (change.old, change.new)
        ]
        if [did and did.lines for did in dids] == wanted:
            return described(sheet, program)
    return described(sheet, whole)


def quoted(sheet: Sheet, change: Boundary) -> Iterator[Change]:
    """Each statement that changes, with both sides. Of a long output, only the lines that differ."""

    def side(row: int, place: Place, other: Place) -> Side:
        did, theirs = (sheet.table.result(row, one).did for one in (place, other))
        lines = did.in_words().splitlines()
        if len(lines) > 6 and did.kind == theirs.kind == "value" and set(did.lines) != set(theirs.lines):
            lines = own_lines(did, theirs) if set(did.lines) - set(theirs.lines) else ["(none of those lines)"]
        entry = sheet.bench.watch(program := sheet.step_of(row)[0], place).entry
        pins, outcome = sheet.bench.lock(program, entry).versions, "\n".join(lines[:_MOST_LINES])[:2000]
        return Side(version=entry.version, python=entry.python, pins=pins, outcome=outcome)

    for row in list({sheet.table.rows[row].code: row for row in reversed(change.rows)}.values())[::-1][:_MOST_CHANGES]:
        reading, code = sheet.step_of(row)[0].reading, sheet.table.rows[row].code
        statement = {"session": code, "shell": "\n".join(one.code for one in reading.steps)}.get(
            reading.kind, "The script"
        )
        old, new = side(row, change.old, change.new), side(row, change.new, change.old)
        yield Change(statement=statement, old=old, new=new, exact=change.is_exact)
