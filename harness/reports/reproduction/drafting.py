"""Turn checks into a draft recipe: the shortest probe that has them all, and whose runs agree with the table."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.base.errors import RecipeError
from harness.base.model.record import Entry
from harness.base.model.verdict import Verdict
from harness.base.text import count
from harness.inside.events import MAX_STATEMENT_LENGTH
from harness.judge.spans import is_known_right
from harness.recipes.syntax.names import statement_of
from harness.reports.parsing.draft import Draft
from harness.reports.parsing.interpretation import Interpretation

from .checks import Checks
from .excerpts import excerpts_for
from .probe_runner import Program
from .symptom import recipe_keys
from .table import Revision
from .table_builder import TableBuilder

# A flaky failure gets this many runs to show again.
_RUNS_IF_FLAKY = 6


def rank_count_notes(program: Program) -> list[str]:
    """Return a sentence if a program runs with another number of ranks than the reporter's."""
    reported_ranks = program.interpretation.reported_ranks
    launchers = program.settings.launcher
    if reported_ranks and len(launchers) == 1 and not launchers[0].endswith(f":{reported_ranks}"):
        return [f"The report has {count(reported_ranks, 'rank')}, and this ran with {launchers[0]}."]
    return []


def titled_draft(builder: TableBuilder, program: Program) -> Draft:
    """Return a program as a draft with the report's title and address, and a note on where its code came from."""
    report = builder.context.parsed.report
    draft = program.draft
    sentences = list(draft.notes)
    if not builder.context.script:
        sentences = [*program.interpretation.describe(), *sentences]
    sentences += rank_count_notes(program)
    if sentences:
        draft = replace(draft, notes=(" ".join(sentences),))
    source = report.address if report.repository else ""
    return replace(draft, title=report.title, source=source)


def confirmed_draft(
    builder: TableBuilder, checks: Checks, *, changed_on: Revision | None = None, clean_on: Revision | None = None
) -> Draft | None:
    """Return the first draft whose runs agree with the table.

    Such a draft shows every failure at the start. On `changed_on` it does something else that is no fix, and on
    `clean_on` it is clean.
    """
    probe_runner = builder.probe_runner
    series = checks.program.series
    observed = probe_runner.observe(checks.program, builder.table.start)
    is_stable = all(observed.stable_outcome(builder.position_of(row)) for row in checks.failures)
    runs_at_start = 1 if is_stable else _RUNS_IF_FLAKY

    def agrees_with_table(draft: Draft) -> bool:
        at_start = probe_runner.run(draft, builder.table.start, series=series, runs=runs_at_start)
        if not at_start.has_sighting or at_start.is_partial:
            return False
        if changed_on and not _is_change_and_no_fix(probe_runner.run(draft, changed_on, series=series)):
            return False
        return not clean_on or _is_clean(probe_runner.run(draft, clean_on, series=series))

    drafts = list(_drafts(builder, checks, clean_on=clean_on, changed_on=changed_on, any_wording=True))
    if clean_on or changed_on:
        # A release that is fixed may have a right message that resembles the wrong one.
        exact_drafts = _drafts(builder, checks, clean_on=clean_on, changed_on=changed_on, any_wording=False)
        drafts += [draft for draft in exact_drafts if draft not in drafts]
    for draft in drafts:
        if _is_valid_recipe(draft) and agrees_with_table(draft):
            return draft
    return None


def _is_valid_recipe(draft: Draft) -> bool:
    """A report's text may make a recipe that is not valid, such as a script that only defines things."""
    try:
        draft.recipe()
    except RecipeError:
        return False
    return True


def _is_change_and_no_fix(entry: Entry) -> bool:
    is_fix = entry.verdict == Verdict.NOT_REPRODUCED and is_known_right(entry, None)
    return entry.is_partial or not (entry.has_sighting or is_fix)


