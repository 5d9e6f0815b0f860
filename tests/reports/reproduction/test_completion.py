from dataclasses import replace

from packaging.version import Version
from support import made_up
from support.tables import BOOM
from support.tables import did as outcome

from harness.base.model.observation import ObservedError, Statement
from harness.reports.parsing.outcomes import error_outcome
from harness.reports.reproduction.completion import complete_program
from harness.reports.reproduction.probe_runner import ProgramRuns

WORKS = outcome("")


class OneRunEach:
    """Takes the place of ProbeRunner. `behaviour` gives a program's rank, and its outcomes by position."""

    def __init__(self, behaviour):
        self._behaviour = behaviour

    def observe(self, program, revision):
        rank, outcomes = self._behaviour(program)
        return ProgramRuns(made_up.entry(revision, "G"), (made_up.run(rank),), (outcomes,), frozenset())

    def installed_packages(self, program, release):
        return {"widget"}

    def can_run(self, program, revision):
        return True


def completed(context, behaviour):
    program = context.program(context.interpretations[0])
    return complete_program(context, OneRunEach(behaviour), program, Version("1.0"))


def report(*statements, prose=""):
    code = "\n".join(statements)
    return f"# A bug in widget 1.0\n```python\n{code}\n```\n{prose}"


def codes(program):
    return [step.code for step in program.interpretation.steps]


def printing(text):
    return lambda program: (made_up.returned(statements=(Statement(number=0, printed=text),)), {0: WORKS})


def lacking(module):
    error = ObservedError(type="ModuleNotFoundError", message=f"No module named {module!r}", missing_module=module)
    rank = made_up.returned(statements=(Statement(number=1, error=error),))
    return rank, {0: WORKS, 1: replace(error_outcome((error,), "probe"), lacks="a name")}


def test_a_name_that_the_subject_has_is_imported(context_of):
    context = context_of(report("import widget", "Ruler(3)"))
    program = completed(context, printing('a banner\n{"Ruler": "from widget import Ruler"}\n'))
    assert codes(program) == ["from widget import Ruler", "import widget", "Ruler(3)"]


def test_what_the_look_up_prints_is_used_only_if_it_is_an_import(context_of):
    context = context_of(report("import widget", "Ruler(3)"))
    for printed in ('{"Ruler": "Ruler = print"}', "no JSON", "[1]"):
        assert codes(completed(context, printing(printed))) == ["import widget", "Ruler(3)"]


def test_a_known_package_that_a_run_lacked_is_pinned(context_of):
    def needs_yaml(program):
        if "pyyaml" in program.settings.pins:
            return made_up.returned(), {0: WORKS, 1: WORKS}
        return lacking("yaml")

    assert completed(context_of(report("import widget", "widget.f()")), needs_yaml).settings.pins == {"pyyaml": "*"}


def test_a_package_with_the_modules_name_is_kept_only_if_it_helps(context_of):
    def needs_rulers(program):
        if "rulers" in program.settings.pins:
            return made_up.returned(), {0: WORKS, 1: WORKS}
        return lacking("rulers")

    context = context_of(report("import widget", "import rulers"))
    assert completed(context, needs_rulers).settings.pins == {"rulers": "*"}
    assert completed(context, lambda program: lacking("rulers")).settings.pins == {}


def hanging_at_wait(program):
    if "widget.wait()" in codes(program):
        return made_up.returned(), {0: WORKS, 1: outcome("hang")}
    return made_up.returned(), {0: WORKS, 1: outcome(BOOM)}


def test_a_statement_that_never_ends_is_left_out(context_of):
    context = context_of(report("import widget", "widget.wait()", "widget.f()"))
    assert codes(completed(context, hanging_at_wait)) == ["import widget", "widget.f()"]


def test_a_statement_that_never_ends_is_kept_if_the_report_is_of_a_hang(context_of):
    context = context_of(report("import widget", "widget.wait()", "widget.f()", prose="It hangs."))
    assert "widget.wait()" in codes(completed(context, hanging_at_wait))


def test_a_statement_that_is_too_new_for_the_python_is_left_out(context_of):
    def old_python(program):
        if ":=" in program.interpretation.source:
            return made_up.returned(traceback='File "bug.py", line 2\n    print(a := 1)\nSyntaxError: invalid'), {}
        return made_up.returned(), {0: WORKS}

    context = context_of(report("import widget", "print(a := 1)", "widget.f()"))
    assert codes(completed(context, old_python)) == ["import widget", "widget.f()"]
