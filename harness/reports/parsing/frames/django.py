"""Django: add settings, an app for the report's models, their tables, and the checks of `manage.py`.

The added steps call `frame`, a helper module that `harness.recipes.frames.django` puts next to the probe.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.recipes.frames import django as project
from harness.recipes.syntax.names import nodes_of, statement_of, undefined_names
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.shell import split_command
from harness.reports.parsing.steps import Step

# Where an undefined name is looked up, in this order.
_LOOKUP_MODULES = (
    "django.db.models",
    "django.db.models.functions",
    "django.db",
    "django",
    "django.forms",
    "django.test",
    "django.contrib",
    "django.contrib.auth.models",
    "django.urls",
    "django.http",
    "django.template",
    "django.utils",
)
_BUILT_IN_MODELS = ("User", "Group", "Permission", "ContentType")
_RUNNABLE_COMMANDS = ("check", "makemigrations", "migrate", "sqlmigrate", "dumpdata", "inspectdb", "diffsettings")
# Names in a query that are not fields which a model must declare.
_NOT_FIELDS = ("id", "pk", "flat", "output_field", "defaults")
# `ForeignKey("Author", ...)` gives "Author".
_RELATED_MODEL = re.compile(r"(?:ForeignKey|OneToOneField|ManyToManyField)\(\s*(?:to=)?['\"]?([A-Z]\w+)")
# `from shop.models import ...` or `app_label = "shop"`
_APP_NAME = re.compile(r"\bfrom (?!django)(?P<imported>\w+)\.models import|app_label = ['\"](?P<labelled>\w+)")
# The calls that `with_result_steps` adds for a unittest: `Case('test_a').debug()` and `test_a(unittest.TestCase())`.
_UNITTEST_CALL = re.compile(r"^(?P<test>.*)(\.debug\(\)|\(unittest\.TestCase\(\)\))$")
_TEMPLATE_LINE = re.compile(r"\s*(\{%.*%\}|\{\{.*\}\})\s*$")
_MAX_TEMPLATE_LINES = 40


def _calls_in_queries(model: str, steps: Sequence[Step]) -> Iterator[ast.Call]:
    for step in steps:
        if f"{model}.objects" in step.code:
            yield from (node for node in nodes_of(step.code) if isinstance(node, ast.Call))


def _queried_fields(model: str, steps: Sequence[Step]) -> list[str]:
    """Return the fields that the queries on a model mention, apart from the annotations that they define."""
    lookups: list[str] = []
    not_fields = set(_NOT_FIELDS)
    for call in _calls_in_queries(model, steps):
        if isinstance(call.func, ast.Name) and call.func.id == "Value":
            continue
        keywords = [keyword.arg for keyword in call.keywords if keyword.arg]
        if isinstance(call.func, ast.Attribute) and call.func.attr in ("annotate", "aggregate", "alias"):
            not_fields.update(keywords)
        lookups += keywords
        lookups += [arg.value for arg in call.args if isinstance(arg, ast.Constant) and isinstance(arg.value, str)]
    # "-author__name" refers to the field `author`.
    names = dict.fromkeys(lookup.lstrip("-").partition("__")[0] for lookup in lookups)
    return [name for name in names if re.fullmatch(r"[a-z]\w*[a-z\d]", name) and name not in not_fields]


def _frame_call(function: str, arguments: Sequence[str]) -> str:
    return f"frame.{function}({', '.join(map(repr, arguments))})"


def _stand_in_models(steps: Sequence[Step]) -> Iterator[Step]:
    """Yield steps that define the models which the report uses and does not show."""
    # An import from the reporter's own app does not define a model here.
    codes = [step.code for step in steps if not re.match(r"from (?!django)[\w.]*models import", step.code)]
    source = "\n".join(codes)
    related_models = _RELATED_MODEL.findall(source)
    for name, attributes in undefined_names([*codes, *related_models]).items():
        is_model = "objects" in attributes or name in related_models
        is_defined = name in _BUILT_IN_MODELS or f"class {name}(" in source
        if is_model and not is_defined:
            yield Step(f"{name} = {_frame_call('stand_in', [name, *_queried_fields(name, steps)])}")


def _with_tables(steps: Sequence[Step]) -> Iterator[Step]:
    """Yield the steps, with steps that create the tables before they are needed. Tests are run as Django's tests."""
    positions_needing_tables = project.positions_needing_tables(statement_of(step.code) for step in steps)
    for position, step in enumerate(steps):
        if position in positions_needing_tables:
            yield Step(project.MAKE_TABLES)
        if step.kind == "shown":
            yield replace(step, code=_UNITTEST_CALL.sub(r"frame.run_test(\g<test>)", step.code))
        else:
            yield step


def _template_calls(parsed: ParsedReport) -> Iterator[str]:
    """Yield a call that renders each template in the main posts."""
    for passage in parsed.passages:
        lines = [line.strip() for line in passage.text.split("\n") if _TEMPLATE_LINE.match(line)]
        if lines and parsed.is_in_main_post(passage.block):
            yield _frame_call("render", ["\n".join(lines[:_MAX_TEMPLATE_LINES])])


def _management_calls(parsed: ParsedReport) -> Iterator[str]:
    """Yield a call for each `manage.py` command that the report names, and for `check`."""
    for command in parsed.commands:
        arguments = split_command(command.code.partition("manage.py ")[2])
        if arguments and arguments[0] in _RUNNABLE_COMMANDS:
            yield _frame_call("manage", arguments)
    yield _frame_call("manage", ["check"])
    if "makemigrations" in parsed.main_text:
        yield _frame_call("manage", ["makemigrations"])


def _app_name(source: str) -> str:
    match = _APP_NAME.search(source)
    if not match:
        return "app"
    return match["imported"] or match["labelled"]


def _in_a_project(parsed: ParsedReport, interpretation: Interpretation) -> Interpretation:
    if interpretation.is_shell or "settings.configure(" in interpretation.source:
        return interpretation
    steps = interpretation.steps
    settings = project.literal_settings(statement_of(step.code) for step in steps)
    setup = [Step(code) for code in project.setup_statements(_app_name(interpretation.source), settings)]

    final_calls: list[str] = []
    if not interpretation.supplied_probe_name:
        final_calls += _template_calls(parsed)
        defines_a_model = re.search(r"(?m)^class \w+\(.*Model", interpretation.source)
        if settings or defines_a_model:
            final_calls += _management_calls(parsed)
    if not steps and not final_calls:
        return interpretation
    final_steps = [Step(call, "shown") for call in dict.fromkeys(final_calls)]
    return replace(
        interpretation,
        steps=(*setup, *_stand_in_models(steps), *_with_tables(steps), *final_steps),
        files={**interpretation.files, **project.support_files()},
        lookup_modules=_LOOKUP_MODULES,
        setup_step_count=len(setup),
    )


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    uses_django = subject == "django" or any("django" in interpretation.imports for interpretation in interpretations)
    if not uses_django:
        return interpretations
    framed = []
    for interpretation in interpretations:
        # There is no `manage.py` to run. Its commands are added to the Python sessions instead.
        needs_manage_py = interpretation.is_shell and "manage.py" in interpretation.source
        if not needs_manage_py:
            framed.append(_in_a_project(parsed, interpretation))
    return framed
