"""Find what is wrong with a probe before anything is built. It is parsed, never executed."""

import ast
import codecs
import re
import sys
import warnings

from ..model.python import AUTO, minor_number
from ..model.trial import Probe

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


# What a test file may call at its top.
_PREPARATIONS = re.compile(r"^(sys\.path|os\.environ|warnings|logging|pytest\.importorskip)\b|seed$|\.(setup|use)$")


def _newer_python_accepts(source: bytes) -> bool:
    import libcst

    try:
        libcst.parse_module(source)
    except Exception:
        return False
    return True


def parse(name: str, source: bytes, pythons: tuple[str, ...]) -> ast.Module | None:
    """None for a file that only a Python newer than the host's can read. Raises ValueError for a syntax error."""
    if b"\0" in source:
        raise ValueError(f"{name} is not text that Python reads; save it as UTF-8")
    try:
        with warnings.catch_warnings(action="ignore"):
            # Compiling finds what parsing lets through, such as a `return` outside a function.
            compile(source, name, "exec", dont_inherit=True)
            return ast.parse(source)
    except SyntaxError as error:
        newer = any(python == AUTO or minor_number(python) > sys.version_info.minor for python in pythons)
        if (
            newer
            and re.search("invalid syntax|f-string|expected|parenthesized", error.msg)
            and _newer_python_accepts(source)
        ):
            return None
        raise ValueError(f"{name}:{error.lineno or 1}: syntax error: {error.msg}") from None
    except (RecursionError, MemoryError, ValueError):
        raise ValueError(f"{name} is too deeply nested for Python to read") from None


def _bindings(node: ast.AST) -> dict[str, ast.AST]:
    """The names that a module binds, also under `if` and `try`."""
    names: dict[str, ast.AST] = {}
    for child in ast.iter_child_nodes(node):
        if isinstance(child, (*_FUNCTIONS, ast.ClassDef)):
            names[child.name] = child
        elif isinstance(child, ast.alias):
            names[child.asname or child.name] = child
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            names[child.id] = child
        else:
            names |= _bindings(child)
    return names


def only_defines(module: ast.Module) -> bool:
    """Whether running the file would pass for a clean run without having tried anything."""
    for statement in module.body:
        declares = isinstance(statement, (*_FUNCTIONS, ast.ClassDef, ast.Import, ast.ImportFrom))
        constant = isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr) and all(
            isinstance(part, ast.Constant | ast.List | ast.Tuple | ast.Dict | ast.Set | ast.Load)
            for part in ast.walk(statement.value or ast.Constant(None))
        )
        if not (declares or constant):
            return False
    if any(isinstance(statement, _FUNCTIONS) for statement in module.body):
        return True
    # The bug may lie in an import, or in building a class on a library's base or decorator.
    classes = [statement for statement in module.body if isinstance(statement, ast.ClassDef)]
    if classes:
        return all(
            one.name.startswith("Test") or not (one.bases or one.decorator_list or one.keywords) for one in classes
        )
    return not any(isinstance(statement, ast.Import | ast.ImportFrom) for statement in module.body)


def check(probe: Probe, source: bytes, pythons: tuple[str, ...]) -> None:
    if probe.kind == "shell":
        if b"\0" in source or not re.search(rb"(?m)^\s*[^#\s]", source.removeprefix(codecs.BOM_UTF8)):
            raise ValueError(f"{probe.file} holds no command, or is not saved as UTF-8")
        return
    module = parse(probe.file, source, pythons)
    name = re.split(r"::|\[", probe.name or "")[0]
    if module is None:
        if name not in ("", "*") and not re.search(rf"\b{re.escape(name)}\b", source.decode(errors="replace")):
            raise ValueError(f'{probe.file} has no function "{name}"')
        return
    bound = _bindings(module)
    functions = [key for key, node in bound.items() if isinstance(node, _FUNCTIONS)]
    if probe.kind == "script":
        if only_defines(module):
            hint = (
                f"name one, as in {probe.file}:{functions[0]}, or call it" if functions else "add the code that fails"
            )
            raise ValueError(f"{probe.file} only defines things, so running it would try nothing; {hint}")
        return
    if name != "*" and name not in bound and "*" not in bound:
        raise ValueError(f'{probe.file} has no function "{name}"; it has {", ".join(functions) or "none"}')
    node = bound.get(name)
    if probe.kind == "function" and isinstance(node, _FUNCTIONS) and not node.decorator_list:
        needs = node.args
        if len(needs.posonlyargs + needs.args) > len(needs.defaults) or None in needs.kw_defaults:
            raise ValueError(f"{probe.file}:{node.lineno}: {name} must be callable without arguments")


def _is_test(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        named = node.name.startswith("Test") or any("TestCase" in ast.unparse(base) for base in node.bases)
        return named and any(map(_is_test, node.body))
    return isinstance(node, _FUNCTIONS) and node.name.startswith("test")


def _only_prepares(node: ast.stmt) -> bool:
    if isinstance(node, ast.Try):
        return all(map(_only_prepares, node.body))
    if isinstance(node, ast.If):
        return all(map(_only_prepares, node.body + node.orelse))
    if isinstance(node, ast.Expr):
        return not isinstance(node.value, ast.Call) or bool(_PREPARATIONS.search(ast.unparse(node.value.func)))
    return not isinstance(node, ast.For | ast.While | ast.With | ast.Assert | ast.Raise)


def is_test_file(module: ast.Module) -> bool:
    """Whether it has tests and does nothing beyond preparing for them, so that running it would try nothing."""
    used = {node.id for node in ast.walk(module) if isinstance(node, ast.Name)}
    tests = [node.name for node in module.body if isinstance(node, (*_FUNCTIONS, ast.ClassDef)) and _is_test(node)]
    return bool(tests) and not used.intersection(tests) and all(map(_only_prepares, module.body))
