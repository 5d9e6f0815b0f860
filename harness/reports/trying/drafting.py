"""From a conclusion to a draft: the shortest probe that holds all its checks, and whose runs agree with the table."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from harness.base.model.record import Change, Entry, Side
from harness.base.model.verdict import Verdict
from harness.inside.events import LONGEST_STATEMENT
from harness.judge.claims import is_right
from harness.reports.reading.draft import Draft, WantedReleases
from harness.reports.reading.modules import reads, statement_of
from harness.reports.reading.reading import Reading

from .bench import Program
from .checks import Checks
from .columns import RowBoundary
from .sheet import Sheet
from .symptom import keys_of, own_lines
from .table import Revision

_MOST_LINES = 20
_MOST_CHANGES = 3
# A flaky failure gets this many runs to show again.
_RUNS_IF_FLAKY = 6
_NEEDS_A_RULING = "whether the new outcome is the right one, which only a ruling says"


@dataclass(frozen=True)
class _Excerpt:
    """Some of a program's steps, by their positions, and the errors that those which only prepare may raise."""

    positions: tuple[int, ...]
    may_fail: tuple[str, ...] = ()


def _excerpts(sheet: Sheet, rows: Sequence[int]) -> Iterator[_Excerpt]:
    """Yield ever more of the program that has these rows: their own block, what leads to them, and all before them."""
    program, _ = sheet.step_of(rows[0])
    reading = program.reading
    targets = [sheet.step_of(row)[1] for row in rows]
    dids = sheet.bench.watch(program, sheet.table.start).dids[0]
    failed = {position: did for position, did in dids.items() if did.errors and position not in targets}

    def excerpt(positions: Sequence[int]) -> _Excerpt:
        errors = (failed[position].errors[0].name for position in positions[:-1] if position in failed)
        return _Excerpt(tuple(positions), tuple(dict.fromkeys(errors)))

    def will_work(position: int) -> bool:
        """Say whether a step works, or lacks only a name that a failing statement before it would have set."""
        if position not in failed:
            return True
        uses_a_variable = bool(reading.variables.intersection(reads(reading.steps[position].code)))
        return position > min(targets) and failed[position].lacks == "a name" and uses_a_variable

    if reading.kind == "session" and not program.setting.launcher:
        needed = sorted(filter(will_work, {position for target in targets for position in reading.needed_for(target)}))
        shortest = reading.within_block(needed) if len(targets) == 1 else needed
        yield from dict.fromkeys([excerpt(shortest), excerpt(needed)])
    # Ranks that left early would keep the others waiting.
    is_whole = program.setting.launcher and any(dids[target].fails for target in targets if target in dids)
    yield excerpt(range(len(reading.steps) if is_whole else max(targets) + 1))


def _first_line(code: str) -> str:
    statement = statement_of(code)
    return code.split("\n")[statement.lineno - 1 if statement else 0].strip()[:LONGEST_STATEMENT]


def _told_apart(reading: Reading, positions: Sequence[int]) -> Reading:
    """Give a comment to each of these steps that begins as another does, so that a recipe can name it."""
    steps = list(reading.steps)
    first_lines = [_first_line(step.code) for step in steps]
    for position in positions:
        code = steps[position].code
        line = first_lines[position]
        marked = code.replace(line, f"{line}  # statement {position + 1}", 1)
        before, after = statement_of(code), statement_of(marked)
        # The line may end inside a string.
        if first_lines.count(line) > 1 and before and after and ast.dump(before) == ast.dump(after):
            steps[position] = replace(steps[position], code=marked)
    return replace(reading, steps=tuple(steps))


def described(sheet: Sheet, program: Program) -> Draft:
    """Return a program as a draft that has the report's title and source."""
    report = sheet.case.parsed.report
    draft = program.draft
    notes = " ".join([*(() if sheet.case.script else program.reading.in_words()), *draft.notes])
    return replace(
        draft, title=report.title, source=report.address if report.repository else "", notes=(notes,) if notes else ()
    )


def _statuses(sheet: Sheet, row: int, others: Sequence[Revision]) -> tuple[int, ...]:
    """Return the statuses of a clean command. One that fails is not clean, unless it fails on these releases too."""
    results = (sheet.table.columns[revision].results.get(row) for revision in others)
    statuses = {result.did.status for result in results if result}
    return tuple(sorted({0, *statuses})) if any(statuses) else ()


def _drafts(
    sheet: Sheet, checks: Checks, clean_on: Revision | None, changed_on: Revision | None, *, any_wording: bool
) -> Iterator[Draft]:
    """Yield drafts that hold these checks, the shortest first."""
    program = checks.program
    # A command that failed as pasted, and then fails in another way, is not clean.
    has_failed = sheet.table.result(checks.failures[0]).has_failed
    ending_well = [revision for revision in (clean_on, None if has_failed else changed_on) if revision]
    for excerpt in _excerpts(sheet, checks.rows):
        reading = program.reading.only(excerpt.positions)
        names = {}
        if len(checks.rows) > 1:
            places = {row: excerpt.positions.index(sheet.step_of(row)[1]) for row in checks.rows}
            reading = _told_apart(reading, list(places.values()))
            names = {row: _first_line(reading.steps[place].code) for row, place in places.items()}
        symptoms, expected = keys_of(sheet, checks, names, clean_on or changed_on, any_wording=any_wording)
        draft = replace(
            described(sheet, replace(program, reading=reading)),
            symptoms=symptoms,
            expected=expected,
            unchecked=checks.unchecked,
            may_fail=excerpt.may_fail,
            exits=_statuses(sheet, checks.failures[0], ending_well) if reading.is_shell else (),
        )
        is_definition = isinstance(statement_of(reading.steps[-1].code), ast.FunctionDef | ast.ClassDef)
        shows_a_value = "prints" in symptoms[0] or isinstance(symptoms[0].get("instead_of"), str)
        needs_a_session = names or checks.loose or shows_a_value or excerpt.may_fail or is_definition
        # An expression may fail only when its value is shown, so the session is the fallback.
        if draft.kind == "session" and not needs_a_session:
            yield replace(draft, kind="script")
        yield draft


