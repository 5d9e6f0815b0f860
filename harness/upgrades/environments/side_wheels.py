"""Turn what each side asks for into a complete set of wheels."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from harness.base.errors import InputError, Untestable
from harness.base.host.threads import in_background
from harness.base.model.lock import Wheel
from harness.sources import tags
from harness.sources.clients import Sources
from harness.upgrades.project.pins import Pin
from harness.upgrades.project.project import Project
from harness.upgrades.search.interfaces import Wheels

from .indexes import linked_wheels, use_indexes_of
from .sides import Side
from .wheels import WheelResolver, index_versions

_BothSides = tuple[dict[str, Wheel], dict[str, Wheel]]


class _NotInstallable(InputError):
    """Some package of a side has no wheel for this Python, and none could be built."""


@dataclass(frozen=True)
class SideResolver:
    """Finds the wheels that each side lists, and then adds what those require and the side does not list."""

    sources: Sources
    project: Project
    resolver: WheelResolver
    declared_sources: Mapping[str, str]
    """The path or git+URL@REF of each package that the project does not take from an index."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The pinned packages that are installed on neither side, each with the reason. `resolve` fills this in."""

    def resolve(self, *, good: Side, bad: Side) -> _BothSides:
        """Return the wheels of the good side, and those of the bad side."""
        for side in (good, bad):
            use_indexes_of(self.sources, side.contents, self.project.workspace[0].indexes)
        try:
            good_wheels, bad_wheels = self._listed_on_both(good=good, bad=bad)
        except _NotInstallable:
            self._leave_out_uninstallable_pins([good, bad])
            good_wheels, bad_wheels = self._listed_on_both(good=good, bad=bad)
        self.resolver.fetch([*good_wheels.values(), *bad_wheels.values()])

        good_versions = good.contents.versions
        bad_versions = bad.contents.versions
        good_wheels = self._with_missing_packages(good, good_wheels, preferred_versions=bad_versions | good_versions)
        bad_wheels = self._with_missing_packages(bad, bad_wheels, preferred_versions=good_versions | bad_versions)
        return good_wheels, bad_wheels

    def _listed_on_both(self, *, good: Side, bad: Side) -> _BothSides:
        good_future = in_background(partial(self._listed_or_refuse, good))
        bad_wheels = self._listed_or_refuse(bad)
        return good_future.result(), bad_wheels

    def _listed_or_refuse(self, side: Side) -> dict[str, Wheel]:
        try:
            return self._listed_wheels(side)
        except Untestable as error:
            problem = f"{side.label} cannot be installed on Python {self.resolver.base.minor}"
            advice = "Try another Python with --python, add a library with --system, or skip a group with --no-group"
            raise _NotInstallable(f"{problem}: {error.detail}\n{advice}") from None

    def _listed_wheels(self, side: Side) -> dict[str, Wheel]:
        """Return the wheels that a side lists itself. For a day, that is the whole resolution."""
        contents = side.contents
        linked = linked_wheels(self.sources, contents, self.project.root, self.resolver.base)
        members = [manifest.folder or "." for manifest in self.project.manifests]
        # The working tree comes last, so that nothing takes its place.
        local = self._local_wheels([*linked, *contents.sources, *members])
        pins = [pin for pin in contents.pins.values() if pin.name not in local and pin.name not in self.left_out]
        if not side.day:
            return self.resolver.pinned_wheels(pins) | local

        requirements = [*self.resolver.project.requirements, *contents.ranges.values()]
        required = [canonicalize_name(requirement.name) for requirement in requirements]
        local = self._local_wheels(self._sources_of(required)) | local
        requirements += [Requirement(f"{pin.name}=={pin.version}") for pin in pins]
        return self.resolver.resolve_or_raise(requirements, local, day=side.day)

    def _sources_of(self, names: Iterable[str]) -> list[str]:
        return [self.declared_sources[name] for name in names if name in self.declared_sources]

    def _local_wheels(self, sources: Iterable[str]) -> dict[str, Wheel]:
        wheels = [self.resolver.local.wheel_from(source) for source in dict.fromkeys(sources)]
        return {wheel.name: wheel for wheel in wheels if wheel}

    def _leave_out_uninstallable_pins(self, sides: Sequence[Side]) -> None:
        """Leave out each package that no side can install, if the tests may well run without it.

        A package that fails to install on only one side stays, since that may be what the upgrade broke.
        """
        pins_by_name = defaultdict(list)
        for side in sides:
            for name, pin in side.contents.pins.items():
                pins_by_name[name].append(pin)
        for name, pins in pins_by_name.items():
            if len(pins) < len(sides) and not self.resolver.is_for_another_system(pins[0]):
                continue
            reasons = [self._reason_to_leave_out(pin) for pin in pins]
            if all(reasons):
                self.left_out[name] = str(reasons[0])

    def _reason_to_leave_out(self, pin: Pin) -> str | None:
        if self.resolver.is_for_another_system(pin):
            return "it is not made for Linux"
        if pin.name in self.project.imported or not self.resolver.needs_a_build(pin):
            return None
        try:
            self.resolver.pinned_wheels([pin])
        except Untestable:
            return "it did not build, and your code does not import it. If its build needs a library, add --system"
        return None

    def _with_missing_packages(
        self, side: Side, wheels: dict[str, Wheel], *, preferred_versions: Mapping[str, str]
    ) -> dict[str, Wheel]:
        """Add the packages that are required and not listed, until none is missing."""
        while True:
            missing = self._missing_packages(wheels)
            if not missing:
                return wheels
            added = self._find_some(missing, side, wheels, preferred_versions)
            # Some stay missing: with torch's CPU build, its CUDA libraries are never added.
            if added.keys() <= wheels.keys():
                return wheels
            wheels = added | wheels
            self.resolver.fetch(list(wheels.values()))

    def _missing_packages(self, wheels: Wheels) -> dict[str, list[Requirement]]:
        """Return each package that is required and absent, with the requirements on it."""
        missing: dict[str, list[Requirement]] = {}
        for requirements in self.resolver.needs(wheels).values():
            for requirement in requirements:
                name = canonicalize_name(requirement.name)
                if name not in wheels and name not in self.left_out:
                    missing.setdefault(name, []).append(requirement)
        return missing

    def _find_some(
        self,
        missing: Mapping[str, Sequence[Requirement]],
        side: Side,
        wheels: Wheels,
        preferred_versions: Mapping[str, str],
    ) -> dict[str, Wheel]:
        """Find missing packages in the first place that has any: the lock, the declared sources, or the index."""
        optional = side.contents.optional
        pins = [self._choose_pin(optional[name], missing[name]) for name in missing if name in optional]
        if pins:
            return self.resolver.pinned_wheels(pins)
        sources = self._sources_of(missing)
        if sources:
            return self._local_wheels(sources)
        requirements = [requirement for name in missing for requirement in missing[name]]
        resolved = self._resolve_beside(wheels, requirements, preferred_versions)
        # The resolver only prefers the lock's versions, and checks no hashes. The next round takes those from the lock.
        return {name: wheel for name, wheel in resolved.items() if name not in optional}

    def _choose_pin(self, pins: Sequence[Pin], requirements: Sequence[Requirement]) -> Pin:
        """Choose among a lock's versions of one package: the newest that the requirements and the Python allow."""
        if len(pins) == 1:
            return pins[0]

        def is_allowed(pin: Pin) -> bool:
            release = self.resolver.release_of(pin)
            if not release:
                return False
            meets_all = all(line.specifier.contains(pin.version, prereleases=True) for line in requirements)
            return meets_all and any(tags.allows_python(file, self.resolver.base.python) for file in release.files)

        return max(pins, key=lambda pin: (is_allowed(pin), Version(pin.version)))

    def _resolve_beside(
        self, wheels: Wheels, requirements: Sequence[Requirement], preferred_versions: Mapping[str, str]
    ) -> dict[str, Wheel]:
        """Resolve requirements to the newest releases that go with these wheels, as an installer would today."""
        resolve = partial(self.resolver.resolve_or_raise, requirements, wheels, preferred_versions=preferred_versions)
        try:
            return resolve(constraints=[f"{name}=={version}" for name, version in index_versions(wheels).items()])
        except Untestable:
            # A freeze may hold packages that contradict each other.
            return resolve()
