"""Find what is wrong with a probe before anything is built. The probe is parsed, never executed."""

import ast
import codecs
import re
import sys
import warnings
from collections.abc import Iterator
from typing import Literal

from harness.base.model.python import AUTO, minor_number
from harness.base.model.trial import Probe

UncalledPart = Literal["tests", "main"]

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = _Function | ast.ClassDef
_Import = ast.Import | ast.ImportFrom
_LiteralNode = ast.Constant | ast.List | ast.Tuple | ast.Dict | ast.Set | ast.Load

# The messages of an older Python for newer syntax, such as `type X = int` on 3.11.
_MAY_BE_NEWER_SYNTAX = re.compile("invalid syntax|f-string|expected|parenthesized")
# A line that is neither blank nor a comment.
_SHELL_COMMAND = re.compile(rb"(?m)^\s*[^#\s]")


def _is_newer_syntax(error: SyntaxError, source: bytes, pythons: tuple[str, ...]) -> bool:
    """Say whether the recipe may run on a Python that is newer than the host's, and accepts this source."""
    may_run_on_newer = any(python == AUTO or minor_number(python) > sys.version_info.minor for python in pythons)
    if not may_run_on_newer or not _MAY_BE_NEWER_SYNTAX.search(error.msg):
        return False

    import libcst

    try:
        libcst.parse_module(source)
    except Exception:
        return False
    return True


def parse(name: str, source: bytes, pythons: tuple[str, ...]) -> ast.Module | None:
    """Parse a probe that will run on these Pythons.

    Returns None if only a Python newer than the host's can parse it. Raises ValueError for a syntax error.
    """
    if b"\0" in source:
        raise ValueError(f"{name} is not text that Python reads; save it as UTF-8")
    try:
        with warnings.catch_warnings(action="ignore"):
            # Compiling finds errors that parsing misses, such as a `return` outside a function.
            compile(source, name, "exec", dont_inherit=True)
            return ast.parse(source)
    except SyntaxError as error:
        if _is_newer_syntax(error, source, pythons):
            return None
        raise ValueError(f"{name}:{error.lineno or 1}: syntax error: {error.msg}") from None
    except (RecursionError, MemoryError, ValueError):
        raise ValueError(f"{name} is too deeply nested for Python to read") from None


def first_lines(name: str, source: bytes, pythons: tuple[str, ...]) -> list[str]:
    """Return each line on which a top-level statement begins."""
    lines = re.split(r"\r\n?|\n", source.decode("utf-8-sig", "replace"))
    module = parse(name, source, pythons)
    if module is None:
        return [line.strip() for line in lines if not line[:1].isspace()]
    line_numbers = sorted({statement.lineno for statement in module.body})
    return [lines[number - 1].strip() for number in line_numbers]


def _bindings(node: ast.AST) -> dict[str, ast.AST]:
    """Return the names that a module binds, also under `if` and `try`."""
    bindings: dict[str, ast.AST] = {}
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _Definition):
            bindings[child.name] = child
        elif isinstance(child, ast.alias):
            bindings[child.asname or child.name] = child
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            bindings[child.id] = child
        else:
            bindings |= _bindings(child)
    return bindings


def _is_constant(statement: ast.stmt) -> bool:
    """Say whether a statement is a literal, such as a docstring, or only assigns one."""
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr):
        return False
    if statement.value is None:
        return True
    return all(isinstance(node, _LiteralNode) for node in ast.walk(statement.value))


def _may_run_library_code(definition: ast.ClassDef) -> bool:
    """Say whether defining a class may itself show the bug, through a library's base class, decorator or metaclass."""
    if definition.name.startswith("Test"):
        return False
    return bool(definition.bases or definition.decorator_list or definition.keywords)


def only_defines(module: ast.Module) -> bool:
    """Say whether a file only defines things, so that running it would look clean without having tested anything."""
    for statement in module.body:
        if not isinstance(statement, _Definition | _Import) and not _is_constant(statement):
            return False
    if any(isinstance(statement, _Function) for statement in module.body):
        return True
    classes = [statement for statement in module.body if isinstance(statement, ast.ClassDef)]
    if classes:
        return not any(_may_run_library_code(definition) for definition in classes)
    # The bug may be that an import fails.
    return not any(isinstance(statement, _Import) for statement in module.body)


def _function_names(bindings: dict[str, ast.AST]) -> list[str]:
    return [name for name, node in bindings.items() if isinstance(node, _Function)]


def _requires_arguments(function: _Function) -> bool:
    parameters = function.args
    positional_count = len(parameters.posonlyargs) + len(parameters.args)
    return positional_count > len(parameters.defaults) or None in parameters.kw_defaults


def _target_name(probe: Probe) -> str:
    """Return the top-level name that a probe runs: `TestA` for `file.py::TestA::test_b[1]`."""
    return re.split(r"::|\[", probe.name or "")[0]


def _check_shell_script(probe: Probe, source: bytes) -> None:
    if b"\0" in source or not _SHELL_COMMAND.search(source.removeprefix(codecs.BOM_UTF8)):
        raise ValueError(f"{probe.file} contains no command, or is not saved as UTF-8")


