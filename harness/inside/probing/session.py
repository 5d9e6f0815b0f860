"""Run a script as if it were typed at a prompt: each statement shows its value, and an error ends only that one."""

from __future__ import annotations
import __future__

import ast
import sys

from ..events import LONGEST_STATEMENT, shorten
from ..watchers import clues

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .report import Report

_MOST_PRINTED = 8000


class _Copying:
    """Stands in for a standard stream, and keeps a copy of what is written."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._pieces: list[str] = []
        self._size = 0

    def write(self, text: str) -> Any:
        written = self._stream.write(text)
        if self._size <= _MOST_PRINTED:
            self._pieces.append(text)
            self._size += len(text)
        return written

    def writelines(self, lines: Any) -> None:
        for line in lines:
            self.write(line)

    def write_unseen(self, text: str) -> None:
        self._stream.write(text)

    def take(self) -> str:
        text, self._pieces, self._size = "".join(self._pieces), [], 0
        return shorten(text, _MOST_PRINTED)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _future_flags(statements: list[ast.stmt]) -> int:
    imports = (one for one in statements if isinstance(one, ast.ImportFrom) and one.module == "__future__")
    return sum({getattr(__future__, alias.name).compiler_flag for one in imports for alias in one.names})


def run_session(report: Report, path: str, names: dict[str, Any]) -> None:
    """Run a script statement by statement. The last statement is the probe proper, so its error is raised."""
    with open(path, "rb") as file:
        source = file.read()
    statements = ast.parse(source, path).body
    lines = source.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    flags, stdout, stderr = _future_flags(statements), _Copying(sys.stdout), _Copying(sys.stderr)
    sys.stdout, sys.stderr = stdout, stderr
    for number, statement in enumerate(statements):
        named = {"number": number, "code": lines[statement.lineno - 1].strip()[:LONGEST_STATEMENT]}
        report.send("statement", {**named, "ended": False})
        is_last, failure = statement is statements[-1], {}
        try:
            exec(compile(ast.Interactive([statement]), path, "single", flags, dont_inherit=True), names)
        except BaseException as error:
            explained = clues.explain([clues.without_our_frames(error)], report.request["clues"])
            # A library that lacks an optional module often raises an error of its own.
            causes = (*explained["exceptions"], *explained["hidden_causes"])
            lacking = next(filter(None, (cause["missing_module"] for cause in causes)), None)
            failure = {
                "error": {**causes[0], "missing_module": lacking},
                "causes": explained["exceptions"][1:6],
                "traceback": shorten(explained["traceback"], 4000),
            }
            if is_last:
                raise
            stderr.write_unseen(explained["traceback"])
        finally:
            report.send("statement", {**named, "printed": stdout.take(), "stderr": stderr.take(), **failure})
