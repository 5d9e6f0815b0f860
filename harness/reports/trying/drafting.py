"""From a row of the table to a draft: the shortest probe whose runs agree with the table."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from harness.base.model.record import Change, Side
from harness.base.model.verdict import Verdict
from harness.judge.claims import is_right
from harness.reports.reading.draft import Draft, WantedReleases
from harness.reports.reading.modules import statement_of

from .bench import Program
from .columns import RowBoundary
from .gate import Conclusion
from .sheet import Sheet
from .symptom import own_lines, symptoms_of
from .table import Revision

_MOST_LINES, _MOST_CHANGES = 20, 3


def _shortened(sheet: Sheet, row: int) -> Iterator[tuple[Program, tuple[str, ...]]]:
    """Yield the program up to that row: its own block, then what leads there, then all, each with the errors it
    excuses.
    """
    program, target = sheet.step_of(row)
    reading, dids = program.reading, sheet.bench.watch(program, sheet.table.start).dids[0]
    failed = {position: did.errors[0].name for position, did in dids.items() if did.errors and position < target}
    if reading.kind == "session" and not program.setting.launcher:
        needed = [position for position in reading.needed_for(target) if position not in failed]
        for positions in dict.fromkeys(map(tuple, (reading.within_block(needed), needed))):
            yield replace(program, reading=reading.only(positions)), ()
    # Ranks that left early would keep the others waiting.
    end = len(reading.steps) if program.setting.launcher and sheet.table.result(row).did.fails else target + 1
    yield replace(program, reading=reading.only(range(end))), tuple(dict.fromkeys(failed.values()))


def described(sheet: Sheet, program: Program) -> Draft:
    report, draft = sheet.case.parsed.report, program.draft
    notes = " ".join([*(() if sheet.case.script else program.reading.in_words()), *draft.notes])
    return replace(
        draft, title=report.title, source=report.address if report.repository else "", notes=(notes,) * bool(notes)
    )


def _drafts(sheet: Sheet, row: int, conclusion: Conclusion) -> Iterator[Draft]:
    table, symptoms = sheet.table, symptoms_of(sheet, row, conclusion)
    for short, may_fail in _shortened(sheet, row):
        draft = replace(described(sheet, short), symptoms=symptoms, may_fail=may_fail)
        if short.reading.is_shell:
            # A command that fails in other words is not clean, unless it is known to fail where the bug is gone.
            others = filter(None, (conclusion.right_on, conclusion.change.new if conclusion.change else None))
            statuses = {0, *(table.result(row, revision).did.status for revision in others)}
            draft = replace(draft, exits=tuple(sorted(statuses)) if any(statuses) else ())
        # An expression may fail only when its value is shown, so the session is the fallback.
        is_definition = isinstance(statement_of(table.rows[row].code), ast.FunctionDef | ast.ClassDef)
        shows_a_value = "prints" in symptoms[0] or isinstance(symptoms[0].get("instead_of"), str)
        if draft.kind == "session" and not (shows_a_value or may_fail or is_definition):
            yield replace(draft, kind="script")
        yield draft


def confirmed_draft(sheet: Sheet, row: int, conclusion: Conclusion) -> Draft | None:
    """Return the first draft whose runs agree with the table: on the start, and on both sides of a fix or a change."""
    bench, start, (program, position) = sheet.bench, sheet.table.start, sheet.step_of(row)

    def is_cured(draft: Draft, where: Revision) -> bool | None:
        """Say whether a draft is clean and right on a revision. None if the symptom is still there."""
        entry = bench.run(draft, where, program.series)
        return None if entry.has_sighting else entry.verdict == Verdict.NOT_REPRODUCED and is_right(entry, None)

    def agrees(draft: Draft) -> bool:
        runs = 1 if bench.watch(program, start).steady(position) else 6
        if not (bench.accepts(draft) and bench.run(draft, start, program.series, runs).has_sighting):
            return False
        if (
            conclusion.change
            and conclusion.change.new != conclusion.right_on
            and is_cured(draft, conclusion.change.new)
        ):
            return False
        if conclusion.right_on:
            return is_cured(draft, conclusion.right_on) is True
        return not conclusion.change or is_cured(draft, conclusion.change.new) is False

    return next(filter(agrees, _drafts(sheet, row, conclusion)), None)


def accepting_draft(sheet: Sheet, change: RowBoundary) -> Draft | None:
    """Return the recipe that calls a change the fix: the old outcome is its symptom, and the new one is right."""
    row, is_released = change.rows[0], isinstance(change.old, Version) and isinstance(change.new, Version)
    draft = confirmed_draft(sheet, row, Conclusion("fixed", row, change, change, change.new)) if is_released else None
    if not draft or draft.beside:
        return None
    ends = WantedReleases((str(change.old), str(change.new), "latest"))
    return replace(draft, matrix={**draft.matrix, next(iter(draft.matrix)): ends})


def changing_draft(sheet: Sheet, change: RowBoundary) -> Draft:
    """Return the shortest program whose last step does on both sides what the whole did. It has no symptom."""
    *shorter, (whole, _) = _shortened(sheet, change.rows[0])
    wanted = [sheet.table.result(change.rows[0], revision).did.lines for revision in (change.old, change.new)]
    for program, _ in shorter:
        dids = [
            sheet.bench.watch(program, one).steady(len(program.reading.steps) - 1) for one in (change.old, change.new)
        ]
        if [did and did.lines for did in dids] == wanted:
            return described(sheet, program)
    return described(sheet, whole)


def quoted(sheet: Sheet, change: RowBoundary) -> Iterator[Change]:
    """Yield each statement that changes, with both sides. Of a long output, only the lines that differ."""

    def side(row: int, revision: Revision, other: Revision) -> Side:
        did, theirs = (sheet.table.result(row, one).did for one in (revision, other))
        lines = did.in_words().splitlines()
        if len(lines) > 6 and did.kind == theirs.kind == "value" and set(did.lines) != set(theirs.lines):
            lines = own_lines(did, theirs) if set(did.lines) - set(theirs.lines) else ["(none of those lines)"]
        entry = sheet.bench.watch(program := sheet.step_of(row)[0], revision).entry
        pins, outcome = sheet.bench.lock(program, entry).versions, "\n".join(lines[:_MOST_LINES])[:2000]
        return Side(version=entry.version, python=entry.python, pins=pins, outcome=outcome)

    by_code = {sheet.table.rows[row].code: row for row in reversed(change.rows)}
    for row in sorted(by_code.values(), key=change.rows.index)[:_MOST_CHANGES]:
        reading = sheet.step_of(row)[0].reading
        steps = [one.code for one in reading.steps] if reading.is_shell else [sheet.table.rows[row].code]
        old, new = side(row, change.old, change.new), side(row, change.new, change.old)
        yield Change(
            statement="The script" if sheet.case.script else "\n".join(steps), old=old, new=new, exact=change.is_exact
        )