def _is_clean(entry: Entry) -> bool:
    """Say whether a cell is clean, and gives all that its recipe checks for."""
    is_unchecked = bool(entry.outcome and entry.outcome.kind == "unchecked")
    return entry.verdict == Verdict.NOT_REPRODUCED and (is_unchecked or is_right(entry, None))


def confirmed_draft(
    sheet: Sheet, checks: Checks, *, changed_on: Revision | None = None, clean_on: Revision | None = None
) -> Draft | None:
    """Return the first draft whose runs agree with the table.

    It shows every failure at the start. On `changed_on` it does something else that is no fix, and it is clean on
    `clean_on`.
    """
    bench = sheet.bench
    series = checks.program.series
    watched = bench.watch(checks.program, sheet.table.start)
    is_steady = all(watched.steady(sheet.step_of(row)[1]) for row in checks.failures)

    def has_changed(entry: Entry) -> bool:
        is_fix = entry.verdict == Verdict.NOT_REPRODUCED and is_right(entry, None)
        return entry.is_partial or not (entry.has_sighting or is_fix)

    def agrees(draft: Draft) -> bool:
        if not bench.accepts(draft):
            return False
        at_start = bench.run(draft, sheet.table.start, series, 1 if is_steady else _RUNS_IF_FLAKY)
        if not at_start.has_sighting or at_start.is_partial:
            return False
        if changed_on and not has_changed(bench.run(draft, changed_on, series)):
            return False
        return not clean_on or _is_clean(bench.run(draft, clean_on, series))

    drafts = list(_drafts(sheet, checks, clean_on, changed_on, any_wording=True))
    if clean_on or changed_on:
        # A release that is fixed may have a right message that resembles the wrong one.
        exact = _drafts(sheet, checks, clean_on, changed_on, any_wording=False)
        drafts += [draft for draft in exact if draft not in drafts]
    return next(filter(agrees, drafts), None)


def watching_draft(sheet: Sheet, change: RowBoundary) -> Draft | None:
    """Return the recipe that watches a change once it is accepted. The old outcome is its symptom.

    It does not say that the new outcome is right, so that without the ruling it claims a change and no fix.
    """
    if not (isinstance(change.old, Version) and isinstance(change.new, Version)):
        return None
    row = change.rows[0]
    checks = Checks(sheet.step_of(row)[0], (row,), unchecked=(_NEEDS_A_RULING,))
    draft = confirmed_draft(sheet, checks, changed_on=change.new)
    if not draft or draft.beside:
        return None
    ends = WantedReleases((str(change.old), str(change.new), "latest"))
    return replace(draft, matrix={**draft.matrix, next(iter(draft.matrix)): ends})


def changing_draft(sheet: Sheet, change: RowBoundary) -> Draft:
    """Return the shortest program whose last step does on both sides what the whole did. It has no symptom."""
    row = change.rows[0]
    whole, _ = sheet.step_of(row)
    sides = (change.old, change.new)
    programs = [replace(whole, reading=whole.reading.only(excerpt.positions)) for excerpt in _excerpts(sheet, [row])]

    def does_the_same(program: Program, revision: Revision) -> bool:
        did = sheet.bench.watch(program, revision).steady(len(program.reading.steps) - 1)
        return bool(did and did.lines == sheet.table.result(row, revision).did.lines)

    shorter = (program for program in programs[:-1] if all(does_the_same(program, side) for side in sides))
    return described(sheet, next(shorter, programs[-1]))


def _side(sheet: Sheet, row: int, revision: Revision, other: Revision) -> Side:
    """Quote what a row does on one side of a change. Of a long output, only the lines that differ are kept."""
    did = sheet.table.result(row, revision).did
    theirs = sheet.table.result(row, other).did
    lines = did.in_words().splitlines()
    if len(lines) > 6 and did.kind == theirs.kind == "value" and set(did.lines) != set(theirs.lines):
        lines = own_lines(did, theirs) if set(did.lines) - set(theirs.lines) else ["(none of those lines)"]
    program, _ = sheet.step_of(row)
    entry = sheet.bench.watch(program, revision).entry
    pins = sheet.bench.lock(program, entry).versions
    return Side(version=entry.version, python=entry.python, pins=pins, outcome="\n".join(lines[:_MOST_LINES])[:2000])


def quoted(sheet: Sheet, change: RowBoundary) -> Iterator[Change]:
    """Yield each statement that changes, with both sides."""
    by_code = {sheet.table.rows[row].code: row for row in reversed(change.rows)}
    for row in sorted(by_code.values(), key=change.rows.index)[:_MOST_CHANGES]:
        reading = sheet.step_of(row)[0].reading
        steps = [step.code for step in reading.steps] if reading.is_shell else [sheet.table.rows[row].code]
        yield Change(
            statement="The script" if sheet.case.script else "\n".join(steps),
            old=_side(sheet, row, change.old, change.new),
            new=_side(sheet, row, change.new, change.old),
            exact=change.is_exact,
        )
