"""Which wheels fit an image. That depends on the engine's architecture and the cell's Python, never on the client."""

import re
from functools import cache, lru_cache

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from harness.base.model.python import is_free_threaded, minor_number, released
from harness.base.model.release import Download, Release

# The conda-forge base has glibc 2.34, and the official images that registry.py takes a newer one.
GLIBC_MINOR = 34
_OLD_NAMES = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


@cache
def _ranks(python: str, arch: str) -> dict[tags.Tag, int]:
    version = (3, minor_number(python))
    names = (name for minor in range(GLIBC_MINOR, 4, -1) for name in (f"manylinux_2_{minor}", _OLD_NAMES.get(minor)))
    platforms = [f"{name}_{arch}" for name in (*filter(None, names), "linux")]
    interpreter = f"cp3{version[1]}"
    abi = interpreter + ("t" if is_free_threaded(python) else "m" if version < (3, 8) else "")
    ordered = [
        *tags.cpython_tags(version, [abi], platforms),
        *tags.compatible_tags(version, interpreter, platforms),
    ]
    return {tag: rank for rank, tag in enumerate(ordered)}


@lru_cache(20_000)
def fit(filename: str, python: str, arch: str) -> int | None:
    """Rank a wheel for an image. Lower is better; None if it does not fit."""
    try:
        offered = parse_wheel_filename(filename)[3]
    except InvalidWheelFilename:
        return None
    ranks = _ranks(python, arch)
    return min((ranks[tag] for tag in offered if tag in ranks), default=None)


@lru_cache(2000)
def _admits(requires_python: str, python: str) -> bool:
    try:
        return python.removesuffix("t") in SpecifierSet(requires_python)
    except InvalidSpecifier:
        return True


def allows(file: Download, python: str) -> bool:
    """Say whether a file's Requires-Python admits this full version, such as 3.12.4."""
    return _admits(file.requires_python or "", python)


def fitting_wheels(release: Release, python: str, arch: str) -> list[Download]:
    """List a release's wheels that fit an image, best first."""
    ranked = [(fit(file.filename, python, arch), file) for file in release.files if allows(file, python)]
    fitting = [(rank, file) for rank, file in ranked if rank is not None]
    return [file for _, file in sorted(fitting, key=lambda pair: pair[0])]


def pythons_with_wheels(release: Release, arch: str) -> list[str]:
    """List the Pythons for which a release has a wheel, whatever its Requires-Python says."""
    return [
        python for python in released() if any(fit(file.filename, python, arch) is not None for file in release.files)
    ]


def has_linux_wheel(release: Release, arch: str) -> bool:
    return any(
        re.search(rf"(py3[^-]*-none-any|manylinux\w+_{arch}[\w.]*)\.whl$", file.filename) for file in release.files
    )


def sdist_to_build(release: Release, python: str, arch: str, *, always: bool) -> Download | None:
    """Return the release's sdist if it has no wheel for Linux on any Python or, with `always`, none for this one."""
    sdists = [
        file
        for file in release.files
        if file.filename.endswith((".tar.gz", ".zip", ".tar.bz2")) and allows(file, python)
    ]
    if not sdists or fitting_wheels(release, python, arch) or (not always and has_linux_wheel(release, arch)):
        return None
    return min(sdists, key=lambda file: not file.filename.endswith(".tar.gz"))


def usable_files(release: Release, python: str, arch: str, *, build: bool) -> list[Download]:
    sdist = sdist_to_build(release, python, arch, always=build)
    return [sdist] if sdist else fitting_wheels(release, python, arch)
