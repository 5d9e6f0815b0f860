"""Run a script as if it were typed at a prompt. Each statement shows its value, and an error does not stop the next."""

from __future__ import annotations
import __future__

import ast
import sys

from ..events import MAX_STATEMENT_LENGTH, shorten
from ..watchers import matching

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..forking.preloading import Preloader
    from .reporter import Reporter

_MAX_OUTPUT_LENGTH = 8000
_MAX_TRACEBACK_LENGTH = 4000
_MAX_CAUSES = 5


class _CopyingStream:
    """Takes the place of stdout or stderr, and keeps a copy of what is written."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._pieces: list[str] = []
        self._size = 0

    def write(self, text: str) -> Any:
        written = self._stream.write(text)
        if self._size <= _MAX_OUTPUT_LENGTH:
            self._pieces.append(text)
            self._size += len(text)
        return written

    def writelines(self, lines: Any) -> None:
        for line in lines:
            self.write(line)

    def write_without_copy(self, text: str) -> None:
        self._stream.write(text)

    def take_copy(self) -> str:
        """Return what was written since the last call."""
        text = "".join(self._pieces)
        self._pieces = []
        self._size = 0
        return shorten(text, _MAX_OUTPUT_LENGTH)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _copying(stream: Any) -> _CopyingStream:
    """Wrap a stream, unless this process was forked from a session. Its loggers then hold the wrapper that is there."""
    if isinstance(stream, _CopyingStream):
        return stream
    return _CopyingStream(stream)


def _future_flags(statements: list[ast.stmt]) -> int:
    """Return the compiler flags for the script's `from __future__` imports."""
    flags = 0
    for statement in statements:
        if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":
            for alias in statement.names:
                flags |= getattr(__future__, alias.name).compiler_flag
    return flags


def _source_lines(source: bytes) -> list[str]:
    # `splitlines` would also split at characters, such as a form feed, that do not end a line for Python.
    text = source.decode("utf-8-sig", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _missing_module(errors: list[dict[str, Any]]) -> Any:
    for error in errors:
        if error["missing_module"]:
            return error["missing_module"]
    return None


def _failure_fields(explanation: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a failed statement's event, from the result of `clues.explain`."""
    error, *causes = explanation["exceptions"]
    # A library that lacks an optional module often raises an error of its own, so the causes are searched too.
    missing_module = _missing_module([error, *causes, *explanation["hidden_causes"]])
    return {
        "error": {**error, "missing_module": missing_module},
        "causes": causes[:_MAX_CAUSES],
        "traceback": shorten(explanation["traceback"], _MAX_TRACEBACK_LENGTH),
    }


def run_session(reporter: Reporter, path: str, names: dict[str, Any], preloader: Preloader) -> None:
    """Run a script statement by statement. The last statement is the actual probe, so its error is raised."""
    with open(path, "rb") as file:
        source = file.read()
    statements = ast.parse(source, path).body
    lines = _source_lines(source)
    flags = _future_flags(statements)
    stdout = _copying(sys.stdout)
    stderr = _copying(sys.stderr)
    imports = reporter.request["fork"]["imports"] if reporter.request.get("fork") else []
    sys.stdout = stdout
    sys.stderr = stderr
    for number, statement in enumerate(statements):
        if number == len(imports):
            preloader.end()
        first_line = lines[statement.lineno - 1].strip()
        heading = {"number": number, "code": first_line[:MAX_STATEMENT_LENGTH]}
        reporter.send("statement", {**heading, "ended": False})
        failure = {}
        try:
            exec(compile(ast.Interactive([statement]), path, "single", flags, dont_inherit=True), names)
        except BaseException as error:
            explanation = matching.explain([matching.without_our_frames(error)], reporter.request["clues"])
            failure = _failure_fields(explanation)
            preloader.end()
            if statement is statements[-1]:
                raise
            stderr.write_without_copy(explanation["traceback"])
        finally:
            output = {"printed": stdout.take_copy(), "stderr": stderr.take_copy()}
            reporter.send("statement", {**heading, **output, **failure})
        if number < len(imports):
            preloader.after_import(imports[number])
    preloader.end()
