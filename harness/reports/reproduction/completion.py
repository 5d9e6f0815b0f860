"""Give a program what it lacks: imports from the subject's own public names, packages, servers and inputs."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import takewhile

from packaging.version import Version

from harness.base.errors import Untestable
from harness.base.model.lock import is_gpu_runtime
from harness.inside.injected import source_of
from harness.recipes.syntax.names import reads, statement_of, undefined_names
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.missing_dependencies import advised_packages, missing_modules, supplied
from harness.reports.parsing.modules import standard_import
from harness.reports.parsing.outcomes import alone
from harness.reports.parsing.steps import Step

from .context import ReportContext
from .probe_runner import ProbeRunner, Program, ProgramRuns
from .table import Revision

_MOST_ROUNDS = 5
_MOST_NAMES = 100
_IMPORT = re.compile(r"from [\w.]+ import \w+|import [\w.]+( as \w+)?")


def _lookup(context: ReportContext, interpretation: Interpretation, missing: dict[str, set[str]]) -> Interpretation:
    """Write the program that looks the missing names up in the subject.

    The reading's own first imports go first, so that a name which `import *` gives is not looked for.
    """
    leading = takewhile(lambda one: not missing.keys() & set(reads(one.code)), interpretation.steps)
    imports = [one for one in leading if isinstance(statement_of(one.code), ast.ImportFrom) and "*" in one.code]
    wanted = {name: sorted(missing[name]) for name in list(missing)[:_MOST_NAMES]}
    found = f"find_names.imports_for({context.subject!r}, {wanted!r}, {list(interpretation.homes)!r}, set(globals()))"
    last = [Step("import find_names"), Step(f"print(__import__('json').dumps({found}))")]
    steps = (*interpretation.steps[: interpretation.prepares], *imports[:10], *last)
    return Interpretation(steps, files={**interpretation.files, "find_names.py": source_of("find_names")})


def _with_names(context: ReportContext, probe_runner: ProbeRunner, program: Program, revision: Revision) -> Program:
    interpretation = program.interpretation
    if interpretation.kind != "session":
        return program
    missing = undefined_names([step.code for step in interpretation.steps])
    for module in (
        one
        for one in interpretation.imports
        if Step(f"import {one}") in interpretation.steps and context.imports_subject(f"import {one}")
    ):
        missing |= {dotted: set() for dotted in re.findall(rf"\b{module}(?:\.\w+){{2,}}", interpretation.source)}
    if not missing:
        return program
    lookup = Program(_lookup(context, interpretation, missing), replace(program.setting, launcher=(), timeout="90"))
    found: dict[str, str] = {}
    for run in probe_runner.watch(lookup, revision).runs[:1]:
        with suppress(ValueError, IndexError, AttributeError, TypeError):
            answer = json.loads(run.ranks[0].statements[-1].printed.strip().rpartition("\n")[2])
            found = {name: line for name, line in answer.items() if _IMPORT.fullmatch(line)}
    has_star = "import *" in interpretation.source
    lines = (found.get(name) or (None if has_star else standard_import(name)) for name in missing)
    return replace(program, interpretation=interpretation.adding(filter(None, lines)))


def _with_packages(
    context: ReportContext, probe_runner: ProbeRunner, revision: Revision, program: Program, watched: ProgramRuns
) -> Program:
    """Add the packages, servers and inputs that a run lacked.

    Only what the report's own code asks for is installed, and not what a comment's does.
    """
    interpretation, setting, run = program.interpretation, program.setting, watched.runs[0]
    core = [did.errors[0] for at, did in watched.dids[0].items() if context.is_core(interpretation, at) and did.error]
    wanted = [
        module
        for module in missing_modules(run)
        if any(module == seen.missing_module or module in seen.message for seen in core)
    ]
    known = {module: context.packages.of_module(module) for module in wanted if "." not in module}
    failed = [
        alone(one, run, rank)
        for rank in run.ranks[:1]
        for one in rank.statements
        if one.error and one.number < len(interpretation.steps) and context.is_core(interpretation, one.number)
    ]
    provided = reduce(supplied, [run, *failed], replace(setting, probe=program.draft.probe))
    names = filter(None, [*advised_packages(run), *known.values()])
    program = replace(program, setting=replace(provided, probe=setting.probe)).pinning(dict.fromkeys(names, "*"))
    # A package that only an import names is kept if it has all that the code imports from it.
    for module in (module for module in known if not known[module] and module in interpretation.imports):
        if (name := context.packages.named_like(module)) and probe_runner.can_run(
            guess := program.pinning({name: "*"}), revision
        ):
            errors = (
                did.errors[0]
                for did in probe_runner.watch(guess, revision).dids[0].values()
                if did.errors and did.lacks
            )
            program = program if any(module in seen.message for seen in errors) else guess
    return program


def with_their_pins(
    probe_runner: ProbeRunner, program: Program, revision: Revision, theirs: Mapping[str, str]
) -> Program:
    """Return the program with the reporter's version of each package that the program needs, where the newest release
    allows it too.
    """
    if not theirs or not isinstance(revision, Version):
        return program
    cell, newest = (
        probe_runner.cell(program.draft, revision, program.series),
        probe_runner.runner(program.draft).plan.cells[-1].version,
    )
    pins = None
    for one in (cell, cell.at(newest)):
        with suppress(Untestable):
            held = probe_runner.lock(program, one.but(as_of="latest", held=dict(theirs))).versions
            own = {name: Version(pin).public for name, pin in held.items() if not is_gpu_runtime(name)}
            pins = {
                name: pin
                for name, pin in (own if pins is None else pins).items()
                if theirs.get(name) == pin == own.get(name, pin)
            }
    return program.pinning(pins or {})


def _without_obstacle(program: Program, watched: ProgramRuns) -> Program:
    """Leave out a statement that keeps the later ones from running: one that never ends, or is too new to parse."""
    interpretation, dids = program.interpretation, watched.dids[0]
    if interpretation.kind != "session":
        return program
    stuck = [
        position
        for position, did in dids.items()
        if did.kind in ("hang", "signal") and position + 1 < len(interpretation.steps)
    ]
    for rank in watched.runs[0].ranks[:1] if not dids else ():
        for line in re.findall(r'", line (\d+)\n(?:.*\n){0,3}SyntaxError', rank.traceback or ""):
            ends = [
                len(interpretation.only(range(position + 1)).source.splitlines())
                for position in range(len(interpretation.steps))
            ]
            stuck += [position for position, end in enumerate(ends) if end >= int(line)][:1]
    kept = [position for position in range(len(interpretation.steps)) if position not in stuck]
    return replace(program, interpretation=interpretation.only(kept)) if kept else program


def has_proof(context: ReportContext, program: Program, watched: ProgramRuns) -> bool:
    """Say whether a step failed as the report shows."""
    proofs = (
        context.proof(program.interpretation, position, did) for dids in watched.dids for position, did in dids.items()
    )
    return any(proof and proof.is_failure for proof in proofs)


def completed(context: ReportContext, probe_runner: ProbeRunner, program: Program, revision: Revision) -> Program:
    """Run, and add what the run lacked, until it shows the reported failure or lacks nothing that can be added."""
    program = _with_names(
        context, probe_runner, with_their_pins(probe_runner, program, revision, context.flags.frozen), revision
    )
    for _ in range(_MOST_ROUNDS):
        watched = probe_runner.watch(program, revision)
        if not watched.runs or has_proof(context, program, watched):
            break
        better = _with_packages(context, probe_runner, revision, program, watched)
        if better == program or not probe_runner.can_run(better, revision):
            better = _without_obstacle(program, watched)
        if better == program:
            break
        program = better
    return program
