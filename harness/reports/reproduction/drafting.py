"""From a conclusion to a draft: the shortest probe that holds all its checks, and whose runs agree with the table."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from harness.base.model.record import Change, Entry, Side
from harness.base.model.verdict import Verdict
from harness.inside.events import LONGEST_STATEMENT
from harness.judge.claims import is_right
from harness.recipes.syntax.names import reads, statement_of
from harness.reports.parsing.draft import Draft, WantedReleases
from harness.reports.parsing.interpretation import Interpretation

from .checks import Checks
from .columns import RowBoundary
from .probe_runner import Program
from .symptom import keys_of, own_lines
from .table import Revision
from .table_builder import TableBuilder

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


def _excerpts(builder: TableBuilder, rows: Sequence[int]) -> Iterator[_Excerpt]:
    """Yield ever more of the program that has these rows: their own block, what leads to them, and all before them."""
    program, _ = builder.step_of(rows[0])
    interpretation = program.interpretation
    targets = [builder.step_of(row)[1] for row in rows]
    dids = builder.probe_runner.watch(program, builder.table.start).dids[0]
    failed = {position: did for position, did in dids.items() if did.errors and position not in targets}

    def excerpt(positions: Sequence[int]) -> _Excerpt:
        errors = (failed[position].errors[0].name for position in positions[:-1] if position in failed)
        return _Excerpt(tuple(positions), tuple(dict.fromkeys(errors)))

    def will_work(position: int) -> bool:
        """Say whether a step works, or lacks only a name that a failing statement before it would have set."""
        if position not in failed:
            return True
        uses_a_variable = bool(interpretation.variables.intersection(reads(interpretation.steps[position].code)))
        return position > min(targets) and failed[position].lacks == "a name" and uses_a_variable

    if interpretation.kind == "session" and not program.setting.launcher:
        needed = sorted(
            filter(will_work, {position for target in targets for position in interpretation.needed_for(target)})
        )
        shortest = interpretation.within_block(needed) if len(targets) == 1 else needed
        yield from dict.fromkeys([excerpt(shortest), excerpt(needed)])
    # Ranks that left early would keep the others waiting.
    is_whole = program.setting.launcher and any(dids[target].fails for target in targets if target in dids)
    yield excerpt(range(len(interpretation.steps) if is_whole else max(targets) + 1))


def _first_line(code: str) -> str:
    statement = statement_of(code)
    return code.split("\n")[statement.lineno - 1 if statement else 0].strip()[:LONGEST_STATEMENT]


def _told_apart(interpretation: Interpretation, positions: Sequence[int]) -> Interpretation:
    """Give a comment to each of these steps that begins as another does, so that a recipe can name it."""
    steps = list(interpretation.steps)
    first_lines = [_first_line(step.code) for step in steps]
    for position in positions:
        code = steps[position].code
        line = first_lines[position]
        marked = code.replace(line, f"{line}  # statement {position + 1}", 1)
        before, after = statement_of(code), statement_of(marked)
        # The line may end inside a string.
        if first_lines.count(line) > 1 and before and after and ast.dump(before) == ast.dump(after):
            steps[position] = replace(steps[position], code=marked)
    return replace(interpretation, steps=tuple(steps))


def described(builder: TableBuilder, program: Program) -> Draft:
    """Return a program as a draft that has the report's title and source."""
    report = builder.context.parsed.report
    draft = program.draft
    notes = " ".join([*(() if builder.context.script else program.interpretation.in_words()), *draft.notes])
    return replace(
        draft, title=report.title, source=report.address if report.repository else "", notes=(notes,) if notes else ()
    )


def _statuses(builder: TableBuilder, row: int, others: Sequence[Revision]) -> tuple[int, ...]:
    """Return the statuses of a clean command. One that fails is not clean, unless it fails on these releases too."""
    results = (builder.table.columns[revision].results.get(row) for revision in others)
    statuses = {result.did.status for result in results if result}
    return tuple(sorted({0, *statuses})) if any(statuses) else ()


