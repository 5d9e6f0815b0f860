"""Decline a report whose code cannot be run here, is broken, or does nothing."""

from harness.recipes.syntax.names import undefined_names
from harness.recipes.syntax.statements import tree_of
from harness.reports.parsing import declined
from harness.reports.parsing.declined import Declined
from harness.reports.parsing.interpretation import Interpretation

from .context import ReportContext
from .table import has_output
from .table_builder import TableBuilder

_PROBE_ADVICE = "You can write a script that shows the bug, and run `repro try REPORT --probe FILE`."


def runnable_interpretations(context: ReportContext) -> list[Interpretation]:
    """Return the interpretations that need neither Windows nor a GPU. Raises Declined if there is none."""
    runnable = []
    obstacles = []
    for interpretation in context.interpretations:
        obstacle = None if context.script else declined.missing_machine_reason(interpretation)
        if obstacle:
            obstacles.append(obstacle)
        else:
            runnable.append(interpretation)
    if runnable:
        return runnable
    if obstacles:
        raise Declined(obstacles[0])
    raise Declined(declined.no_program_reason(context.parsed), _PROBE_ADVICE)


def decline_if_nothing_ran(builder: TableBuilder) -> None:
    """Raise Declined if the report's code is broken, or if none of its statements got as far as doing anything."""
    context = builder.context
    results = builder.table.start_results
    if context.flags.probe or not results:
        return
    if not builder.table.rows_as_reported and not _has_valid_script(context):
        syntax_error = declined.syntax_error_reason(context.parsed)
        if syntax_error:
            raise Declined(syntax_error)
    if context.script or any(program.interpretation.is_shell for program in builder.active_programs):
        return

    outcomes = [result.outcome for row, result in results.items() if builder.step_of(row).kind in ("typed", "shown")]
    if any(not outcome.lacks and has_output(outcome) for outcome in outcomes):
        return
    steps = builder.programs[0].interpretation.steps
    if not any(step.kind == "typed" for step in steps):
        raise Declined(declined.no_program_reason(context.parsed), _PROBE_ADVICE)
    names = list(undefined_names([step.code for step in steps if step.kind != "inline"]))
    if names and any(outcome.lacks == "a name" for outcome in outcomes):
        raise Declined(declined.undefined_names_reason(names), _PROBE_ADVICE)


def _has_valid_script(context: ReportContext) -> bool:
    """Say whether a fenced block imports the subject, and is valid Python from its first line to its last."""
    valid_blocks = {id(block) for block in context.parsed.blocks if block.number and tree_of(block.text)}
    steps = [step for step in context.parsed.steps if id(step.block) in valid_blocks]
    return any(step.kind == "typed" and context.imports_subject(step.code) for step in steps)
