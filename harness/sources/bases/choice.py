"""Choose the base image for each Python: the official image if a registry has it, and otherwise one from conda-forge.

The choice is cached with its digest, so a tag that moves later does not change it.
"""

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

from .assembled import CondaForgeSource
from .official import OfficialImageSource
from .protocol import BaseSource
from .rootfs import RootfsWriter, stored_files

# Increase this when the files that we write for a base image change, so that caches and engines rebuild it.
_LAYOUT_VERSION = 8


def base_key(base: Base) -> str:
    """Return a key that identifies the files of a base image."""
    return digest(base.digest, base.arch, base.packages, _LAYOUT_VERSION)[:16]


def base_cache_entry(base: Base) -> str:
    """Return the name of a base image's entry in the cache."""
    return f"files-{base_key(base)}"


class BaseImages:
    """Chooses, fetches and caches base images.

    For example, `bases.files(bases.choose("3.12", "x86_64"))` lists the files of one.
    """

    def __init__(self, registry: str | None, conda: Conda, web: Web, cache: Cache, progress: Progress) -> None:
        self.registry = Registry(registry, web) if registry else None
        self.sources: dict[str, BaseSource] = {
            "registry": OfficialImageSource(self.registry, conda, progress),
            "conda-forge": CondaForgeSource(conda),
        }
        """By `Base.kind`."""
        self._cache = cache
        self._progress = progress
        self._preferred: dict[tuple[str, str], Base] = {}
        self._registry_is_unreachable = False
        # Each of these questions is answered once in an invocation.
        self._official_bases: Once[Base | None] = Once()
        self._assembled_bases: Once[Base] = Once()
        self._refreshed_bases: Once[Base] = Once()

    def prefer(self, python: str, base: Base) -> None:
        """Use the base image of a saved lock for new locks too. The first call for each Python wins."""
        self._preferred.setdefault((python, base.arch), base)

    def has(self, base: Base) -> bool:
        """Say whether the cache has a base image's files."""
        return self._cache.has("bases", base_cache_entry(base))

    def mirror_repository(self, base: Base) -> str | None:
        """Return Docker's name for the repository of an official image, unless that is on Docker Hub."""
        if base.kind != "registry" or not self.registry or self.registry.url == DOCKER_HUB:
            return None
        with suppress(SourceError):
            # Asking for the image finds out under which path the mirror has it.
            self.registry.layers(base)
        return self.registry.repository

    def choose(self, python: str, arch: str) -> Base:
        """Return the base image for a new lock."""
        preferred = self._preferred.get((python, arch))
        if preferred:
            return self.refreshed(python, preferred)
        return self._default_base(python, arch)

    def refreshed(self, python: str, base: Base) -> Base:
        """Return a saved lock's base image, or another if that is unavailable or is a fallback we no longer need."""
        key = (python, base.digest, base.arch, base.packages)
        return self._refreshed_bases.get(key, lambda: self._refresh(python, base))

    def files(self, base: Base) -> list[File]:
        """List a base image's files, folders and links. They are fetched if necessary."""
        entry = base_cache_entry(base)

        def fill(root: Path) -> None:
            with self._progress.activity(f"Fetching the base image, {base.name}"), self._cache.scratch() as scratch:
                hardlinks = HardlinkIndex(self._cache, "bases", base.arch, entry, root)
                self.sources[base.kind].write(base, scratch, RootfsWriter(root, hardlinks))

        return stored_files(self._cache.tree("bases", entry, fill).root)

    def _refresh(self, python: str, base: Base) -> Base:
        if base.kind != "registry":
            official = self._official_base(python, base.arch)
            if official:
                self._progress.notice(f"The registry answers now, so locks switch from {base.name} to {official.name}.")
                return official
        if not self._is_available(base):
            other = self._default_base(python, base.arch)
            self._progress.notice(
                f"The saved locks use {base.name}, which is not available. They are made again with {other.name}."
            )
            return other
        # An official image without `packages` lacks our added libraries, so it should not become the default.
        is_complete_official = base.kind == "registry" and base.packages
        if is_complete_official and not self._load_choice(base.kind, python, base.arch):
            self._save_choice(python, base)
        return base

    def _default_base(self, python: str, arch: str) -> Base:
        official = self._official_base(python, arch)
        if official:
            return official
        return self._assembled_bases.get((python, arch), lambda: self._find_assembled(python, arch))

    def _official_base(self, python: str, arch: str) -> Base | None:
        return self._official_bases.get((python, arch), lambda: self._find_official(python, arch))

    def _find_official(self, python: str, arch: str) -> Base | None:
        # There is no official image of a free-threaded Python.
        if not self.registry or is_free_threaded(python):
            return None
        earlier_choice = self._load_choice("registry", python, arch)
        if earlier_choice and self._is_available(earlier_choice):
            return earlier_choice
        if self._registry_is_unreachable:
            return None
        try:
            base = self.sources["registry"].current(python, arch)
        except SourceError as error:
            self._registry_is_unreachable = isinstance(error, Unreachable)
            self._progress.notice(f"The registry {error}. Using a base image assembled from conda-forge.")
            return None
        self._save_choice(python, base)
        return base

    def _find_assembled(self, python: str, arch: str) -> Base:
        with self._cache.lock(f"solve-{python}-{arch}"):
            earlier_choice = self._load_choice("conda-forge", python, arch)
            if earlier_choice and self._is_available(earlier_choice):
                return earlier_choice
            base = self.sources["conda-forge"].current(python, arch)
            self._save_choice(python, base)
            return base

    def _is_available(self, base: Base) -> bool:
        if self.has(base):
            return True
        try:
            self.sources[base.kind].check_available(base)
        except SourceError:
            return False
        return True

    def _choice_file(self, kind: str, python: str, arch: str) -> Path:
        return self._cache.path("bases", f"{kind}-{python}-{arch}-{_LAYOUT_VERSION}.json")

    def _load_choice(self, kind: str, python: str, arch: str) -> Base | None:
        with suppress(OSError, ValueError):
            return from_json(Base, self._choice_file(kind, python, arch).read_bytes())
        return None

    def _save_choice(self, python: str, base: Base) -> None:
        write_atomically(self._choice_file(base.kind, python, base.arch), to_json(base))
