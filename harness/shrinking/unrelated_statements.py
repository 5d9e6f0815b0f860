"""Find the statements of a probe that no chain of shared names links to a package or a file. Pure.

Where no release fixes the bug, only these may be cut: with other data, the same error may be the right one.
"""

import ast
import builtins
import re
from collections.abc import Iterator

from harness.recipes.syntax.statements import indent_of

from .cuts import Cut, Source

# Modules that only compute, and built-in functions that do more.
_PURE_MODULES = {
    *("collections", "datetime", "functools", "itertools", "json", "math", "operator", "pprint", "re", "string")
}
_READ_ANY_NAME = {"exec", "eval", "globals", "locals", "vars"}
_IMPURE_BUILTINS = {"open", "input", "exit", "__import__", *_READ_ANY_NAME}
# Functions that a test runner, or Python itself, calls by their names.
_CALLED_BY_NAME = re.compile(r"(?i)set_?up|tear_?down|pytest_|load_tests|__\w+__")
# These decide what the code around them does next, or what it gives back.
_CONTROL_FLOW = (ast.Return, ast.Raise, ast.Break, ast.Continue, ast.Assert, ast.Yield, ast.YieldFrom, ast.Await)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Yield a statement's nodes, without those of the statements inside it."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt):
            yield from _own_nodes(child)


def _inner_statements(statement: ast.stmt) -> list[ast.stmt]:
    children = (child for node in _own_nodes(statement) for child in ast.iter_child_nodes(node))
    return [child for child in children if isinstance(child, ast.stmt)]


def _names_of(node: ast.AST) -> list[str]:
    """Return the names that one node reads or binds."""
    match node:
        case ast.Name(name) | ast.arg(name) | ast.ExceptHandler(name=str(name)):
            return [name]
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.alias(name, asname):
            return [asname or name.partition(".")[0]]
        case ast.Global(names) | ast.Nonlocal(names):
            return names
    return []


class _Links:
    """Follows shared names from the packages and files of a probe to every statement that they reach."""

    def __init__(self, source: Source, entry: str | None, *, keeps_prints: bool) -> None:
        self._entry = entry
        names = [node for node in source.walk() if isinstance(node, ast.Name)]
        self._used = {node.id for node in names} | {entry or ""}
        stored = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        self.linked = _IMPURE_BUILTINS | ({"print", "pprint"} if keeps_prints else set())
        pure = set(dir(builtins)) - self.linked
        for node in source.walk():
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                module = (getattr(node, "module", None) or alias.name).partition(".")[0]
                is_pure = module in _PURE_MODULES - self.linked
                (pure if is_pure else self.linked).update(_names_of(alias))
        if "*" in self.linked:
            # Any name that the probe does not give a value itself may be one of the package's.
            self.linked |= self._used - stored - pure
        if self._used & _READ_ANY_NAME:
            self.linked |= stored
        self._pure = pure - stored

    def _names(self, nodes: Iterator[ast.AST]) -> set[str]:
        return {name for node in nodes for name in _names_of(node)} - self._pure

    def _is_never_called(self, statement: ast.stmt) -> bool:
        if not isinstance(statement, ast.FunctionDef) or statement.decorator_list or self._entry == "*":
            return False
        return statement.name not in self._used and not _CALLED_BY_NAME.match(statement.name)

    def _is_needed(self, statement: ast.stmt, parent: ast.stmt | None) -> bool:
        if not parent and self._is_never_called(statement):
            return False
        # A package may use any member of a class that it is given.
        if isinstance(parent, ast.ClassDef):
            return True
        if parent and any(isinstance(node, _CONTROL_FLOW) for node in ast.walk(statement)):
            return True
        return bool(self._names(ast.walk(statement)) & self.linked)

    def unlinked(self, statements: list[ast.stmt]) -> dict[ast.stmt, ast.stmt | None]:
        """Return the statements that nothing reaches, each with the statement that it lies in."""
        left: dict[ast.stmt, ast.stmt | None] = dict.fromkeys(statements)
        while needed := [statement for statement, parent in left.items() if self._is_needed(statement, parent)]:
            for statement in needed:
                del left[statement]
                self.linked |= self._names(_own_nodes(statement))
                left |= dict.fromkeys(_inner_statements(statement), statement)
        return left


def _is_whole_body(statement: ast.stmt, parent: ast.stmt) -> bool:
    return any([statement] == field for node in _own_nodes(parent) for _, field in ast.iter_fields(node))


def bystanders(source: Source, entry: str | None, *, keeps_prints: bool) -> list[Cut]:
    """Offer to cut functions that nothing names, and statements at any depth that are linked to no package or file.

    `entry` is the function that the recipe calls, if it calls one.
    """
    cuts = []
    for statement, parent in _Links(source, entry, keeps_prints=keeps_prints).unlinked(source.top).items():
        if not source.has_own_lines(statement):
            continue
        lines = source.whole_lines(statement)
        indent = indent_of(source.lines[statement.lineno - 1])
        filler = f"{indent}pass\n" if parent and _is_whole_body(statement, parent) else ""
        cuts.append(Cut(lines.start, lines.end, filler))
    return sorted(cuts, key=lambda cut: cut.start)
