"""Which wheels fit an image. That depends on the engine's architecture and the cell's Python, never on the client."""

from functools import cache

from packaging import tags
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

# The conda-forge base has glibc 2.34, and the official images a newer one.
GLIBC_MINOR = 34
_OLD_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


@cache
def _ranks(python: str, arch: str) -> dict[tags.Tag, int]:
    version = (3, int(python.split(".")[1]))
    names = (name for minor in range(GLIBC_MINOR, 4, -1) for name in (f"manylinux_2_{minor}", _OLD_NAMES.get(minor)))
    platforms = [f"{name}_{arch}" for name in (*filter(None, names), "linux")]
    interpreter = f"cp3{version[1]}"
    ordered = [
        *tags.cpython_tags(version, [interpreter], platforms),
        *tags.compatible_tags(version, interpreter, platforms),
    ]
    return {tag: rank for rank, tag in enumerate(ordered)}


def fit(filename: str, python: str, arch: str) -> int | None:
    """Lower is better; None if the file is no wheel for this image."""
    try:
        offered = parse_wheel_filename(filename)[3]
    except InvalidWheelFilename:
        return None
    ranks = _ranks(python, arch)
    return min((ranks[tag] for tag in offered if tag in ranks), default=None)
