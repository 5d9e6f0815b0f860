"""Which distribution has a module, and which import a name stands for when everybody leaves it out."""

import ast
import builtins
import re
import sys
from functools import cache
from pathlib import Path

from ..recipe import spelling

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
_MEMBERS = {
    "PIL": "Image",
    "collections": "Counter OrderedDict defaultdict deque namedtuple",
    "dataclasses": "dataclass",
    "datetime": "timedelta timezone",
    "decimal": "Decimal",
    "enum": "Enum",
    "functools": "cached_property lru_cache partial wraps",
    "io": "BytesIO StringIO",
    "pandas": "DataFrame Series Timestamp",
    "pathlib": "Path",
    "pydantic": "BaseModel",
    "typing": "Annotated Any Dict Generic List Literal Optional Tuple TypeVar Union",
}


@cache
def distributions() -> dict[str, str]:
    rows = (line.split() for line in Path(__file__).with_name("distributions.txt").read_text().splitlines())
    return {row[0]: spelling.package(row[-1]) for row in rows if row and row[0] != "#"}


def imported_by(module: ast.Module) -> tuple[str, ...]:
    """Top-level names outside the standard library, in the order they appear."""
    names = []
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    tops = (name.partition(".")[0] for name in names)
    return tuple(dict.fromkeys(top for top in tops if top not in sys.stdlib_module_names))


def undefined_names(module: ast.Module) -> list[str]:
    """Those that are read, and bound nowhere."""
    bound, read = set(dir(builtins)) | {"__file__", "__builtins__"}, []
    for node in ast.walk(module):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            read.append(node.id)
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name.partition(".")[0])
        else:
            bound.update(
                name for part in ("id", "name", "arg", "rest") if isinstance(name := getattr(node, part, None), str)
            )
    return [] if "*" in bound else [name for name in dict.fromkeys(read) if name not in bound]


def import_for(name: str, code: str) -> str | None:
    if name in _ALIASES:
        return f"import {_ALIASES[name]} as {name}"
    if name == "display":
        return "display = print"
    if name in ("datetime", "date", "pprint") and re.search(rf"(?<![\w.]){name}(\(|\.(now|today|from|strp))", code):
        return f"from {'pprint' if name == 'pprint' else 'datetime'} import {name}"
    if (name in sys.stdlib_module_names or name in distributions()) and re.search(rf"(?<![\w.]){name}\.", code):
        return f"import {name}"
    return next((f"from {home} import {name}" for home, members in _MEMBERS.items() if name in members.split()), None)