def _check_target_is_mentioned(probe: Probe, source: bytes) -> None:
    """Do the only check that is possible on a file that the host cannot parse."""
    name = _target_name(probe)
    if name in ("", "*"):
        return
    if not re.search(rf"\b{re.escape(name)}\b", source.decode(errors="replace")):
        raise ValueError(f'{probe.file} has no function "{name}"')


def _check_script(probe: Probe, module: ast.Module, *, is_session: bool) -> None:
    if is_session and module.body:
        return
    if not only_defines(module):
        return
    functions = _function_names(_bindings(module))
    hint = "add the code that fails"
    if functions:
        hint = f"name a function, as in {probe.file}:{functions[0]}, or call it in the file"
    raise ValueError(f"{probe.file} only defines things, so running it would test nothing; {hint}")


def _check_function_or_test(probe: Probe, module: ast.Module) -> None:
    name = _target_name(probe)
    bindings = _bindings(module)
    has_star_import = "*" in bindings
    if name != "*" and name not in bindings and not has_star_import:
        functions = ", ".join(_function_names(bindings)) or "none"
        raise ValueError(f'{probe.file} has no function "{name}"; it has {functions}')

    function = bindings.get(name)
    if probe.kind != "function" or not isinstance(function, _Function):
        return
    # A decorator may supply the arguments.
    if not function.decorator_list and _requires_arguments(function):
        raise ValueError(f"{probe.file}:{function.lineno}: {name} must be callable without arguments")


def check(probe: Probe, source: bytes, pythons: tuple[str, ...], *, is_session: bool = False) -> None:
    """Raise ValueError if a probe cannot run, or would test nothing."""
    if probe.kind == "shell":
        _check_shell_script(probe, source)
        return
    module = parse(probe.file, source, pythons)
    if module is None:
        _check_target_is_mentioned(probe, source)
    elif probe.kind == "script":
        _check_script(probe, module, is_session=is_session)
    else:
        _check_function_or_test(probe, module)


def _is_test(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        is_test_class = node.name.startswith("Test") or any("TestCase" in ast.unparse(base) for base in node.bases)
        return is_test_class and any(_is_test(member) for member in node.body)
    return isinstance(node, _Function) and node.name.startswith("test")


def _name_guard_value(statement: ast.stmt) -> object:
    """Return the value that an `if __name__ == ...` compares with, or None for any other statement."""
    match statement:
        case ast.If(test=ast.Compare(left=ast.Name("__name__"), ops=[ast.Eq()], comparators=[ast.Constant(text)])):
            return text
    return None


def _names_used_in(node: ast.AST) -> Iterator[str]:
    """Yield the names that some code uses.

    A name that is a whole statement does not count, since `main` without its brackets calls nothing.
    """
    if isinstance(node, ast.Name):
        yield node.id
    for parent in ast.walk(node):
        if isinstance(parent, ast.Expr):
            continue
        for child in ast.iter_child_nodes(parent):
            if isinstance(child, ast.Name):
                yield child.id


def _is_registered_by_decorator(definition: _Definition, used_names: set[str]) -> bool:
    """Say whether a decorator such as `@app.command()` passes a function to an `app` that the script then uses."""
    # `@click.command()` registers nothing: the function itself must still be called.
    registries = used_names - {"click"}
    return any(registries.intersection(_names_used_in(decorator)) for decorator in definition.decorator_list)


def _reachable_names(module: ast.Module) -> set[str]:
    """Return the names that running the file may use, directly or through its own functions and classes."""
    definitions: dict[str, _Definition] = {}
    reachable: set[str] = set()
    for statement in module.body:
        if isinstance(statement, _Definition):
            definitions[statement.name] = statement
        elif _name_guard_value(statement) in (None, "__main__"):
            reachable.update(_names_used_in(statement))
    if "main" in definitions and _is_registered_by_decorator(definitions["main"], reachable):
        reachable.add("main")

    pending = list(reachable)
    while pending:
        definition = definitions.get(pending.pop())
        if definition:
            new_names = set(_names_used_in(definition)) - reachable
            reachable |= new_names
            pending += new_names
    return reachable


def uncalled_parts(module: ast.Module) -> set[UncalledPart]:
    """Return what a script defines and never calls. If there is any, a clean run of the script proves nothing."""
    reachable = _reachable_names(module)
    definitions = [statement for statement in module.body if isinstance(statement, _Definition)]
    uncalled: set[UncalledPart] = set()

    tests = {definition.name for definition in definitions if _is_test(definition)}
    has_main_guard = any(_name_guard_value(statement) == "__main__" for statement in module.body)
    if tests and tests.isdisjoint(reachable) and not has_main_guard:
        uncalled.add("tests")

    defines_main = any(isinstance(definition, _Function) and definition.name == "main" for definition in definitions)
    if defines_main and "main" not in reachable:
        uncalled.add("main")
    return uncalled


def is_test_file(module: ast.Module) -> bool:
    """Say whether a file has tests that only a test runner would call."""
    return "tests" in uncalled_parts(module)
