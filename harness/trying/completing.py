"""Give a program what it lacks: imports from the subject's own public names, packages, servers and inputs."""

import ast
import json
import re
from contextlib import suppress
from dataclasses import replace

from ..reading.around import source_of
from ..reading.modules import standard_import, statement_of, undefined_names
from ..reading.needs import advised_packages, missing_modules, supplied
from ..reading.reading import Reading
from ..reading.steps import Step
from ..recipe.spelling import bare
from .bench import Bench, Place, Program, Watched
from .case import Case

_MOST_ROUNDS = 5
_MOST_NAMES = 100
_IMPORT = re.compile(r"from [\w.]+ import \w+|import [\w.]+( as \w+)?")


def _lookup(case: Case, reading: Reading, missing: dict[str, set[str]]) -> Reading:
    """The reading's own imports go first, so that a name which `import *` gives is not looked for."""
    imports = [one for one in reading.steps if isinstance(statement_of(one.code), ast.ImportFrom) and "*" in one.code]
    wanted = {name: sorted(missing[name]) for name in list(missing)[:_MOST_NAMES]}
    found = f"find_names.imports_for({case.subject!r}, {wanted!r}, {list(reading.homes)!r}, set(globals()))"
    last = [Step("import find_names"), Step(f"print(__import__('json').dumps({found}))")]
    steps = (*reading.steps[: reading.prepares], *imports[:10], *last)
    return Reading(steps, files={**reading.files, "find_names.py": source_of("find_names")})


def _with_names(case: Case, bench: Bench, program: Program, place: Place) -> Program:
    reading = program.reading
    missing = {} if reading.is_shell else undefined_names([step.code for step in reading.steps])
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
    for run in bench.watch(lookup, place).runs[:1]:
        with suppress(ValueError, IndexError, AttributeError, TypeError):
            answer = json.loads(run.ranks[0].statements[-1].printed.strip().rpartition("\n")[2])
            found = {name: line for name, line in answer.items() if _IMPORT.fullmatch(line)}
    has_star = "import *" in reading.source
    lines = (found.get(name) or (None if has_star else standard_import(name)) for name in missing)
    return replace(program, reading=reading.adding(filter(None, lines)))


def _with_packages(case: Case, program: Program, watched: Watched) -> Program:
    """Only what the report's own code asks for is installed, and not what a comment's does."""
    reading, setting, run = program.reading, program.setting, watched.runs[0]
    core = [did.error for place, did in watched.dids[0].items() if case.is_core(reading, place) and did.error]
    wanted = [
        module
        for module in missing_modules(run)
        if any(module == seen.missing_module or module in seen.message for seen in core)
    ]
    names = [*advised_packages(run), *(case.packages.of_module(module) for module in wanted if "." not in module)]
    taken = set(map(bare, (*setting.matrix, *setting.pins)))
    pins = {name: "*" for name in names if name and bare(name) not in taken}
    provided = supplied(replace(setting, probe=program.draft.probe), run)
    return replace(program, setting=replace(provided, probe=b"", pins={**setting.pins, **pins}))


def _without_obstacle(program: Program, watched: Watched) -> Program:
    """Leave out a statement that keeps the later ones from running: one that never ends, or is too new to parse."""
    reading, dids = program.reading, watched.dids[0]
    stuck = [place for place, did in dids.items() if did.kind in ("hang", "signal") and place + 1 < len(reading.steps)]
    for rank in watched.runs[0].ranks[:1] if not dids else ():
        for line in re.findall(r'", line (\d+)\n(?:.*\n){0,3}SyntaxError', rank.traceback or ""):
            ends = [len(reading.only(range(place + 1)).source.splitlines()) for place in range(len(reading.steps))]
            stuck += [place for place, end in enumerate(ends) if end >= int(line)][:1]
    kept = [place for place in range(len(reading.steps)) if place not in stuck]
    return replace(program, reading=reading.only(kept)) if kept else program


def has_proof(case: Case, program: Program, watched: Watched, of_failure: bool = True) -> bool:
    """Whether a step did what the report shows. A value says less than a failure, since right ones are pasted too."""
    proofs = (case.proof(program.reading, place, did) for dids in watched.dids for place, did in dids.items())
    return any(proof and not (of_failure and proof.kind in ("value", "lines")) for proof in proofs)


def completed(case: Case, bench: Bench, program: Program, place: Place) -> Program:
    """Run, and add what the run lacked, until it shows the reported failure or lacks nothing that can be added."""
    program = _with_names(case, bench, program, place)
    for _ in range(_MOST_ROUNDS):
        watched = bench.watch(program, place)
        if not watched.runs or has_proof(case, program, watched):
            break
        better = _with_packages(case, program, watched)
        if better == program or not bench.can_run(better, place):
            better = _without_obstacle(program, watched)
        if better == program:
            break
        program = better
    return program
