"""Which base a Python gets: the official image, resolved to a digest once and then kept, or else conda-forge's."""

from contextlib import suppress
from pathlib import Path

from ..cache import Cache
from ..disk import write_atomically
from ..errors import SourceError, Unreachable
from ..packages.lock import Base
from ..progress import Progress
from ..settings import DOCKER_HUB
from ..threads import Once
from ..values import digest, from_json, to_json
from ..web import Web, promptly
from . import rootfs
from .conda import Conda
from .registry import Registry

# Raise this when rootfs.py or the finishing of a base changes, so that caches and engines make them anew.
_LAYOUT = 2


def base_key(base: Base) -> str:
    return digest(base.digest, base.arch, base.packages, _LAYOUT)[:16]


class Bases:
    def __init__(self, registry: str | None, conda: Conda, web: Web, cache: Cache, progress: Progress) -> None:
        self.registry = Registry(registry, web) if registry else None
        self._conda, self._cache, self._progress = conda, cache, progress
        self._preferred: dict[tuple[str, str], Base] = {}
        self._registry_down = False
        self._official: Once[Base | None] = Once()
        self._answers: Once[Base] = Once()

    def prefer(self, base: Base) -> None:
        self._preferred.setdefault((base.minor, base.arch), base)

    def has(self, base: Base) -> bool:
        return self._cache.has("bases", base_key(base))

    def mirror(self, base: Base) -> str | None:
        """What Docker calls the base's repository, if that is not on Docker Hub."""
        if base.kind != "registry" or not self.registry or self.registry.url == DOCKER_HUB:
            return None
        with suppress(SourceError):
            self.registry.layers(base)
        return self.registry.repository

    def choose(self, minor: str, arch: str) -> Base:
        if preferred := self._preferred.get((minor, arch)):
            return self.refreshed(preferred)
        return self._first_choice(minor, arch)

    def refreshed(self, base: Base) -> Base:
        """A saved lock's base, unless it was a fallback that is no longer needed, or cannot be had any more."""
        return self._answers.get(base.digest + base.arch, lambda: self._refresh(base))

    def _refresh(self, base: Base) -> Base:
        if base.kind != "registry" and (official := self.official(base.minor, base.arch)):
            self._progress.notice(f"The registry answers now, so locks on {base.name} move to {official.name}.")
            return official
        if not self._obtainable(base):
            other = self._first_choice(base.minor, base.arch)
            self._progress.notice(f"The saved locks' {base.name} is out of reach, so they are remade on {other.name}.")
            return other
        if not self._kept(base.kind, base.minor, base.arch):
            self._keep(base)
        return base

    def _obtainable(self, base: Base) -> bool:
        if self.has(base):
            return True
        try:
            if base.kind != "registry":
                self._conda.check(base.packages)
            elif registry := self.registry:
                promptly(registry.url, lambda: registry.layers(base))
            else:
                return False
        except SourceError:
            return False
        return True

    def _pointer(self, kind: str, minor: str, arch: str) -> Path:
        return self._cache.folder / "bases" / f"{kind}-{minor}-{arch}.json"

    def _kept(self, kind: str, minor: str, arch: str) -> Base | None:
        with suppress(OSError, ValueError):
            return from_json(Base, self._pointer(kind, minor, arch).read_bytes())
        return None

    def _keep(self, base: Base) -> Base:
        write_atomically(self._pointer(base.kind, base.minor, base.arch), to_json(base))
        return base

    def official(self, minor: str, arch: str) -> Base | None:
        def ask() -> Base | None:
            if not (registry := self.registry):
                return None
            if (kept := self._kept("registry", minor, arch)) and self._obtainable(kept):
                return kept
            if self._registry_down:
                return None
            try:
                return self._keep(promptly(registry.url, lambda: registry.current(minor, arch)))
            except SourceError as error:
                self._registry_down = isinstance(error, Unreachable)
                self._progress.notice(f"The registry {error}. Using a base assembled from conda-forge.")
                return None

        return self._official.get((minor, arch), ask)

    def _first_choice(self, minor: str, arch: str) -> Base:
        def assembled() -> Base:
            with self._cache.lock(f"solve-{minor}-{arch}"):
                kept = self._kept("conda-forge", minor, arch)
                return kept if kept and self._obtainable(kept) else self._keep(self._conda.current(minor, arch))

        return self.official(minor, arch) or self._answers.get((minor, arch), assembled)

    def archive(self, base: Base) -> Path:
        """The base as one flat tar."""

        def fill(root: Path) -> None:
            with self._progress.activity(f"Fetching the base, {base.name}"), self._cache.scratch() as scratch:
                if base.kind != "registry":
                    self._conda.install(base.packages, base.arch, scratch / "prefix", "/usr/local")
                    rootfs.from_conda(scratch / "prefix", root / "base.tar")
                elif self.registry:
                    rootfs.from_layers(self.registry.pull(base, scratch), root / "base.tar")
                else:
                    raise SourceError(f"a lock names {base.name}, and REPRO_REGISTRY is none on this machine")

        return self._cache.tree("bases", base_key(base), fill).root / "base.tar"
