"""Which base a Python gets: the official image, resolved to a digest once and then kept, or else conda-forge's."""

from contextlib import suppress
from pathlib import Path

from harness.base.errors import SourceError, Unreachable
from harness.base.host.cache import Cache, File
from harness.base.host.disk import write_atomically
from harness.base.host.hardlinks import HardlinkIndex
from harness.base.host.settings import DOCKER_HUB
from harness.base.host.threads import Once
from harness.base.model.lock import Base
from harness.base.model.python import is_free_threaded
from harness.base.model.values import digest, from_json, to_json
from harness.base.progress import Progress
from harness.sources.conda import Conda
from harness.sources.registry import Registry
from harness.sources.web import Web

from .assembled import Assembled
from .official import Official
from .protocol import BaseSource
from .rootfs import Rootfs, stored_files

# Raise this when rootfs.py or the finishing of a base changes, so that caches and engines make them anew.
_LAYOUT = 8


def base_key(base: Base) -> str:
    return digest(base.digest, base.arch, base.packages, _LAYOUT)[:16]


def base_entry(base: Base) -> str:
    return f"files-{base_key(base)}"


class Bases:
    def __init__(self, registry: str | None, conda: Conda, web: Web, cache: Cache, progress: Progress) -> None:
        self.registry = Registry(registry, web) if registry else None
        self._cache, self._progress = cache, progress
        # By `Base.kind`.
        self.sources: dict[str, BaseSource] = {
            "registry": Official(self.registry, conda, progress),
            "conda-forge": Assembled(conda),
        }
        self._preferred: dict[tuple[str, str], Base] = {}
        self._registry_down = False
        self._official: Once[Base | None] = Once()
        self._answers: Once[Base] = Once()

    def prefer(self, python: str, base: Base) -> None:
        self._preferred.setdefault((python, base.arch), base)

    def has(self, base: Base) -> bool:
        return self._cache.has("bases", base_entry(base))

    def mirror(self, base: Base) -> str | None:
        """Return what Docker calls the base's repository, if that is not on Docker Hub."""
        if base.kind != "registry" or not self.registry or self.registry.url == DOCKER_HUB:
            return None
        with suppress(SourceError):
            self.registry.layers(base)
        return self.registry.repository

    def choose(self, python: str, arch: str) -> Base:
        if preferred := self._preferred.get((python, arch)):
            return self.refreshed(python, preferred)
        return self._first_choice(python, arch)

    def refreshed(self, python: str, base: Base) -> Base:
        """Return a saved lock's base, unless it was a fallback that is no longer needed, or cannot be had any more."""
        return self._answers.get((python, base.digest, base.arch, base.packages), lambda: self._refresh(python, base))

    def _refresh(self, python: str, base: Base) -> Base:
        if base.kind != "registry" and (official := self.official(python, base.arch)):
            self._progress.notice(f"The registry answers now, so locks on {base.name} move to {official.name}.")
            return official
        if not self._obtainable(base):
            other = self._first_choice(python, base.arch)
            self._progress.notice(f"The saved locks' {base.name} is out of reach, so they are remade on {other.name}.")
            return other
        if base.kind == "registry" and base.packages and not self._kept(base.kind, python, base.arch):
            self._keep(python, base)
        return base

    def _obtainable(self, base: Base) -> bool:
        try:
            if not self.has(base):
                self.sources[base.kind].check(base)
        except SourceError:
            return False
        return True

    def _pointer(self, kind: str, python: str, arch: str) -> Path:
        return self._cache.path("bases", f"{kind}-{python}-{arch}-{_LAYOUT}.json")

    def _kept(self, kind: str, python: str, arch: str) -> Base | None:
        with suppress(OSError, ValueError):
            return from_json(Base, self._pointer(kind, python, arch).read_bytes())
        return None

    def _keep(self, python: str, base: Base) -> Base:
        write_atomically(self._pointer(base.kind, python, base.arch), to_json(base))
        return base

    def official(self, python: str, arch: str) -> Base | None:
        def ask() -> Base | None:
            # There is no official image of a free-threaded Python.
            if not self.registry or is_free_threaded(python):
                return None
            if (kept := self._kept("registry", python, arch)) and self._obtainable(kept):
                return kept
            if self._registry_down:
                return None
            try:
                return self._keep(python, self.sources["registry"].current(python, arch))
            except SourceError as error:
                self._registry_down = isinstance(error, Unreachable)
                self._progress.notice(f"The registry {error}. Using a base assembled from conda-forge.")
                return None

        return self._official.get((python, arch), ask)

    def _first_choice(self, python: str, arch: str) -> Base:
        def assembled() -> Base:
            with self._cache.lock(f"solve-{python}-{arch}"):
                kept = self._kept("conda-forge", python, arch)
                return (
                    kept
                    if kept and self._obtainable(kept)
                    else self._keep(python, self.sources["conda-forge"].current(python, arch))
                )

        return self.official(python, arch) or self._answers.get((python, arch), assembled)

    def files(self, base: Base) -> list[File]:
        """List the base's files, folders and links."""

        def fill(root: Path) -> None:
            with self._progress.activity(f"Fetching the base, {base.name}"), self._cache.scratch() as scratch:
                twins = HardlinkIndex(self._cache, "bases", base.arch, base_entry(base), root)
                self.sources[base.kind].write(base, scratch, Rootfs(root, twins))

        return stored_files(self._cache.tree("bases", base_entry(base), fill).root)
