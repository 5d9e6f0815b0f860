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
from harness.reports.reading.around import source_of
from harness.reports.reading.modules import reads, standard_import, statement_of, undefined_names
from harness.reports.reading.needs import advised_packages, missing_modules, supplied
from harness.reports.reading.outcomes import alone
from harness.reports.reading.reading import Reading
from harness.reports.reading.steps import Step

from .bench import Bench, Program, Watched
from .case import Case
from .table import Revision

_MOST_ROUNDS = 5
_MOST_NAMES = 100
_IMPORT = re.compile(r"from [\w.]+ import \w+|import [\w.]+( as \w+)?")


def _lookup(case: Case, reading: Reading, missing: dict[str, set[str]]) -> Reading:
    """Write the program that looks the missing names up in the subject.

    The reading's own first imports go first, so that a name which `import *` gives is not looked for.
    """
    leading = takewhile(lambda one: not missing.keys() & set(reads(one.code)), reading.steps)
    imports = [one for one in leading if isinstance(statement_of(one.code), ast.ImportFrom) and "*" in one.code]
    wanted = {name: sorted(missing[name]) for name in list(missing)[:_MOST_NAMES]}
    found = f"find_names.imports_for({case.subject!r}, {wanted!r}, {list(reading.homes)!r}, set(globals()))"
    last = [Step("import find_names"), Step(f"print(__import__('json').dumps({found}))")]
    steps = (*reading.steps[: reading.prepares], *imports[:10], *last)
    return Reading(steps, files={**reading.files, "find_names.py": source_of("find_names")})


def _with_names(case: Case, bench: Bench, program: Program, revision: Revision) -> Program:
    reading = program.reading
    if reading.kind != "session":
        return program
    missing = undefined_names([step.code for step in reading.steps])
    for module in (
        one
        for one in reading.imports
        if Step(f"import {one}") in reading.steps and case.imports_subject(f"import {one}")
    ):
        missing |= {dotted: set() for dotted in re.findall(rf"\b{module}(?:\.\w+){{2,}}", reading.source)}
    if not missing:
        return program
    lookup = Program(_lookup(case, reading, missing), replace(program.setting, launcher=(), timeout="90"))
    found: dict[str, str] = {}
    for run in bench.watch(lookup, revision).runs[:1]:
        with suppress(ValueError, IndexError, AttributeError, TypeError):
            answer = json.loads(run.ranks[0].statements[-1].printed.strip().rpartition("\n")[2])
            found = {name: line for name, line in answer.items() if _IMPORT.fullmatch(line)}
    has_star = "import *" in reading.source
    lines = (found.get(name) or (None if has_star else standard_import(name)) for name in missing)
    return replace(program, reading=reading.adding(filter(None, lines)))


def _with_packages(case: Case, bench: Bench, revision: Revision, program: Program, watched: Watched) -> Program:
    """Add the packages, servers and inputs that a run lacked.

    Only what the report's own code asks for is installed, and not what a comment's does.
    """
    reading, setting, run = program.reading, program.setting, watched.runs[0]
    core = [did.errors[0] for at, did in watched.dids[0].items() if case.is_core(reading, at) and did.error]
    wanted = [
        module
        for module in missing_modules(run)
        if any(module == seen.missing_module or module in seen.message for seen in core)
    ]
    known = {module: case.packages.of_module(module) for module in wanted if "." not in module}
    failed = [
        alone(one, run, rank)
        for rank in run.ranks[:1]
        for one in rank.statements
        if one.error and one.number < len(reading.steps) and case.is_core(reading, one.number)
    ]
    provided = reduce(supplied, [run, *failed], replace(setting, probe=program.draft.probe))
    names = filter(None, [*advised_packages(run), *known.values()])
    program = replace(program, setting=replace(provided, probe=setting.probe)).pinning(dict.fromkeys(names, "*"))
    # A package that only an import names is kept if it has all that the code imports from it.
    for module in (module for module in known if not known[module] and module in reading.imports):
        if (name := case.packages.named_like(module)) and bench.can_run(
            guess := program.pinning({name: "*"}), revision
        ):
            errors = (
                did.errors[0] for did in bench.watch(guess, revision).dids[0].values() if did.errors and did.lacks
            )
            program = program if any(module in seen.message for seen in errors) else guess
    return program


def with_their_pins(bench: Bench, program: Program, revision: Revision, theirs: Mapping[str, str]) -> Program:
    """Return the program with the reporter's version of each package that the program needs, where the newest release
    allows it too.
    """
    if not theirs or not isinstance(revision, Version):
        return program
    cell, newest = (
        bench.cell(program.draft, revision, program.series),
        bench.runner(program.draft).plan.cells[-1].version,
    )
    pins = None
    for one in (cell, cell.at(newest)):
        with suppress(Untestable):
            held = bench.lock(program, one.but(as_of="latest", held=dict(theirs))).versions
            own = {name: Version(pin).public for name, pin in held.items() if not is_gpu_runtime(name)}
            pins = {
                name: pin
                for name, pin in (own if pins is None else pins).items()
                if theirs.get(name) == pin == own.get(name, pin)
            }
    return program.pinning(pins or {})


def _without_obstacle(program: Program, watched: Watched) -> Program:
    """Leave out a statement that keeps the later ones from running: one that never ends, or is too new to parse."""
    reading, dids = program.reading, watched.dids[0]
    if reading.kind != "session":
        return program
    stuck = [
        position
        for position, did in dids.items()
        if did.kind in ("hang", "signal") and position + 1 < len(reading.steps)
    ]
    for rank in watched.runs[0].ranks[:1] if not dids else ():
        for line in re.findall(r'", line (\d+)\n(?:.*\n){0,3}SyntaxError', rank.traceback or ""):
            ends = [
                len(reading.only(range(position + 1)).source.splitlines()) for position in range(len(reading.steps))
            ]
            stuck += [position for position, end in enumerate(ends) if end >= int(line)][:1]
    kept = [position for position in range(len(reading.steps)) if position not in stuck]
    return replace(program, reading=reading.only(kept)) if kept else program


def has_proof(case: Case, program: Program, watched: Watched) -> bool:
    """Say whether a step failed as the report shows."""
    proofs = (case.proof(program.reading, position, did) for dids in watched.dids for position, did in dids.items())
    return any(proof and proof.is_failure for proof in proofs)


def completed(case: Case, bench: Bench, program: Program, revision: Revision) -> Program:
    """Run, and add what the run lacked, until it shows the reported failure or lacks nothing that can be added."""
    program = _with_names(case, bench, with_their_pins(bench, program, revision, case.flags.frozen), revision)
    for _ in range(_MOST_ROUNDS):
        watched = bench.watch(program, revision)
        if not watched.runs or has_proof(case, program, watched):
            break
        better = _with_packages(case, bench, revision, program, watched)
        if better == program or not bench.can_run(better, revision):
            better = _without_obstacle(program, watched)
        if better == program:
            break
        program = better
    return program
