"""A probe from outside stands only if code of the subject ran in it, beyond the import."""

import ast
from dataclasses import replace

from harness.reports.reading.around import source_of
from harness.reports.reading.modules import binds, nodes_of, reads
from harness.reports.reading.reading import Reading
from harness.reports.reading.steps import Step

from .bench import Program
from .case import Case
from .sheet import Sheet
from .table import Revision

_MARK = "/tmp/the-subject-ran"


def _with_a_mark(case: Case, program: Program) -> Program:
    """Return the program with a last statement that says whether the subject was called, in any of its processes."""
    reading, hook = program.reading, f"{source_of('notice_calls')}\nwatch({case.subject!r}, {_MARK!r})\n"
    # What a frame calls while it sets up is not the probe's doing.
    anew = reading.adding([f"__import__('sitecustomize').watch({case.subject!r}, {_MARK!r}, anew=True)"])
    steps = (*anew.steps, Step(f"__import__('os').path.exists({_MARK!r})"))
    marked = replace(reading, steps=steps, files={**reading.files, "_hook/sitecustomize.py": hook})
    env = {**program.setting.env, "PYTHONPATH": "/work/_hook"}
    return replace(program, reading=marked, setting=replace(program.setting, env=env, timeout="120"))


def _calls_by_name(case: Case, reading: Reading) -> bool:
    imported = {name for step in reading.steps if case.imports_subject(step.code) for name in binds(step.code)}
    calls = (node for step in reading.steps for node in nodes_of(step.code) if isinstance(node, ast.Call))
    return any(imported.intersection(reads(ast.unparse(call.func))) for call in calls)


def reaches_subject(sheet: Sheet, revision: Revision) -> bool:
    """Say whether the probe calls the subject on that revision."""
    case, bench, program = sheet.case, sheet.bench, sheet.programs[0]
    watched = bench.watch(program, revision)
    dids = [did for position, did in (watched.dids or [{}])[0].items() if program.reading.steps[position].block]
    is_stuck_inside = any(did.kind == "hang" and did.raised_by == "package" for did in dids)
    if is_stuck_inside or any(case.has_subject(did.through) and not did.lacks for did in dids):
        return True
    # Python cannot see a call of compiled code, so there the probe's text decides.
    wheels = bench.lock(program, watched.entry).wheels if watched.runs and not watched.entry.candidate else ()
    is_compiled = any(one.name == case.subject and not one.filename.endswith("-any.whl") for one in wheels)
    if is_compiled and _calls_by_name(case, program.reading):
        return True
    marked = _with_a_mark(case, program)
    last = bench.watch(marked, revision).steady(len(marked.reading.steps) - 1)
    return bool(last and last.text.strip() == "True")
