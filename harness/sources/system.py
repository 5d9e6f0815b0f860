"""System packages: programs and libraries from conda-forge, in a prefix of their own beside the base."""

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

# Later compilers refuse much old C code, and what they build needs a newer libstdc++ than some official images have.
# The C library that it links against is older than that of any base.
_GROUPS = {
    "compiler": ("gcc 12.*", "gxx 12.*", "binutils", "sysroot_{subdir} 2.28.*", "make", "pkg-config", "libxcrypt")
}
_UNUSED = ("conda-meta", "share/doc", "share/man", "share/info", "share/locale", "share/gtk-doc", "man")


@value
class _Solution:
    packages: tuple[CondaPackage, ...]


def system_key(packages: Iterable[CondaPackage]) -> str:
    return digest([package.sha256 for package in packages])[:16]


class System:
    def __init__(self, conda: Conda, cache: Cache, progress: Progress) -> None:
        self._conda, self._cache, self._progress = conda, cache, progress
        self._solved: Once[tuple[CondaPackage, ...]] = Once()

    def solve(self, names: Sequence[str], arch: str) -> tuple[CondaPackage, ...]:
        """Choose the system packages.

        They are solved once and then kept, so that cells share a layer. Raises Untestable if there is no solution.
        """
        specs = sorted(spec.format(subdir=SUBDIRS.get(arch)) for name in names for spec in _GROUPS.get(name, (name,)))
        return self._solved.get((*specs, arch), lambda: self._solve(specs, arch)) if names else ()

    def _solve(self, specs: list[str], arch: str) -> tuple[CondaPackage, ...]:
        kept = self._cache.path("system", f"{digest(specs, arch)[:16]}.json")
        with suppress(OSError, ValueError):
            return from_json(_Solution, kept.read_bytes()).packages
        try:
            packages = self._conda.packages(self._conda.solve(specs, arch, glibc=f"2.{GLIBC_MINOR}"))
        except Untestable as error:
            raise Untestable("no-release", f"conda-forge cannot supply {listed(specs)}: {error.detail}") from None
        write_atomically(kept, to_json(_Solution(packages=packages)))
        return packages

    def has(self, packages: Sequence[CondaPackage]) -> bool:
        return self._cache.has("system", system_key(packages))

    def files(self, packages: Sequence[CondaPackage], arch: str) -> Iterator[File]:
        """Yield the packages' files, under their names in an image."""

        def fill(root: Path) -> None:
            with self._progress.activity(f"Fetching {count(len(packages), 'system package')}"):
                self._conda.install(packages, arch, root, SYSTEM)
            for name in _UNUSED:
                shutil.rmtree(root / name, ignore_errors=True)

        for file in self._cache.tree("system", system_key(packages), fill).files():
            yield replace(file, name=f"{SYSTEM[1:]}/{file.name}")
