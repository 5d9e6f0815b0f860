"""Which distribution provides a module, and the imports that reports usually leave out."""

import ast
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.recipes import normalise
from harness.recipes.syntax.statements import tree_of

_MODULE_ALIASES = {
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
# Names that reports use without an import, by their module in the standard library.
_STANDARD_NAMES = {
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
# In `datetime.now()`, `datetime` is the class and not the module.
_DATETIME_CLASS_METHODS = {"now", "today", "strptime", "fromtimestamp"}


@cache
def distributions() -> dict[str, str]:
    """Return the distribution of each well-known module, such as `{"yaml": "pyyaml", ...}`."""
    table = {}
    for line in Path(__file__).with_name("distributions.txt").read_text().splitlines():
        columns = line.split()
        if columns and columns[0] != "#":
            table[columns[0]] = normalise.package(columns[-1])
    return table


def names_of(package: str) -> set[str]:
    """Return the names by which a report may refer to a package: its own, and those of its modules."""
    modules = (
        module for module, distribution in distributions().items() if normalise.without_extras(distribution) == package
    )
    return {package, *map(canonicalize_name, modules)}


def imported_by(module: ast.Module) -> tuple[str, ...]:
    """Return the top-level modules that a file imports, apart from the standard library, in the order they appear."""
    dotted_names = []
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            dotted_names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            dotted_names.append(node.module)
    top_level_names = (name.partition(".")[0] for name in dotted_names)
    return tuple(dict.fromkeys(name for name in top_level_names if name not in sys.stdlib_module_names))


def modules_imported_in(codes: Iterable[str]) -> list[str]:
    """Return the third-party modules that pieces of code import. A piece that is not valid Python is skipped."""
    modules: list[str] = []
    for code in codes:
        tree = tree_of(code)
        if tree:
            modules += imported_by(tree)
    return modules


def module_import(name: str, attributes: set[str]) -> str | None:
    """Return the import for an undefined name, if it is a known module or a usual alias such as `np`.

    `attributes` are those that the code uses on the name. A name without any is not used as a module.
    """
    if not attributes or attributes & _DATETIME_CLASS_METHODS:
        return None
    if name in _MODULE_ALIASES:
        return f"import {_MODULE_ALIASES[name]} as {name}"
    if name in sys.stdlib_module_names or name in distributions():
        return f"import {name}"
    return None


def standard_import(name: str) -> str | None:
    """Return the statement that defines a common name, such as `Path` or IPython's `display`."""
    if name == "display":
        return "display = print"
    for module, members in _STANDARD_NAMES.items():
        if name in members.split():
            return f"from {module} import {name}"
    return None
