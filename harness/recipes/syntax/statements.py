"""Parse text that may or may not be Python, and split it into statements. Nothing is executed."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from harness.base.model.python import AUTO
from harness.recipes import probe_check

MAX_LINE_LENGTH = 2000
"""The rest of a longer line is ignored, so that no text makes the analysis slow."""
_MAX_NEW_SYNTAX_LENGTH = 20_000
# Where Python 3.12 added syntax: `type Pair = ...`, `def first[T](...)` and f-strings.
_MAY_BE_NEW_SYNTAX = re.compile(r"(?m)^\s*(type \w+|(def|class) \w+\[)|\bf['\"]")


@lru_cache(maxsize=4096)
def tree_of(code: str) -> ast.Module | None:
    """Return the syntax tree of some code, or None if it is not valid Python. The tree is shared: do not change it."""
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        # Compiling finds errors that parsing lets through, such as a `return` outside a function.
        compile(code, "report", "exec", dont_inherit=True)
        return ast.parse(code)
    return None


def needs_newer_python(code: str) -> bool:
    """Say whether code may use syntax that is too new for the Python that runs the harness."""
    if len(code) >= _MAX_NEW_SYNTAX_LENGTH or not _MAY_BE_NEW_SYNTAX.search(code):
        return False
    with suppress(ValueError):
        return probe_check.parse("report", code.encode(errors="replace"), (AUTO,)) is None
    return False


def syntax_error(code: str) -> SyntaxError | None:
    """Return the syntax error in some code. Syntax that a newer Python may accept is not an error."""
    with suppress(ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        try:
            compile(code, "report", "exec", dont_inherit=True)
        except SyntaxError as error:
            if not needs_newer_python(code):
                return error
    return None


def is_literal(text: str) -> bool:
    """Say whether a text is a Python literal, such as `6` or `['a', None]`."""
    with (
        suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        ast.literal_eval(text.strip()[:MAX_LINE_LENGTH])
        return True
    return False


def is_json(text: str) -> bool:
    """Say whether a text is a JSON object or array."""
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(text), dict | list)
    return False


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def dedented(lines: Sequence[str]) -> str:
    """Join lines into code, and remove the indentation of the first non-blank line from each."""
    first_non_blank = next((line for line in lines if line.strip()), "")
    indent = indent_of(first_non_blank)
    return "\n".join(line.removeprefix(indent) for line in lines).strip("\n")


def first_line_number(statement: ast.stmt) -> int:
    """Return the line on which a statement begins, counting its decorators. The first line is 1."""
    decorators: list[ast.expr] = getattr(statement, "decorator_list", [])
    return min([statement.lineno, *(decorator.lineno for decorator in decorators)])


def _comments_below(lines: Sequence[str], start: int, *, skip_blank_lines: bool) -> list[str]:
    """Return the run of comment lines that begins at `lines[start]`."""
    position = start
    while skip_blank_lines and position < len(lines) - 1 and not lines[position].strip():
        position += 1
    comments = []
    while position < len(lines) and lines[position].startswith("#"):
        comments.append(lines[position])
        position += 1
    return comments


def split_statements(code: str) -> Iterator[tuple[str, str]]:
    """Yield the source and the comments of each top-level statement. Code that is not valid Python gives nothing.

    A statement's comments are the one at its end and those on the lines right below it, without their `#`.
    """
    tree = tree_of(code)
    if not tree:
        return
    lines = re.split(r"\r\n?|\n", code)
    for position, statement in enumerate(tree.body):
        first_line = first_line_number(statement)
        last_line = statement.end_lineno or statement.lineno
        is_last = position == len(tree.body) - 1
        ends_its_line = is_last or tree.body[position + 1].lineno > last_line

        # `ast` counts columns in UTF-8 bytes.
        source_lines = [line.encode(errors="replace") for line in lines[first_line - 1 : last_line]]
        comments = []
        if ends_its_line:
            rest_of_line = source_lines[-1][statement.end_col_offset :].decode().strip()
            if rest_of_line.startswith("#"):
                comments.append(rest_of_line)
            # A comment after a blank line belongs to the next statement, if there is one.
            comments += _comments_below(lines, last_line, skip_blank_lines=is_last)
        else:
            source_lines[-1] = source_lines[-1][: statement.end_col_offset]
        if first_line == statement.lineno:
            source_lines[0] = source_lines[0][statement.col_offset :]

        source = b"\n".join(source_lines).decode().rstrip()
        yield source, "\n".join(comment.lstrip("#").removeprefix(" ") for comment in comments)