def _is_clean(entry: Entry) -> bool:
    """Say whether a cell is clean, and gives all that its recipe checks for."""
    is_unchecked = bool(entry.outcome and entry.outcome.kind == "unchecked")
    return entry.verdict == Verdict.NOT_REPRODUCED and (is_unchecked or is_known_right(entry, None))


def _drafts(
    builder: TableBuilder, checks: Checks, *, clean_on: Revision | None, changed_on: Revision | None, any_wording: bool
) -> Iterator[Draft]:
    """Yield drafts that have these checks, the shortest first."""
    program = checks.program
    clean_statuses: tuple[int, ...] = ()
    if program.interpretation.is_shell:
        clean_statuses = _clean_statuses(builder, checks.failures[0], clean_on=clean_on, changed_on=changed_on)

    for excerpt in excerpts_for(builder, checks.rows):
        interpretation = program.interpretation.with_only_steps(excerpt.positions)
        first_lines = {}
        if len(checks.rows) > 1:
            positions = {row: excerpt.positions.index(builder.position_of(row)) for row in checks.rows}
            interpretation = _with_distinct_first_lines(interpretation, list(positions.values()))
            first_lines = {row: _first_line(interpretation.steps[position].code) for row, position in positions.items()}
        symptoms, expected = recipe_keys(builder, checks, first_lines, clean_on or changed_on, any_wording=any_wording)
        draft = replace(
            titled_draft(builder, replace(program, interpretation=interpretation)),
            symptoms=symptoms,
            expected=expected,
            unchecked=checks.unchecked,
            may_fail=excerpt.may_fail,
            exits=clean_statuses,
        )
        judges_several_statements = first_lines or checks.loose
        if draft.kind == "session" and not judges_several_statements and _may_run_as_script(draft, interpretation):
            yield replace(draft, kind="script")
        # An expression may fail only when its value is shown, so the session is always tried too.
        yield draft


def _may_run_as_script(draft: Draft, interpretation: Interpretation) -> bool:
    """Say whether a session with one judged statement may show its symptom as a plain script too."""
    symptom = draft.symptoms[0]
    shows_a_value = "prints" in symptom or isinstance(symptom.get("instead_of"), str)
    ends_with_definition = isinstance(statement_of(interpretation.steps[-1].code), ast.FunctionDef | ast.ClassDef)
    return not (shows_a_value or ends_with_definition or draft.may_fail)


def _clean_statuses(
    builder: TableBuilder, row: int, *, clean_on: Revision | None, changed_on: Revision | None
) -> tuple[int, ...]:
    """Return a recipe's `exits`. A command that fails is not clean, unless it also fails where the symptom is gone."""
    revisions = [clean_on]
    # A command that failed as pasted, and then fails in another way, is not clean.
    if not builder.table.result(row).fails_as_reported:
        revisions.append(changed_on)
    results = [builder.table.columns[revision].results.get(row) for revision in revisions if revision]
    statuses = {result.outcome.status for result in results if result}
    if not any(statuses):
        return ()
    return tuple(sorted({0, *statuses}))


def _first_line(code: str) -> str:
    """Return the line by which a recipe names a statement. Decorators above it are skipped."""
    statement = statement_of(code)
    index = statement.lineno - 1 if statement else 0
    return code.split("\n")[index].strip()[:MAX_STATEMENT_LENGTH]


def _with_distinct_first_lines(interpretation: Interpretation, positions: Sequence[int]) -> Interpretation:
    """Add a comment to each of these steps that begins as another does, so that a recipe can name it."""
    steps = list(interpretation.steps)
    first_lines = [_first_line(step.code) for step in steps]
    for position in positions:
        line = first_lines[position]
        if first_lines.count(line) == 1:
            continue
        code = steps[position].code
        commented = code.replace(line, f"{line}  # statement {position + 1}", 1)
        before = statement_of(code)
        after = statement_of(commented)
        # The line may end inside a string, which the comment would change.
        if before and after and ast.dump(before) == ast.dump(after):
            steps[position] = replace(steps[position], code=commented)
    return replace(interpretation, steps=tuple(steps))
