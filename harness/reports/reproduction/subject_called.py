"""Check that a supplied probe runs code of the subject, beyond importing it. Otherwise the probe proves nothing."""

import ast
from dataclasses import replace

from harness.inside.injected import source_of
from harness.recipes.syntax.names import names_bound_by, names_read_by, nodes_of
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.steps import Step

from .context import ReportContext
from .probe_runner import Program, ProgramRuns
from .table import Revision
from .table_builder import TableBuilder

# In the container. The hook creates this file when the subject is called.
_MARKER_FILE = "/tmp/the-subject-ran"
_TIMEOUT_WITH_HOOK = "120"


def calls_subject(builder: TableBuilder, revision: Revision) -> bool:
    """Say whether the probe calls the subject on that revision."""
    context = builder.context
    program = builder.programs[0]
    observed = builder.probe_runner.observe(program, revision)
    if _fails_inside_subject(context, program, observed):
        return True
    # Python cannot see a call of compiled code, so there the probe's text decides.
    if _is_subject_compiled(builder, program, observed) and _calls_by_name(context, program.interpretation):
        return True
    hooked = _with_call_hook(context, program)
    last_position = len(hooked.interpretation.steps) - 1
    marker_exists = builder.probe_runner.observe(hooked, revision).stable_outcome(last_position)
    return bool(marker_exists and marker_exists.text.strip() == "True")


def _fails_inside_subject(context: ReportContext, program: Program, observed: ProgramRuns) -> bool:
    """Say whether a statement of the probe's own hangs in a package, or has the subject in its traceback."""
    for position, outcome in observed.first_outcomes.items():
        if not program.interpretation.steps[position].block:
            continue
        if outcome.kind == "hang" and outcome.raised_by == "package":
            return True
        if context.has_subject(outcome.traceback_modules) and not outcome.lacks:
            return True
    return False


def _is_subject_compiled(builder: TableBuilder, program: Program, observed: ProgramRuns) -> bool:
    if not observed.runs or observed.entry.candidate:
        return False
    wheels = builder.probe_runner.lock(program, observed.entry).wheels
    return any(wheel.name == builder.context.subject and not wheel.filename.endswith("-any.whl") for wheel in wheels)


def _calls_by_name(context: ReportContext, interpretation: Interpretation) -> bool:
    """Say whether the code calls something that it has imported from the subject."""
    codes = [step.code for step in interpretation.steps]
    imported = {name for code in codes if context.imports_subject(code) for name in names_bound_by(code)}
    calls = [node for code in codes for node in nodes_of(code) if isinstance(node, ast.Call)]
    return any(imported.intersection(names_read_by(ast.unparse(call.func))) for call in calls)


def _with_call_hook(context: ReportContext, program: Program) -> Program:
    """Return the program with a last statement that says whether any of its processes called the subject."""
    interpretation = program.interpretation
    arguments = f"{context.subject!r}, {_MARKER_FILE!r}"
    hook = f"{source_of('notice_calls')}\nwatch({arguments})\n"
    # Calls that a frame makes while it sets up do not count, so the hook starts again after them.
    restarted = interpretation.with_statements([f"__import__('sitecustomize').watch({arguments}, anew=True)"])
    hooked = replace(
        interpretation,
        steps=(*restarted.steps, Step(f"__import__('os').path.exists({_MARKER_FILE!r})")),
        files={**interpretation.files, "_hook/sitecustomize.py": hook},
    )
    env = {**program.settings.env, "PYTHONPATH": "/work/_hook"}
    return replace(
        program, interpretation=hooked, settings=replace(program.settings, env=env, timeout=_TIMEOUT_WITH_HOOK)
    )
