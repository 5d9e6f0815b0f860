"""Give a program what it lacks: imports of the subject's public names, packages, servers and inputs."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.version import Version

from harness.base.errors import Untestable
from harness.base.model.lock import is_gpu_runtime
from harness.base.model.observation import Run
from harness.inside.injected import source_of
from harness.recipes.syntax.names import names_read_by, statement_of, undefined_names
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.missing_dependencies import advised_packages, missing_modules, with_missing_resource
from harness.reports.parsing.modules import standard_import
from harness.reports.parsing.outcomes import run_ending_with
from harness.reports.parsing.steps import Step

from .context import ReportContext
from .probe_runner import ProbeRunner, Program, ProgramRuns
from .table import Revision
from .torch_settings import with_stand_ins, with_torch_settings

_MOST_ROUNDS = 5
_MOST_NAMES = 100
_MOST_STAR_IMPORTS = 10
_LOOKUP_TIMEOUT = "90"
_IMPORT = re.compile(r"from [\w.]+ import \w+|import [\w.]+( as \w+)?")
# The number in `File "bug.py", line 3`, where a SyntaxError follows within three lines.
_SYNTAX_ERROR_LINE = re.compile(r'", line (\d+)\n(?:.*\n){0,3}SyntaxError')


def complete_program(
    context: ReportContext, probe_runner: ProbeRunner, program: Program, revision: Revision
) -> Program:
    """Run a program and add what it lacked, until it shows the reported failure or nothing more can be added."""
    program = with_torch_settings(context, probe_runner, program, revision)
    program = with_reporters_pins(probe_runner, program, revision, context.flags.frozen_versions)
    program = _with_missing_imports(context, probe_runner, program, revision)
    for _ in range(_MOST_ROUNDS):
        observed = probe_runner.observe(program, revision)
        if not observed.runs or shows_reported_failure(context, program, observed):
            break
        improved = _with_missing_dependencies(context, probe_runner, program, revision, observed)
        if improved.settings.inputs != program.settings.inputs:
            improved = with_stand_ins(context, probe_runner, improved)
        if improved == program or not probe_runner.can_run(improved, revision):
            improved = _without_blocking_steps(program, observed)
        if improved == program:
            break
        program = improved
    return program


def shows_reported_failure(context: ReportContext, program: Program, observed: ProgramRuns) -> bool:
    """Say whether a step of some run failed as the report shows."""
    for run_outcomes in observed.outcomes_by_run:
        for position, outcome in run_outcomes.items():
            match = context.match_outcome(program.interpretation, position, outcome)
            if match and match.is_failure:
                return True
    return False


def with_reporters_pins(
    probe_runner: ProbeRunner, program: Program, revision: Revision, reporters_versions: Mapping[str, str]
) -> Program:
    """Pin each package that the program needs to the reporter's version, if the newest release allows that too."""
    if not reporters_versions or not isinstance(revision, Version):
        return program
    start_cell = probe_runner.cell(program.draft, revision, program.series)
    newest = probe_runner.runner(program.draft).plan.cells[-1].version
    resolutions = []
    for cell in (start_cell, start_cell.at(newest)):
        with suppress(Untestable):
            lock = probe_runner.lock(program, cell.but(as_of="latest", held=dict(reporters_versions)))
            resolutions.append(
                {name: Version(version).public for name, version in lock.versions.items() if not is_gpu_runtime(name)}
            )
    if not resolutions:
        return program

    pins = {}
    for name, version in resolutions[0].items():
        is_allowed_everywhere = all(resolved.get(name, version) == version for resolved in resolutions)
        if reporters_versions.get(name) == version and is_allowed_everywhere:
            pins[name] = version
    return program.with_pins(pins)


def _with_missing_imports(
    context: ReportContext, probe_runner: ProbeRunner, program: Program, revision: Revision
) -> Program:
    """Add an import for each undefined name that the subject or the standard library has."""
    interpretation = program.interpretation
    if interpretation.kind != "session":
        return program
    missing = _names_to_look_up(context, interpretation)
    if not missing:
        return program

    settings = replace(program.settings, launcher=(), launcher_args=(), timeout=_LOOKUP_TIMEOUT)
    lookup = Program(_lookup_code(context, interpretation, missing), settings)
    runs = probe_runner.observe(lookup, revision).runs
    imports_by_name = _imports_printed_by(runs)
    has_star_import = "import *" in interpretation.source
    imports = []
    for name in missing:
        line = imports_by_name.get(name)
        if not line and not has_star_import:
            line = standard_import(name)
        if line:
            imports.append(line)
    return replace(program, interpretation=interpretation.with_statements(imports))


def _names_to_look_up(context: ReportContext, interpretation: Interpretation) -> dict[str, set[str]]:
    """Return the undefined names, each with the attributes that are taken of it.

    If we added the import of the subject, paths such as `widget.sub.name` are included: `sub` may need an import.
    """
    missing = undefined_names([step.code for step in interpretation.steps])
    for module in interpretation.imports:
        statement = f"import {module}"
        if Step(statement) in interpretation.steps and context.imports_subject(statement):
            for dotted_name in re.findall(rf"\b{module}(?:\.\w+){{2,}}", interpretation.source):
                missing[dotted_name] = set()
    return missing


