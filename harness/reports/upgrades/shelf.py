"""Wheels for one Python: those of exact pins, those that a resolver chooses, and what each of them requires."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.base.errors import InputError
from harness.base.host.threads import Once
from harness.base.model.lock import Lock, Wheel, WheelFile, is_gpu_runtime
from harness.base.model.request import Request
from harness.base.model.values import digest
from harness.environments.locks.locker import Locker
from harness.pipeline.session import Session
from harness.recipes.requirements import applicable, safe_requirements
from harness.results.ledger.locks import LockFolder

from .application import Application
from .own_packages import OwnPackages


def _line(need: Requirement) -> str:
    if need.url:
        raise InputError(f"the project requires {need}, which no lock names; give locks that have it")
    extras = f"[{','.join(sorted(need.extras))}]" if need.extras else ""
    return f"{canonicalize_name(need.name)}{extras}{need.specifier}"


class Shelf:
    def __init__(self, session: Session, application: Application, python: str, system: tuple[str, ...]) -> None:
        self._sources, self._builds, self._executor = session.sources, session.builds, session.executor
        # PyPI never replaces a file, so there the locks of exact pins are kept between calls. Another index may.
        is_kept = session.sources.web.config.is_public and not session.options.relock
        self._saved = LockFolder(session.cache.path("upgrades", digest(python)[:16])) if is_kept else None
        self._locker = Locker(session.sources, session.builds.resolver, self._saved)
        self._request = Request(
            requirements=(), python=python, arch=self._executor.arch, variant="cpu", as_of="latest", system=system
        )
        self._empty = self._locker.lock(self._request)
        self.base = self._empty.base
        self.own = OwnPackages(session.sources, session.builds, application, replace(self._request, base=self.base))
        self._metadata: Once[list[str]] = Once()

    def lock(self, wheels: Iterable[Wheel]) -> Lock:
        return replace(self._empty, wheels=tuple(sorted(wheels, key=lambda wheel: wheel.name)))

    def label(self, wheel: Wheel | None) -> str | None:
        """Return a wheel's version as people are told it: with its commit, if it comes from git."""
        return self.own.labels.get(wheel.key, wheel.version) if wheel else None

    def wheel_files(self, lock: Lock) -> dict[str, WheelFile]:
        """Return the lock's wheels that no index has."""
        own = {wheel.key: self.own.files[wheel.key] for wheel in lock.wheels if wheel.source == "candidate"}
        return own | self._builds.wheels_of(lock)

    def pinned(self, versions: Mapping[str, str], build: bool = True) -> dict[str, Wheel]:
        """Return the wheel of each pin, whatever it requires. Raises Untestable if one cannot be installed."""
        lines = tuple(f"{name}=={version}" for name, version in sorted(versions.items()))
        request = replace(self._request, requirements=lines, alone=True, build=build)
        lock = self._locker.lock(request)
        if self._saved:
            self._saved.save("pins", lock)
        is_spare = is_gpu_runtime if lock.torch_source == "cpu-index" else lambda name: False
        return {wheel.name: wheel for wheel in lock.wheels if not is_spare(wheel.name)}

    def resolved(
        self, needs: Iterable[Requirement], held: Mapping[str, str] = {}, day: str = "latest"
    ) -> dict[str, Wheel]:
        """Resolve requirements, with the `held` versions as far as they allow. Raises Untestable if they conflict."""
        request = replace(
            self._request, requirements=tuple(dict.fromkeys(map(_line, needs))), held=dict(held), as_of=day
        )
        return {wheel.name: wheel for wheel in self._locker.lock(request).wheels}

    def fetch(self, wheels: Sequence[Wheel]) -> None:
        """Download these wheels side by side, after saying how much that is."""
        self._executor.announce([self.lock(wheels)])
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._lines, wheels))

    def _lines(self, wheel: Wheel) -> list[str]:
        def read() -> list[str]:
            self.wheel_files(self.lock([wheel]))
            return safe_requirements(self._sources.store.metadata(wheel))

        return self._metadata.get(wheel.key, read)

    def requires(self, wheel: Wheel, extras: Collection[str]) -> list[Requirement]:
        lines = [line for line in self._lines(wheel) if "===" not in line]
        return list(map(Requirement, applicable(wheel.filename, lines, self.base.python, self.base.arch, extras)))

    def needs(self, wheels: Mapping[str, Wheel], roots: Sequence[Requirement]) -> dict[str, list[Requirement]]:
        """Return what each package requires, with the extras that the others ask of it. The roots have no name."""
        found = {"": list(roots), **{name: self.requires(wheel, ()) for name, wheel in wheels.items()}}
        extras, asked = defaultdict[str, set[str]](set), [need for needs in found.values() for need in needs]
        for need in asked:
            if (name := canonicalize_name(need.name)) in wheels and not need.extras <= extras[name]:
                extras[name] |= need.extras
                found[name] = self.requires(wheels[name], extras[name])
                asked += found[name]
        return found
