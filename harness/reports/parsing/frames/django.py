"""Django: settings, an app for the report's models, their tables, and what `manage.py` would say of them."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.recipes.frames import django as project
from harness.recipes.syntax.names import nodes_of, statement_of, undefined_names
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport
from harness.reports.parsing.shell import words_of
from harness.reports.parsing.steps import Step

_HOMES = (
    *("django.db.models", "django.db.models.functions", "django.db", "django", "django.forms", "django.test"),
    *("django.contrib", "django.contrib.auth.models", "django.urls", "django.http", "django.template", "django.utils"),
)
_RELATIONS = ("ForeignKey", "OneToOneField", "ManyToManyField")
_COMMANDS = ("check", "makemigrations", "migrate", "sqlmigrate", "dumpdata", "inspectdb", "diffsettings")


def _fields(model: str, steps: Sequence[Step]) -> list[str]:
    """Return the fields that the queries on a model mention, apart from their own annotations."""
    names, annotations = list[str](), {"id", "pk", "flat", "output_field", "defaults"}
    for step in (one for one in steps if f"{model}.objects" in one.code):
        for call in (node for node in nodes_of(step.code) if isinstance(node, ast.Call)):
            method, keywords = getattr(call.func, "attr", ""), [one.arg for one in call.keywords if one.arg]
            annotations.update(keywords if method in ("annotate", "aggregate", "alias") else ())
            texts = [one.value for one in call.args if isinstance(one, ast.Constant) and isinstance(one.value, str)]
            names += [*keywords, *texts] if method or getattr(call.func, "id", "") != "Value" else []
    plain = dict.fromkeys(name.lstrip("-").partition("__")[0] for name in names)
    return [name for name in plain if re.fullmatch(r"[a-z]\w*[a-z\d]", name) and name not in annotations]


def _stand_ins(steps: Sequence[Step]) -> Iterator[Step]:
    """Yield stand-ins for the models that the report uses and does not show."""
    own = [step.code for step in steps if not re.match(r"from (?!django)[\w.]*models import", step.code)]
    source = "\n".join(own)
    related = re.findall(rf"(?:{'|'.join(_RELATIONS)})\(\s*(?:to=)?['\"]?([A-Z]\w+)", source)
    missing = undefined_names([*own, *related])
    for name in missing:
        is_model = "objects" in missing[name] or name in related
        if is_model and name not in ("User", "Group", "Permission", "ContentType") and f"class {name}(" not in source:
            yield Step(f"{name} = frame.stand_in({', '.join(map(repr, [name, *_fields(name, steps)]))})")


def _with_tables(steps: Sequence[Step]) -> Iterator[Step]:
    """Yield the steps, with those that make the tables."""
    due = project.needing_tables(statement_of(step.code) for step in steps)
    for position, step in enumerate(steps):
        yield from [Step(project.TABLES)] if position in due else []
        yield _as_djangos_test(step) if step.kind == "shown" else step


def _as_djangos_test(call: Step) -> Step:
    return replace(
        call, code=re.sub(r"^(.*)(\.debug\(\)|\(unittest\.TestCase\(\)\))$", r"frame.run_test(\1)", call.code)
    )


def _shown(parsed: ParsedReport, *, has_project: bool) -> Iterator[str]:
    """Yield templates, and the management commands that the report names."""
    for passage in parsed.pasted:
        tags = [line.strip() for line in passage.text.split("\n") if re.match(r"\s*(\{%.*%\}|\{\{.*\}\})\s*$", line)]
        if tags and passage.block.post in parsed.first_posts:
            yield f"frame.render({chr(10).join(tags[:40])!r})"
    typed = [words_of(step.code.partition("manage.py ")[2]) for step in parsed.commands]
    commands = [words for words in typed if words[:1] and words[0] in _COMMANDS]
    commands += [["check"]] + [["makemigrations"]] * ("makemigrations" in parsed.own_text)
    for words in commands if has_project else ():
        yield f"frame.manage({', '.join(map(repr, words))})"


def _in_a_project(parsed: ParsedReport, interpretation: Interpretation) -> Interpretation:
    if interpretation.is_shell or "settings.configure(" in interpretation.source:
        return interpretation
    named = re.search(r"\bfrom (?!django)(\w+)\.models import|app_label = ['\"](\w+)", interpretation.source)
    settings = project.literal_settings(statement_of(step.code) for step in interpretation.steps)
    start = list(map(Step, project.start((named[1] or named[2]) if named else "app", settings)))
    has_project = bool(settings or re.search(r"(?m)^class \w+\(.*Model", interpretation.source))
    shown = [
        Step(code, "shown")
        for code in dict.fromkeys(_shown(parsed, has_project=has_project))
        if not interpretation.given
    ]
    if not interpretation.steps and not shown:
        return interpretation
    steps = (*start, *_stand_ins(interpretation.steps), *_with_tables(interpretation.steps), *shown)
    files = {**interpretation.files, **project.files()}
    return replace(interpretation, steps=steps, files=files, homes=_HOMES, prepares=len(start))


def frame(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    if subject != "django" and not any("django" in one.imports for one in interpretations):
        return interpretations
    return [_in_a_project(parsed, one) for one in interpretations if not (one.is_shell and "manage.py" in one.source)]