def _lookup_code(
    context: ReportContext, interpretation: Interpretation, missing: Mapping[str, set[str]]
) -> Interpretation:
    """Write the program that looks the missing names up in the subject, and prints their imports as JSON.

    The report's own star imports run first, so that a name which `import *` gives is not looked for.
    """
    star_imports = []
    for step in interpretation.steps:
        if missing.keys() & set(names_read_by(step.code)):
            break
        if isinstance(statement_of(step.code), ast.ImportFrom) and "*" in step.code:
            star_imports.append(step)

    wanted = {name: sorted(missing[name]) for name in list(missing)[:_MOST_NAMES]}
    modules = list(interpretation.lookup_modules)
    call = f"find_names.imports_for({context.subject!r}, {wanted!r}, {modules!r}, set(globals()))"
    steps = (
        *interpretation.steps[: interpretation.setup_step_count],
        *star_imports[:_MOST_STAR_IMPORTS],
        Step("import find_names"),
        Step(f"print(__import__('json').dumps({call}))"),
    )
    return Interpretation(steps, files={**interpretation.files, "find_names.py": source_of("find_names")})


def _imports_printed_by(lookup_runs: Sequence[Run]) -> dict[str, str]:
    """Return the import for each name that was found. The subject's code ran too, so the output may be anything."""
    try:
        printed = lookup_runs[0].ranks[0].statements[-1].printed
        last_line = printed.strip().rpartition("\n")[2]
        return {name: line for name, line in json.loads(last_line).items() if _IMPORT.fullmatch(line)}
    except (ValueError, IndexError, AttributeError, TypeError):
        return {}


def _with_missing_dependencies(
    context: ReportContext, probe_runner: ProbeRunner, program: Program, revision: Revision, observed: ProgramRuns
) -> Program:
    """Add the packages, servers and inputs that a run lacked.

    Only what the report's own code needs is installed, and not what the code in a comment does.
    """
    run = observed.runs[0]
    modules = _modules_missed_by_main_post(context, program.interpretation, observed)
    packages_by_module = {module: context.packages.of_module(module) for module in modules if "." not in module}
    known_packages = [package for package in (*advised_packages(run), *packages_by_module.values()) if package]
    program = _with_missing_resources(context, program, run).with_pins(dict.fromkeys(known_packages, "*"))
    for module, package in packages_by_module.items():
        if not package and module in program.interpretation.imports:
            program = _with_guessed_package(context, probe_runner, program, revision, module)
    return program


def _modules_missed_by_main_post(
    context: ReportContext, interpretation: Interpretation, observed: ProgramRuns
) -> list[str]:
    errors = [
        outcome.errors[0]
        for position, outcome in observed.first_outcomes.items()
        if outcome.error and context.is_from_main_post(interpretation, position)
    ]
    return [
        module
        for module in missing_modules(observed.runs[0])
        if any(module == error.missing_module or module in error.message for error in errors)
    ]


def _with_missing_resources(context: ReportContext, program: Program, run: Run) -> Program:
    """Add the system packages, servers and inputs that the run, or one of the main post's statements, lacked."""
    interpretation = program.interpretation
    draft = with_missing_resource(replace(program.settings, probe=program.draft.probe), run)
    for rank in run.ranks[:1]:
        for statement in rank.statements:
            is_a_step = statement.number < len(interpretation.steps)
            if statement.error and is_a_step and context.is_from_main_post(interpretation, statement.number):
                draft = with_missing_resource(draft, run_ending_with(statement, run, rank))
    return replace(program, settings=replace(draft, probe=program.settings.probe))


def _with_guessed_package(
    context: ReportContext, probe_runner: ProbeRunner, program: Program, revision: Revision, module: str
) -> Program:
    """Try the package that is named like a module, and keep it if it has all that the code imports from that module."""
    package = context.packages.guess_package(module)
    if not package:
        return program
    guess = program.with_pins({package: "*"})
    if not probe_runner.can_run(guess, revision):
        return program
    for outcome in probe_runner.observe(guess, revision).first_outcomes.values():
        if outcome.errors and outcome.lacks and module in outcome.errors[0].message:
            return program
    return guess


def _without_blocking_steps(program: Program, observed: ProgramRuns) -> Program:
    """Leave out each statement that keeps the later ones from running: it hangs, crashes, or is too new to parse."""
    interpretation = program.interpretation
    if interpretation.kind != "session":
        return program
    last_position = len(interpretation.steps) - 1
    if observed.first_outcomes:
        outcomes = observed.first_outcomes.items()
        blocking = [at for at, outcome in outcomes if outcome.kind in ("hang", "signal") and at < last_position]
    else:
        blocking = _steps_with_syntax_errors(interpretation, observed.runs[0])
    kept = [position for position in range(len(interpretation.steps)) if position not in blocking]
    return program.with_steps(kept) if kept else program


def _steps_with_syntax_errors(interpretation: Interpretation, run: Run) -> list[int]:
    if not run.ranks:
        return []
    positions = []
    for line_number in _SYNTAX_ERROR_LINE.findall(run.ranks[0].traceback or ""):
        for position in range(len(interpretation.steps)):
            source_so_far = interpretation.with_only_steps(range(position + 1)).source
            if len(source_so_far.splitlines()) >= int(line_number):
                positions.append(position)
                break
    return positions
