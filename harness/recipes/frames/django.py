"""`frame: django`: the script is the models of a project's only app. `django_frame.py` does that in the container."""

import ast
from collections.abc import Iterable, Sequence

from harness.inside.injected import source_of

TABLES = "frame.make_tables()"
# The frame needs its own value of these.
_OURS = ("INSTALLED_APPS", "DATABASES", "ROOT_URLCONF", "MIDDLEWARE", "TEMPLATES", "AUTH_USER_MODEL", "LOGGING")


def files() -> dict[str, str]:
    return {"django_frame.py": source_of("django_frame")}


def literal_settings(statements: Iterable[ast.stmt | None]) -> list[str]:
    """List the settings that some code assigns, such as `USE_TZ=False`, each with its first value."""
    found: dict[str, str] = {}
    for statement in statements:
        match statement:
            case ast.Assign(targets=[ast.Name(name)], value=given) if name.isupper() and name not in _OURS:
                if not any(isinstance(node, ast.Name) for node in ast.walk(given)):
                    found.setdefault(name, f"{name}={ast.unparse(given)}")
    return list(found.values())


def start(app: str, settings: Sequence[str]) -> list[str]:
    """Return the statements that come before the script's own."""
    return ["import django_frame as frame", f"frame.set_up({', '.join(['globals()', repr(app), *settings])})"]


def needing_tables(statements: Iterable[ast.stmt | None]) -> list[int]:
    """Return the position of each statement that may be the first to query a new model."""
    positions, is_due = [], True
    for position, statement in enumerate(statements):
        if is_due and not isinstance(statement, ast.ClassDef | ast.FunctionDef | ast.Import | ast.ImportFrom):
            positions.append(position)
            is_due = False
        is_due = is_due or isinstance(statement, ast.ClassDef)
    return positions


def around(script: str) -> tuple[str, dict[str, str]]:
    """Put the frame around a script, unless it is there already, as after `repro shrink --save`."""
    if "frame.set_up(" in script:
        return script, files()
    statements, lines = ast.parse(script).body, script.split("\n")
    futures = [one.end_lineno or 0 for one in statements if getattr(one, "module", None) == "__future__"]
    first = max(futures, default=0)
    statements = [one for one in statements if one.lineno > first]
    for position in reversed(needing_tables(statements)):
        lines.insert(statements[position].lineno - 1, TABLES)
    lines[first:first] = start("app", literal_settings(statements))
    return "\n".join(lines), files()
