"""Find the statements of a probe that no chain of shared names links to a package or a file. Nothing is run.

If no release fixes the bug, only these statements may be cut: with other data, the same error may be correct.
"""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator

from .cuts import Cut, Source

# Modules that only compute, so that using them links a statement to nothing.
_PURE_MODULES = {
    "collections",
    "datetime",
    "functools",
    "itertools",
    "json",
    "math",
    "operator",
    "pprint",
    "re",
    "string",
}
_READ_ANY_NAME = {"exec", "eval", "globals", "locals", "vars"}
_IMPURE_BUILTINS = {"open", "input", "exit", "__import__", *_READ_ANY_NAME}
# Functions that a test runner, or Python itself, calls by their names.
_CALLED_BY_NAME = re.compile(r"(?i)set_?up|tear_?down|pytest_|load_tests|__\w+__")
# These decide what the code around them does next, or what it returns.
_CONTROL_FLOW = (ast.Return, ast.Raise, ast.Break, ast.Continue, ast.Assert, ast.Yield, ast.YieldFrom, ast.Await)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Yield a statement's nodes, without those of the statements inside it."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt):
            yield from _own_nodes(child)


def _inner_statements(statement: ast.stmt) -> list[ast.stmt]:
    """Return the statements that are one level inside a statement."""
    children = (child for node in _own_nodes(statement) for child in ast.iter_child_nodes(node))
    return [child for child in children if isinstance(child, ast.stmt)]


def _names_of(node: ast.AST) -> list[str]:
    """Return the names that a single node reads or binds."""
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


def _imports(source: Source) -> Iterator[tuple[str, list[str]]]:
    """Yield the top-level module of each import, with the names that it binds."""
    for node in source.walk():
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                module = getattr(node, "module", None) or alias.name
                yield module.partition(".")[0], _names_of(alias)


class _Links:
    """Follows shared names from the packages and files of a probe to every statement that they reach.

    A linked name may affect a package or a file. A pure name, such as `len`, never links two statements.
    """

    def __init__(self, source: Source, entry_point: str | None, *, keep_prints: bool) -> None:
        self._entry_point = entry_point
        name_nodes = [node for node in source.walk() if isinstance(node, ast.Name)]
        self._used = {node.id for node in name_nodes}
        if entry_point:
            self._used.add(entry_point)
        assigned = {node.id for node in name_nodes if isinstance(node.ctx, ast.Store)}

        self._linked = set(_IMPURE_BUILTINS)
        if keep_prints:
            self._linked |= {"print", "pprint"}
        pure = set(dir(builtins)) - self._linked
        for module, names in _imports(source):
            if module in _PURE_MODULES and module not in self._linked:
                pure.update(names)
            else:
                self._linked.update(names)
        if "*" in self._linked:
            # After `import *`, any name that the probe does not assign may be the package's.
            self._linked |= self._used - assigned - pure
        if self._used & _READ_ANY_NAME:
            self._linked |= assigned
        self._pure = pure - assigned

    def _impure_names(self, nodes: Iterable[ast.AST]) -> set[str]:
        return {name for node in nodes for name in _names_of(node)} - self._pure

    def _is_never_called(self, statement: ast.stmt) -> bool:
        if not isinstance(statement, ast.FunctionDef) or statement.decorator_list:
            return False
        runs_all_tests = self._entry_point == "*"
        return not (runs_all_tests or statement.name in self._used or _CALLED_BY_NAME.match(statement.name))

    def _is_needed(self, statement: ast.stmt, parent: ast.stmt | None) -> bool:
        if not parent and self._is_never_called(statement):
            return False
        # A package may use any member of a class that it is given.
        if isinstance(parent, ast.ClassDef):
            return True
        if parent and any(isinstance(node, _CONTROL_FLOW) for node in ast.walk(statement)):
            return True
        return bool(self._impure_names(ast.walk(statement)) & self._linked)

    def unlinked(self, statements: list[ast.stmt]) -> dict[ast.stmt, ast.stmt | None]:
        """Return the statements that no link reaches, each with the statement that contains it."""
        parents: dict[ast.stmt, ast.stmt | None] = dict.fromkeys(statements)
        while True:
            needed = [statement for statement, parent in parents.items() if self._is_needed(statement, parent)]
            if not needed:
                return parents
            # A needed statement links its own names, and the statements inside it are then judged one by one.
            for statement in needed:
                del parents[statement]
                self._linked |= self._impure_names(_own_nodes(statement))
                parents |= dict.fromkeys(_inner_statements(statement), statement)


def _is_whole_body(statement: ast.stmt, parent: ast.stmt) -> bool:
    return any(value == [statement] for node in _own_nodes(parent) for _, value in ast.iter_fields(node))


def unrelated_statements(source: Source, entry_point: str | None, *, keep_prints: bool) -> list[Cut]:
    """Propose to cut the functions that nothing calls, and the statements that are linked to no package or file.

    `entry_point` is the function that the recipe calls, if any. With `keep_prints`, printing counts as a link too.
    """
    cuts = []
    for statement, parent in _Links(source, entry_point, keep_prints=keep_prints).unlinked(source.statements).items():
        if not source.has_own_lines(statement):
            continue
        if parent and _is_whole_body(statement, parent):
            cuts.append(source.replace_with_pass(statement))
        else:
            cuts.append(source.cut_statement(statement))
    return sorted(cuts, key=lambda cut: cut.start)
