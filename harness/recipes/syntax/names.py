"""Find the global names that a statement reads and binds.

Unlike pyflakes, this also gives the attributes that are taken of an undefined name, which the look-up needs.
"""

import ast
import builtins
import re
from collections.abc import Iterable, Sequence

from .statements import tree_of

# `_` is among the built-ins only at an interactive prompt.
_PREDEFINED_NAMES = {*dir(builtins), "__file__", "__builtins__"} - {"_"}
# The fields in which a node holds a name that it binds: `def name`, `except E as name`, a parameter, `case {**rest}`.
_NAME_FIELDS = ("name", "arg", "rest")


def nodes_of(code: str) -> Iterable[ast.AST]:
    """Return all the syntax nodes of some code, or none if it is not valid Python."""
    tree = tree_of(code)
    if not tree:
        return ()
    return ast.walk(tree)


def statement_of(code: str) -> ast.stmt | None:
    """Return the first statement of some code, or None if it is empty or not valid Python."""
    tree = tree_of(code)
    if not tree or not tree.body:
        return None
    return tree.body[0]


def _names_bound_in_any_scope(code: str) -> set[str]:
    names = set()
    for node in nodes_of(code):
        if isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                names.add(node.id)
        elif not isinstance(node, ast.keyword):
            for field in _NAME_FIELDS:
                name = getattr(node, field, None)
                if isinstance(name, str):
                    names.add(name)
    return names


def names_bound_by(code: str) -> set[str]:
    """Return the global names that a statement sets. `from x import *` sets the name "*"."""
    statement = statement_of(code)
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    return _names_bound_in_any_scope(code)


def names_read_by(code: str) -> list[str]:
    """Return the global names that a statement needs, apart from the built-ins."""
    # A plain assignment has no local names, so `x = x + 1` needs an earlier `x`.
    is_plain_assignment = isinstance(statement_of(code), ast.Assign) and not re.search(r"\b(for|lambda)\b", code)
    local_names = set() if is_plain_assignment else _names_bound_in_any_scope(code)
    loaded = (node.id for node in nodes_of(code) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load))
    return [name for name in dict.fromkeys(loaded) if name not in local_names and name not in _PREDEFINED_NAMES]


def undefined_names(codes: Sequence[str]) -> dict[str, set[str]]:
    """Return the names that statements read before any has bound them, each with the attributes that are used.

    For example, `["x = np.zeros(size)"]` gives `{"np": {"zeros"}, "size": set()}`.
    """
    bound_anywhere = set[str]().union(*map(names_bound_by, codes))
    bound_so_far: set[str] = set()
    attributes: dict[str, set[str]] = {}
    for code in codes:
        # A function's body runs later, so it may use a name that is bound below it.
        is_function = isinstance(statement_of(code), ast.FunctionDef | ast.AsyncFunctionDef)
        defined = bound_anywhere if is_function else bound_so_far
        undefined = [name for name in names_read_by(code) if name not in defined]
        for name in undefined:
            attributes.setdefault(name, set())
        for node in nodes_of(code):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in undefined:
                attributes[node.value.id].add(node.attr)
        bound_so_far |= names_bound_by(code)
    return attributes
