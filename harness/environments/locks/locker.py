"""Reuse a saved lock, or make one. A saved lock is never remade silently."""

from dataclasses import replace
from datetime import UTC, datetime

from packaging.requirements import Requirement
from packaging.version import Version

from harness.base.errors import SourceError
from harness.base.host.threads import Once
from harness.base.model.lock import Base, Lock, Wheel
from harness.base.model.python import DEFAULT_PYTHON, released_pythons
from harness.base.model.request import Request
from harness.base.model.values import digest, timestamp
from harness.results.storage.locks import LockFolder
from harness.sources import tags
from harness.sources.clients import Sources

from .python_versions import latest_patch
from .resolve import NO_DATES, Resolver

_NO_TOOLS = "The base image lacks ls, env and similar programs, since the conda channel does not have them."


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def request_key(request: Request) -> str:
    """Return the key by which the saved lock of a request is found. A lock stores it as `inputs`."""
    parts: list[object] = [request.requirements, request.python, request.arch, request.variant, request.as_of]
    parts += [request.cutoff, request.held]
    # The rest is added only where it is set, so that the keys of saved locks stay the same.
    if request.system or request.build:
        parts += [request.system, request.build]
    if request.preferred or request.constraints or request.overrides:
        parts += [request.preferred, request.constraints, request.overrides]
    if request.alone:
        parts.append("alone")
    return digest(*parts)[:12]


def _subject_of(request: Request) -> str:
    if not request.requirements:
        return "nothing"
    return Requirement(request.requirements[0]).name


def _on_base(request: Request, base: Base) -> Request:
    return replace(request, python=base.target, base=base)


class Locker:
    """The `LockSource` that chooses a base and resolves packages. It first looks for a lock in `saved`."""

    def __init__(self, sources: Sources, resolver: Resolver, saved: LockFolder | None = None) -> None:
        self._saved = saved
        self._resolver = resolver
        self._index = sources.index
        self._bases = sources.bases
        self._store = sources.store
        self._system = sources.system
        self._progress = sources.progress
        self._locks: Once[Lock] = Once()

    def pythons_with(self, name: str, version: Version, arch: str) -> list[str]:
        """Return the Pythons for which the cache holds a wheel of that release, the usual one first."""
        cached_files = self._store.cached_filenames(name, version)

        def has_wheel(python: str) -> bool:
            return any(
                tags.wheel_priority(filename, latest_patch(python), arch) is not None for filename in cached_files
            )

        return sorted(filter(has_wheel, released_pythons()), key=lambda python: python != DEFAULT_PYTHON)

    def lock(self, request: Request) -> Lock:
        """Return the saved or a new lock for a request. Raises Untestable if the cell cannot exist."""
        key = request_key(request)
        return self._locks.get(key, lambda: self._find_or_resolve(request, key))

    def _find_or_resolve(self, request: Request, key: str) -> Lock:
        saved = self._saved.find(key) if self._saved else None
        if not saved:
            return self._resolve(request, self._bases.choose(request.python, request.arch), key)
        wants_latest = request.as_of == "latest" and not request.alone and not request.cutoff
        if not wants_latest or self._index.offline:
            return self._update_saved(request, saved)
        lock = self._resolve(request, self._bases.refreshed(request.python, saved.base), key)
        return saved if saved.id == lock.id else lock

    def _resolve(self, request: Request, base: Base, key: str) -> Lock:
        resolution = self._resolver.resolve(_on_base(request, base))
        if NO_DATES in resolution.notes:
            self._progress.notice(NO_DATES)
        notes = resolution.notes
        if not base.has_tools:
            notes += (_NO_TOOLS,)
        cutoff = timestamp(resolution.cutoff) if resolution.cutoff else None
        return Lock(
            inputs=key,
            saw_sdists=True,
            subject=_subject_of(request),
            resolved=_now(),
            cutoff=cutoff,
            variant="cuda" if request.variant == "cuda" else "cpu",
            notes=notes,
            wheels=self._with_cpu_torch(request, base, resolution.wheels) or resolution.wheels,
            base=base,
            system=self._system.solve(request.system, request.arch),
        )

    def _with_cpu_torch(self, request: Request, base: Base, wheels: tuple[Wheel, ...]) -> tuple[Wheel, ...] | None:
        """Return the wheels with torch's CPU build in place of the index's; None if that is not wanted or possible."""
        has_torch = any(wheel.name == "torch" for wheel in wheels)
        if request.variant != "cpu" or not self._index.torch_index or not has_torch:
            return None
        try:
            return self._resolver.with_cpu_torch(_on_base(request, base), wheels)
        except SourceError as error:
            self._progress.notice(f"PyTorch's CPU index: {error}. Using the package index's torch, which is larger.")
            return None

    def _update_saved(self, request: Request, saved: Lock) -> Lock:
        """Return a saved lock, changed only where a better source answers now or one of its files is gone."""
        base = self._bases.refreshed(request.python, saved.base)
        if saved.torch_source == "index":
            wheels = self._with_cpu_torch(request, base, saved.wheels)
            if wheels:
                self._progress.notice("PyTorch's CPU index answers now, so locks that were made without it are remade.")
                return replace(saved, wheels=wheels, base=base, resolved=_now())
        lost = [wheel for wheel in saved.wheels if not self._store.is_available(wheel)]
        if lost:
            self._progress.notice(f"{lost[0].filename} cannot be downloaded, so the locks that name it are remade.")
            # A lost wheel from PyTorch's index keeps its version too, since the package index has that version.
            kept = {wheel.name: wheel.version for wheel in saved.wheels if wheel not in lost or wheel.source != "index"}
            return self._resolve(replace(request, cutoff=saved.cutoff, held=kept), base, saved.inputs)
        if base == saved.base:
            return saved
        return replace(saved, base=base, resolved=_now())
