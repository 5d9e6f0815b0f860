"""`frame: django`: run a script as the models of a Django project's only app.

This module edits the script. `inside/injected/django_frame.py` sets Django up in the container.
"""

import ast
from collections.abc import Iterable, Sequence

from harness.inside.injected import source_of

MAKE_TABLES = "frame.make_tables()"
# The frame needs its own value of these, so the script's values are ignored.
_RESERVED_SETTINGS = (
    "INSTALLED_APPS",
    "DATABASES",
    "ROOT_URLCONF",
    "MIDDLEWARE",
    "TEMPLATES",
    "AUTH_USER_MODEL",
    "LOGGING",
)


def support_files() -> dict[str, str]:
    """Return the files that a script with this frame needs beside it."""
    return {"django_frame.py": source_of("django_frame")}


def _uses_names(expression: ast.expr) -> bool:
    return any(isinstance(node, ast.Name) for node in ast.walk(expression))


def literal_settings(statements: Iterable[ast.stmt | None]) -> list[str]:
    """List the settings that the statements assign, such as `USE_TZ=False`, each with its first value."""
    settings: dict[str, str] = {}
    for statement in statements:
        match statement:
            case ast.Assign(targets=[ast.Name(name)], value=expression):
                if name.isupper() and name not in _RESERVED_SETTINGS and not _uses_names(expression):
                    settings.setdefault(name, f"{name}={ast.unparse(expression)}")
    return list(settings.values())


def setup_statements(app: str, settings: Sequence[str]) -> list[str]:
    """Return the statements that set Django up. They come before the script's own."""
    arguments = ", ".join(["globals()", repr(app), *settings])
    return ["import django_frame as frame", f"frame.set_up({arguments})"]


def positions_needing_tables(statements: Iterable[ast.stmt | None]) -> list[int]:
    """Return the position of each statement that may be the first to query a new model."""
    positions = []
    tables_are_missing = True
    for position, statement in enumerate(statements):
        if isinstance(statement, ast.ClassDef):
            tables_are_missing = True
        elif tables_are_missing and not isinstance(statement, ast.FunctionDef | ast.Import | ast.ImportFrom):
            positions.append(position)
            tables_are_missing = False
    return positions


def _last_future_import_line(module: ast.Module) -> int:
    last_line = 0
    for statement in module.body:
        if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":
            last_line = statement.end_lineno or 0
    return last_line


def add_frame(script: str) -> tuple[str, dict[str, str]]:
    """Return the script with Django's set-up added, and the files that it then needs."""
    if "frame.set_up(" in script:
        # `repro shrink --save` writes a script that has its frame already.
        return script, support_files()
    module = ast.parse(script)
    header_end = _last_future_import_line(module)
    statements = [statement for statement in module.body if statement.lineno > header_end]

    lines = script.split("\n")
    # From the bottom up, so that the line numbers above stay right.
    for position in reversed(positions_needing_tables(statements)):
        statement = statements[position]
        decorators = getattr(statement, "decorator_list", ())
        first_line = min(node.lineno for node in (statement, *decorators))
        lines.insert(first_line - 1, MAKE_TABLES)
    lines[header_end:header_end] = setup_statements("app", literal_settings(statements))
    return "\n".join(lines), support_files()
