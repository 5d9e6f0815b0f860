"""Which names a statement reads and binds, which distribution has a module, and the imports that everybody omits."""

import ast
import builtins
import re
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.recipes import spelling

from .statements import tree_of

_ALIASES = {
    "F": "torch.nn.functional",
    "da": "dask.array",
    "dd": "dask.dataframe",
    "dt": "datetime",
    "jnp": "jax.numpy",
    "nn": "torch.nn",
    "np": "numpy",
    "nx": "networkx",
    "pa": "pyarrow",
    "pd": "pandas",
    "pl": "polars",
    "plt": "matplotlib.pyplot",
    "sa": "sqlalchemy",
    "sns": "seaborn",
    "tf": "tensorflow",
    "xr": "xarray",
}
_STANDARD = {
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "copy": "deepcopy",
    "dataclasses": "dataclass",
    "datetime": "date datetime timedelta",
    "decimal": "Decimal",
    "enum": "Enum",
    "fractions": "Fraction",
    "functools": "cached_property lru_cache partial wraps",
    "io": "BytesIO StringIO",
    "pathlib": "Path",
    "pprint": "pprint",
    "typing": "Annotated Any Dict Generic List Literal Optional Tuple TypeVar Union",
}
_GIVEN = {*dir(builtins), "__file__", "__builtins__"} - {"_"}


@cache
def distributions() -> dict[str, str]:
    rows = (line.split() for line in Path(__file__).with_name("distributions.txt").read_text().splitlines())
    return {row[0]: spelling.package(row[-1]) for row in rows if row and row[0] != "#"}


def names_of(package: str) -> set[str]:
    """Return the names by which a report may call a package: its own, and those of its modules."""
    modules = (module for module, home in distributions().items() if spelling.bare(home) == package)
    return {package, *map(canonicalize_name, modules)}


def imported_by(module: ast.Module) -> tuple[str, ...]:
    """List a file's imports: top-level names outside the standard library, in the order they appear."""
    names = []
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    tops = (name.partition(".")[0] for name in names)
    return tuple(dict.fromkeys(top for top in tops if top not in sys.stdlib_module_names))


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


def module_import(name: str, attributes: set[str]) -> str | None:
    """Return the import for a name that is used as a module, and is one or a usual alias of one."""
    if not attributes or attributes & {"now", "today", "strptime", "fromtimestamp"}:
        return None
    if name in _ALIASES:
        return f"import {_ALIASES[name]} as {name}"
    return f"import {name}" if name in sys.stdlib_module_names or name in distributions() else None


def standard_import(name: str) -> str | None:
    if name == "display":
        return "display = print"
    return next((f"from {home} import {name}" for home, members in _STANDARD.items() if name in members.split()), None)