def _drafts(
    builder: TableBuilder, checks: Checks, clean_on: Revision | None, changed_on: Revision | None, *, any_wording: bool
) -> Iterator[Draft]:
    """Yield drafts that hold these checks, the shortest first."""
    program = checks.program
    # A command that failed as pasted, and then fails in another way, is not clean.
    has_failed = builder.table.result(checks.failures[0]).has_failed
    ending_well = [revision for revision in (clean_on, None if has_failed else changed_on) if revision]
    for excerpt in _excerpts(builder, checks.rows):
        interpretation = program.interpretation.only(excerpt.positions)
        names = {}
        if len(checks.rows) > 1:
            places = {row: excerpt.positions.index(builder.step_of(row)[1]) for row in checks.rows}
            interpretation = _told_apart(interpretation, list(places.values()))
            names = {row: _first_line(interpretation.steps[place].code) for row, place in places.items()}
        symptoms, expected = keys_of(builder, checks, names, clean_on or changed_on, any_wording=any_wording)
        draft = replace(
            described(builder, replace(program, interpretation=interpretation)),
            symptoms=symptoms,
            expected=expected,
            unchecked=checks.unchecked,
            may_fail=excerpt.may_fail,
            exits=_statuses(builder, checks.failures[0], ending_well) if interpretation.is_shell else (),
        )
        is_definition = isinstance(statement_of(interpretation.steps[-1].code), ast.FunctionDef | ast.ClassDef)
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
    builder: TableBuilder, checks: Checks, *, changed_on: Revision | None = None, clean_on: Revision | None = None
) -> Draft | None:
    """Return the first draft whose runs agree with the table.

    It shows every failure at the start. On `changed_on` it does something else that is no fix, and it is clean on
    `clean_on`.
    """
    probe_runner = builder.probe_runner
    series = checks.program.series
    watched = probe_runner.watch(checks.program, builder.table.start)
    is_steady = all(watched.steady(builder.step_of(row)[1]) for row in checks.failures)

    def has_changed(entry: Entry) -> bool:
        is_fix = entry.verdict == Verdict.NOT_REPRODUCED and is_right(entry, None)
        return entry.is_partial or not (entry.has_sighting or is_fix)

    def agrees(draft: Draft) -> bool:
        if not probe_runner.accepts(draft):
            return False
        at_start = probe_runner.run(draft, builder.table.start, series, 1 if is_steady else _RUNS_IF_FLAKY)
        if not at_start.has_sighting or at_start.is_partial:
            return False
        if changed_on and not has_changed(probe_runner.run(draft, changed_on, series)):
            return False
        return not clean_on or _is_clean(probe_runner.run(draft, clean_on, series))

    drafts = list(_drafts(builder, checks, clean_on, changed_on, any_wording=True))
    if clean_on or changed_on:
        # A release that is fixed may have a right message that resembles the wrong one.
        exact = _drafts(builder, checks, clean_on, changed_on, any_wording=False)
        drafts += [draft for draft in exact if draft not in drafts]
    return next(filter(agrees, drafts), None)


def watching_draft(builder: TableBuilder, change: RowBoundary) -> Draft | None:
    """Return the recipe that watches a change once it is accepted. The old outcome is its symptom.

    It does not say that the new outcome is right, so that without the ruling it claims a change and no fix.
    """
    if not (isinstance(change.old, Version) and isinstance(change.new, Version)):
        return None
    row = change.rows[0]
    checks = Checks(builder.step_of(row)[0], (row,), unchecked=(_NEEDS_A_RULING,))
    draft = confirmed_draft(builder, checks, changed_on=change.new)
    if not draft or draft.beside:
        return None
    ends = WantedReleases((str(change.old), str(change.new), "latest"))
    return replace(draft, matrix={**draft.matrix, next(iter(draft.matrix)): ends})


def changing_draft(builder: TableBuilder, change: RowBoundary) -> Draft:
    """Return the shortest program whose last step does on both sides what the whole did. It has no symptom."""
    row = change.rows[0]
    whole, _ = builder.step_of(row)
    sides = (change.old, change.new)
    programs = [
        replace(whole, interpretation=whole.interpretation.only(excerpt.positions))
        for excerpt in _excerpts(builder, [row])
    ]

    def does_the_same(program: Program, revision: Revision) -> bool:
        did = builder.probe_runner.watch(program, revision).steady(len(program.interpretation.steps) - 1)
        return bool(did and did.lines == builder.table.result(row, revision).did.lines)

    shorter = (program for program in programs[:-1] if all(does_the_same(program, side) for side in sides))
    return described(builder, next(shorter, programs[-1]))


def _side(builder: TableBuilder, row: int, revision: Revision, other: Revision) -> Side:
    """Quote what a row does on one side of a change. Of a long output, only the lines that differ are kept."""
    did = builder.table.result(row, revision).did
    theirs = builder.table.result(row, other).did
    lines = did.in_words().splitlines()
    if len(lines) > 6 and did.kind == theirs.kind == "value" and set(did.lines) != set(theirs.lines):
        lines = own_lines(did, theirs) if set(did.lines) - set(theirs.lines) else ["(none of those lines)"]
    program, _ = builder.step_of(row)
    entry = builder.probe_runner.watch(program, revision).entry
    pins = builder.probe_runner.lock(program, entry).versions
    return Side(version=entry.version, python=entry.python, pins=pins, outcome="\n".join(lines[:_MOST_LINES])[:2000])


def quoted(builder: TableBuilder, change: RowBoundary) -> Iterator[Change]:
    """Yield each statement that changes, with both sides."""
    by_code = {builder.table.rows[row].code: row for row in reversed(change.rows)}
    for row in sorted(by_code.values(), key=change.rows.index)[:_MOST_CHANGES]:
        interpretation = builder.step_of(row)[0].interpretation
        steps = (
            [step.code for step in interpretation.steps] if interpretation.is_shell else [builder.table.rows[row].code]
        )
        yield Change(
            statement="The script" if builder.context.script else "\n".join(steps),
            old=_side(builder, row, change.old, change.new),
            new=_side(builder, row, change.new, change.old),
            exact=change.is_exact,
        )
