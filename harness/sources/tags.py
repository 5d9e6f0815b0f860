"""Which wheels fit an image. That depends on the engine's architecture and the cell's Python, never on the host."""

import re
from functools import cache, lru_cache

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from harness.base.model.python import is_free_threaded, minor_number, released_pythons
from harness.base.model.release import Download, Release

# The base image from conda-forge has glibc 2.34. The official images that registry.py accepts have a newer one.
GLIBC_MINOR = 34
_OLDEST_GLIBC_MINOR = 5
# The names that PEP 600 replaced, by the minor version of glibc.
_LEGACY_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
_SDIST_SUFFIXES = (".tar.gz", ".zip", ".tar.bz2")


def _platform_tags(arch: str) -> list[str]:
    platforms = []
    for glibc_minor in reversed(range(_OLDEST_GLIBC_MINOR, GLIBC_MINOR + 1)):
        platforms.append(f"manylinux_2_{glibc_minor}_{arch}")
        if glibc_minor in _LEGACY_MANYLINUX:
            platforms.append(f"{_LEGACY_MANYLINUX[glibc_minor]}_{arch}")
    return [*platforms, f"linux_{arch}"]


def _abi_tag(python: str) -> str:
    minor = minor_number(python)
    if is_free_threaded(python):
        return f"cp3{minor}t"
    if minor < 8:
        return f"cp3{minor}m"
    return f"cp3{minor}"


@cache
def _tag_priorities(python: str, arch: str) -> dict[tags.Tag, int]:
    minor = minor_number(python)
    platforms = _platform_tags(arch)
    best_first = [
        *tags.cpython_tags((3, minor), [_abi_tag(python)], platforms),
        *tags.compatible_tags((3, minor), f"cp3{minor}", platforms),
    ]
    return {tag: priority for priority, tag in enumerate(best_first)}


@lru_cache(20_000)
def wheel_priority(filename: str, python: str, arch: str) -> int | None:
    """Return a wheel's priority for an image. Lower is better, and None means that it does not fit."""
    try:
        *_, wheel_tags = parse_wheel_filename(filename)
    except InvalidWheelFilename:
        return None
    priorities = _tag_priorities(python, arch)
    return min((priorities[tag] for tag in wheel_tags if tag in priorities), default=None)


@lru_cache(2000)
def _satisfies(python: str, requires_python: str) -> bool:
    try:
        return python.removesuffix("t") in SpecifierSet(requires_python)
    except InvalidSpecifier:
        # pip also ignores an invalid Requires-Python.
        return True


def allows_python(file: Download, python: str) -> bool:
    """Say whether a file's Requires-Python allows this full version, such as 3.12.4."""
    return _satisfies(python, file.requires_python or "")


def fitting_wheels(release: Release, python: str, arch: str) -> list[Download]:
    """List a release's wheels that fit an image, best first."""
    prioritised = []
    for file in release.files:
        if not allows_python(file, python):
            continue
        priority = wheel_priority(file.filename, python, arch)
        if priority is not None:
            prioritised.append((priority, file))
    prioritised.sort(key=lambda pair: pair[0])
    return [file for _, file in prioritised]


def pythons_with_wheels(release: Release, arch: str) -> list[str]:
    """List the Pythons for which a release has a wheel, whatever its Requires-Python says."""

    def has_wheel_for(python: str) -> bool:
        return any(wheel_priority(file.filename, python, arch) is not None for file in release.files)

    return [python for python in released_pythons() if has_wheel_for(python)]


def _has_linux_wheel(release: Release, arch: str) -> bool:
    # `...-py3-none-any.whl` or `...-manylinux_2_17_x86_64.manylinux2014_x86_64.whl`
    linux_wheel = re.compile(rf"(py3[^-]*-none-any|manylinux\w+_{arch}[\w.]*)\.whl$")
    return any(linux_wheel.search(file.filename) for file in release.files)


def sdist_to_build(release: Release, python: str, arch: str, *, always: bool) -> Download | None:
    """Return the sdist to build, if the release has no Linux wheel for any Python.

    With `always`, it is enough that the release has no wheel for this Python.
    """
    sdists = [file for file in release.files if file.filename.endswith(_SDIST_SUFFIXES) and allows_python(file, python)]
    if not sdists or fitting_wheels(release, python, arch):
        return None
    if not always and _has_linux_wheel(release, arch):
        return None
    for sdist in sdists:
        if sdist.filename.endswith(".tar.gz"):
            return sdist
    return sdists[0]


def usable_files(release: Release, python: str, arch: str, *, build: bool) -> list[Download]:
    """List the files that a release can be installed from, best first. `build` is the recipe's key of that name."""
    sdist = sdist_to_build(release, python, arch, always=build)
    if sdist:
        return [sdist]
    return fitting_wheels(release, python, arch)
