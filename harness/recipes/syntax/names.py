"""Find the global names that a statement reads and binds."""

import ast
import builtins
import re
from collections.abc import Iterable, Sequence

from .statements import tree_of

_GIVEN = {*dir(builtins), "__file__", "__builtins__"} - {"_"}


def nodes_of(code: str) -> Iterable[ast.AST]:
    return ast.walk(tree) if (tree := tree_of(code)) else ()


def statement_of(code: str) -> ast.stmt | None:
    return tree.body[0] if (tree := tree_of(code)) and tree.body else None


def binds(code: str) -> set[str]:
    """Return the global names that a statement sets."""
    statement = statement_of(code)
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    return _bound_anywhere(code)


def _bound_anywhere(code: str) -> set[str]:
    bound = set()
    for node in nodes_of(code):
        if isinstance(node, ast.alias):
            bound.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name):
            bound.update([] if isinstance(node.ctx, ast.Load) else [node.id])
        elif not isinstance(node, ast.keyword):
            bound.update(name for part in ("name", "arg", "rest") if isinstance(name := getattr(node, part, 0), str))
    return bound


def reads(code: str) -> list[str]:
    """Return the global names that a statement needs."""
    is_simple = isinstance(statement_of(code), ast.Assign) and not re.search(r"\b(for|lambda)\b", code)
    own = set() if is_simple else _bound_anywhere(code)
    loaded = (node.id for node in nodes_of(code) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load))
    return [name for name in dict.fromkeys(loaded) if name not in own and name not in _GIVEN]


def undefined_names(codes: Sequence[str]) -> dict[str, set[str]]:
    """Return the names that statements read before any has bound them, each with the attributes that are taken
    of it.
    """
    ever, bound = set[str]().union(*map(binds, codes)), set[str]()
    missing: dict[str, set[str]] = {}
    for code in codes:
        runs_later = isinstance(statement_of(code), ast.FunctionDef | ast.AsyncFunctionDef)
        own = [name for name in reads(code) if name not in (ever if runs_later else bound)]
        for name in own:
            missing.setdefault(name, set())
        for node in nodes_of(code):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in own:
                missing[node.value.id].add(node.attr)
        bound |= binds(code)
    return missing
