"""Reuse a saved lock, or make one. A saved lock is never remade silently."""

from dataclasses import replace
from datetime import UTC, datetime

from packaging.requirements import Requirement
from packaging.version import Version

from harness.base.errors import SourceError
from harness.base.host.threads import Once
from harness.base.model.lock import Base, Lock, Wheel
from harness.base.model.python import USUAL, released
from harness.base.model.request import Request
from harness.base.model.values import digest, timestamp
from harness.results.storage.locks import LockFolder
from harness.sources import tags
from harness.sources.clients import Sources

from .resolve import NO_DATES, Resolver

_NO_TOOLS = "The base lacks ls, env and the like, since the conda channel does not have them."


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Locker:
    def __init__(self, sources: Sources, resolver: Resolver, saved: LockFolder | None = None) -> None:
        self._saved = saved
        self._index, self._resolver, self._bases = sources.index, resolver, sources.bases
        self._store, self._progress = sources.store, sources.progress
        self._system = sources.system
        self._locks: Once[Lock] = Once()

    @staticmethod
    def _inputs(request: Request) -> str:
        parts = request.requirements, request.python, request.arch, request.variant, request.as_of
        # These count only where given: stored locks are found by this name.
        added: list[object] = [request.system, request.build] if request.system or request.build else []
        steering = [request.preferred, request.constraints, request.overrides]
        added += steering if any(steering) else []
        return digest(*parts, request.cutoff, request.held, *added, *["alone"] * request.alone)[:12]

    def pythons_with(self, name: str, version: Version, arch: str) -> list[str]:
        """Return the Pythons for which the cache holds a wheel of that release, the usual one first."""
        held = self._store.filenames(name, version)
        pythons = (one for one in released() if any(tags.fit(file, f"{one}.99", arch) is not None for file in held))
        return sorted(pythons, key=lambda one: one != USUAL)

    def lock(self, request: Request) -> Lock:
        """Return the saved or a new lock for a request. Raises Untestable if the cell cannot exist."""
        return self._locks.get(self._inputs(request), lambda: self._lock(request))

    def _lock(self, request: Request) -> Lock:
        saved = self._saved.find(self._inputs(request)) if self._saved else None
        if saved and (request.as_of != "latest" or request.alone or request.cutoff or self._index.offline):
            return self._refreshed(request, saved)
        base = (
            self._bases.refreshed(request.python, saved.base)
            if saved
            else self._bases.choose(request.python, request.arch)
        )
        lock = self._resolve(request, base)
        return saved if saved and saved.id == lock.id else lock

    def _resolve(self, request: Request, base: Base, inputs: str | None = None) -> Lock:
        resolution = self._resolver.resolve(replace(request, python=base.target, base=base))
        if NO_DATES in resolution.notes:
            self._progress.notice(NO_DATES)
        return Lock(
            inputs=inputs or self._inputs(request),
            saw_sdists=True,
            subject=Requirement(request.requirements[0]).name if request.requirements else "nothing",
            resolved=_now(),
            cutoff=timestamp(resolution.cutoff) if resolution.cutoff else None,
            variant="cuda" if request.variant == "cuda" else "cpu",
            notes=resolution.notes + (() if base.has_tools else (_NO_TOOLS,)),
            wheels=self._cpu_torch(request, base, resolution.wheels) or resolution.wheels,
            base=base,
            system=self._system.solve(request.system, request.arch),
        )

    def _cpu_torch(self, request: Request, base: Base, wheels: tuple[Wheel, ...]) -> tuple[Wheel, ...] | None:
        if request.variant != "cpu" or not self._index.torch_index or all(wheel.name != "torch" for wheel in wheels):
            return None
        try:
            return self._resolver.with_cpu_torch(replace(request, python=base.target, base=base), wheels)
        except SourceError as error:
            self._progress.notice(f"PyTorch's CPU index: {error}. Using the package index's torch, which is larger.")
            return None

    def _refreshed(self, request: Request, saved: Lock) -> Lock:
        base = self._bases.refreshed(request.python, saved.base)
        if saved.torch_source == "index" and (wheels := self._cpu_torch(request, base, saved.wheels)):
            self._progress.notice("PyTorch's CPU index answers now, so locks that did without it are remade.")
            return replace(saved, wheels=wheels, base=base, resolved=_now())
        if lost := [wheel for wheel in saved.wheels if not self._store.obtainable(wheel)]:
            self._progress.notice(f"{lost[0].filename} is out of reach, so the locks that name it are remade.")
            kept = {wheel.name: wheel.version for wheel in saved.wheels if wheel not in lost or wheel.source != "index"}
            return self._resolve(replace(request, cutoff=saved.cutoff, held=kept), base, saved.inputs)
        return saved if base == saved.base else replace(saved, base=base, resolved=_now())
