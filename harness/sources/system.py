"""System packages: programs and libraries from conda-forge, installed in their own folder of an image."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.base.errors import Untestable
from harness.base.host.cache import Cache, File
from harness.base.host.disk import write_atomically
from harness.base.host.threads import Once
from harness.base.model.lock import CondaPackage
from harness.base.model.values import digest, from_json, to_json, value
from harness.base.progress import Progress
from harness.base.text import count, listed
from harness.inside.events import SYSTEM

from .conda import SUBDIRS, Conda
from .tags import GLIBC_MINOR

# Names in a recipe that stand for several packages.
# Compilers after GCC 12 refuse much old C code, and what they build needs a newer libstdc++ than some official images
# have. The sysroot's C library is older than that of any base image.
_PACKAGE_GROUPS = {
    "compiler": ("gcc 12.*", "gxx 12.*", "binutils", "sysroot_{subdir} 2.28.*", "make", "pkg-config", "libxcrypt")
}
_UNUSED_FOLDERS = ("conda-meta", "share/doc", "share/man", "share/info", "share/locale", "share/gtk-doc", "man")


@value
class _Solution:
    packages: tuple[CondaPackage, ...]


def system_key(packages: Iterable[CondaPackage]) -> str:
    """Return the cache key of these packages, installed together."""
    return digest([package.sha256 for package in packages])[:16]


def _conda_specs(names: Sequence[str], arch: str) -> list[str]:
    specs = []
    for name in names:
        for spec in _PACKAGE_GROUPS.get(name, (name,)):
            specs.append(spec.format(subdir=SUBDIRS.get(arch)))
    return sorted(specs)


class SystemPackages:
    """Solves, installs and caches the packages that a recipe lists under `system`."""

    def __init__(self, conda: Conda, cache: Cache, progress: Progress) -> None:
        self._conda = conda
        self._cache = cache
        self._progress = progress
        self._solutions: Once[tuple[CondaPackage, ...]] = Once()

    def solve(self, names: Sequence[str], arch: str) -> tuple[CondaPackage, ...]:
        """Choose the exact packages for these names. Raises Untestable if there is no solution.

        The first solution is cached and reused, so that cells share a layer.
        """
        if not names:
            return ()
        specs = _conda_specs(names, arch)
        return self._solutions.get((*specs, arch), lambda: self._load_or_solve(specs, arch))

    def _load_or_solve(self, specs: list[str], arch: str) -> tuple[CondaPackage, ...]:
        cache_file = self._cache.path("system", f"{digest(specs, arch)[:16]}.json")
        with suppress(OSError, ValueError):
            return from_json(_Solution, cache_file.read_bytes()).packages
        try:
            records = self._conda.solve(specs, arch, glibc=f"2.{GLIBC_MINOR}")
        except Untestable as error:
            raise Untestable("no-release", f"conda-forge cannot supply {listed(specs)}: {error.detail}") from None
        packages = self._conda.packages(records)
        write_atomically(cache_file, to_json(_Solution(packages=packages)))
        return packages

    def has(self, packages: Sequence[CondaPackage]) -> bool:
        """Say whether the cache has these packages installed."""
        return self._cache.has("system", system_key(packages))

    def files(self, packages: Sequence[CondaPackage], arch: str) -> Iterator[File]:
        """Yield the packages' files, with the paths that they have in an image. They are fetched if necessary."""

        def fill(root: Path) -> None:
            with self._progress.activity(f"Fetching {count(len(packages), 'system package')}"):
                self._conda.install(packages, arch, root, SYSTEM)
            for name in _UNUSED_FOLDERS:
                shutil.rmtree(root / name, ignore_errors=True)

        folder_in_image = SYSTEM.removeprefix("/")
        for file in self._cache.tree("system", system_key(packages), fill).files():
            yield replace(file, name=f"{folder_in_image}/{file.name}")
