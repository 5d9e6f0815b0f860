"""A probe from outside stands only if code of the subject ran in it, beyond the import."""

import ast
from dataclasses import replace

from harness.inside.injected import source_of
from harness.recipes.syntax.names import binds, nodes_of, reads
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.steps import Step

from .context import ReportContext
from .probe_runner import Program
from .table import Revision
from .table_builder import TableBuilder

_MARK = "/tmp/the-subject-ran"


def _with_a_mark(context: ReportContext, program: Program) -> Program:
    """Return the program with a last statement that says whether the subject was called, in any of its processes."""
    interpretation, hook = (
        program.interpretation,
        f"{source_of('notice_calls')}\nwatch({context.subject!r}, {_MARK!r})\n",
    )
    # What a frame calls while it sets up is not the probe's doing.
    anew = interpretation.adding([f"__import__('sitecustomize').watch({context.subject!r}, {_MARK!r}, anew=True)"])
    steps = (*anew.steps, Step(f"__import__('os').path.exists({_MARK!r})"))
    marked = replace(interpretation, steps=steps, files={**interpretation.files, "_hook/sitecustomize.py": hook})
    env = {**program.setting.env, "PYTHONPATH": "/work/_hook"}
    return replace(program, interpretation=marked, setting=replace(program.setting, env=env, timeout="120"))


def _calls_by_name(context: ReportContext, interpretation: Interpretation) -> bool:
    imported = {
        name for step in interpretation.steps if context.imports_subject(step.code) for name in binds(step.code)
    }
    calls = (node for step in interpretation.steps for node in nodes_of(step.code) if isinstance(node, ast.Call))
    return any(imported.intersection(reads(ast.unparse(call.func))) for call in calls)


def reaches_subject(builder: TableBuilder, revision: Revision) -> bool:
    """Say whether the probe calls the subject on that revision."""
    context, probe_runner, program = builder.context, builder.probe_runner, builder.programs[0]
    watched = probe_runner.watch(program, revision)
    dids = [did for position, did in (watched.dids or [{}])[0].items() if program.interpretation.steps[position].block]
    is_stuck_inside = any(did.kind == "hang" and did.raised_by == "package" for did in dids)
    if is_stuck_inside or any(context.has_subject(did.through) and not did.lacks for did in dids):
        return True
    # Python cannot see a call of compiled code, so there the probe's text decides.
    wheels = probe_runner.lock(program, watched.entry).wheels if watched.runs and not watched.entry.candidate else ()
    is_compiled = any(one.name == context.subject and not one.filename.endswith("-any.whl") for one in wheels)
    if is_compiled and _calls_by_name(context, program.interpretation):
        return True
    marked = _with_a_mark(context, program)
    last = probe_runner.watch(marked, revision).steady(len(marked.interpretation.steps) - 1)
    return bool(last and last.text.strip() == "True")
