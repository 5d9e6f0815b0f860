"""Find what is wrong with a probe before anything is built. It is parsed, never executed."""

import ast
import codecs
import re
import sys
import warnings
from collections.abc import Iterator
from typing import Literal

from harness.base.model.python import AUTO, minor_number
from harness.base.model.trial import Probe

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


Idle = Literal["tests", "main"]


def _newer_python_accepts(source: bytes) -> bool:
    import libcst

    try:
        libcst.parse_module(source)
    except Exception:
        return False
    return True


def parse(name: str, source: bytes, pythons: tuple[str, ...]) -> ast.Module | None:
    """Parse a probe.

    None for a file that only a Python newer than the host's can read. Raises ValueError for a syntax error.
    """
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


def first_lines(name: str, source: bytes, pythons: tuple[str, ...]) -> list[str]:
    """Return each line on which a top-level statement begins."""
    lines = re.split(r"\r\n?|\n", source.decode("utf-8-sig", "replace"))
    if module := parse(name, source, pythons):
        return [lines[number - 1].strip() for number in sorted({statement.lineno for statement in module.body})]
    return [line.strip() for line in lines if not line[:1].isspace()]


def _bindings(node: ast.AST) -> dict[str, ast.AST]:
    """Return the names that a module binds, also under `if` and `try`."""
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
    """Say whether running the file would pass for a clean run without having tried anything."""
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


def check(probe: Probe, source: bytes, pythons: tuple[str, ...], *, is_session: bool = False) -> None:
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
        if only_defines(module) and not (is_session and module.body):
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


def _name_guard(node: ast.stmt) -> object:
    """Return the text that an `if __name__ == ...` compares with; None for any other statement."""
    match node:
        case ast.If(test=ast.Compare(left=ast.Name("__name__"), ops=[ast.Eq()], comparators=[ast.Constant(text)])):
            return text
    return None


def _names_in(node: ast.AST) -> Iterator[str]:
    """Yield the names that a statement uses.

    A name that stands alone as a statement, as `main` without its brackets, uses nothing.
    """
    for parent in ast.walk(node):
        if not isinstance(parent, ast.Expr):
            yield from (child.id for child in ast.iter_child_nodes(parent) if isinstance(child, ast.Name))


def _reached(module: ast.Module) -> set[str]:
    """Return the names that running the file may use, directly or through its own functions and classes."""
    definitions = {one.name: one for one in module.body if isinstance(one, (*_FUNCTIONS, ast.ClassDef))}
    running = [one for one in module.body if not isinstance(one, (*_FUNCTIONS, ast.ClassDef))]
    reached = {name for one in running if _name_guard(one) in (None, "__main__") for name in _names_in(one)}
    # `@app.command()` hands a function to an `app` that is then called.
    for name, definition in definitions.items():
        if any(reached.intersection(_names_in(ast.Tuple([one]))) - {"click"} for one in definition.decorator_list):
            reached.update([name] if name == "main" else [])
    pending = list(reached)
    while pending:
        new = set(_names_in(definitions.get(pending.pop(), ast.Pass()))) - reached
        reached |= new
        pending += new
    return reached


def idle_parts(module: ast.Module) -> set[Idle]:
    """Return what a script defines and never calls, so that its ending well would say nothing."""
    reached, idle = _reached(module), set[Idle]()
    tests = {one.name for one in module.body if isinstance(one, (*_FUNCTIONS, ast.ClassDef)) and _is_test(one)}
    is_a_program = any(_name_guard(one) == "__main__" for one in module.body)
    if tests and not tests & reached and not is_a_program:
        idle.add("tests")
    if "main" not in reached and any(isinstance(one, _FUNCTIONS) and one.name == "main" for one in module.body):
        idle.add("main")
    return idle


def is_test_file(module: ast.Module) -> bool:
    return "tests" in idle_parts(module)
