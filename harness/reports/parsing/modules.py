"""Which names a statement reads and binds, which distribution has a module, and the imports that everybody omits."""

import ast
import sys
from functools import cache
from pathlib import Path

from packaging.utils import canonicalize_name

from harness.recipes import normalise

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


@cache
def distributions() -> dict[str, str]:
    rows = (line.split() for line in Path(__file__).with_name("distributions.txt").read_text().splitlines())
    return {row[0]: normalise.package(row[-1]) for row in rows if row and row[0] != "#"}


def names_of(package: str) -> set[str]:
    """Return the names by which a report may call a package: its own, and those of its modules."""
    modules = (module for module, home in distributions().items() if normalise.bare(home) == package)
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
