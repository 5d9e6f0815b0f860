"""Prepare a search: build the project, choose what its tests need, and resolve both sides."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.base.model.lock import Wheel
from harness.base.model.request import Request
from harness.base.text import listed
from harness.environments.locks.locker import Locker
from harness.pipeline.session import Session
from harness.upgrades.project.files import requirement_of
from harness.upgrades.project.groups import choose_groups
from harness.upgrades.project.lock_files import LockReader
from harness.upgrades.project.manifest import Group, Manifest
from harness.upgrades.project.project import Project

from .local_packages import LocalPackages
from .settings import RunSettings
from .sides import Side, SideReader, SideResolver, check_pins
from .wheels import ProjectNeeds, WheelResolver


@dataclass(frozen=True, kw_only=True)
class Corrections:
    """What the user adds to our guess of the tests' dependencies, or takes from it."""

    groups: Sequence[str] = ()
    without_groups: Sequence[str] = ()
    requirements: Sequence[str] = ()
    requirements_files: Sequence[str] = ()


@dataclass(frozen=True)
class Setup:
    """Both sides of an upgrade, ready to be run."""

    resolver: WheelResolver
    manifests: Sequence[Manifest]
    good: Side
    bad: Side
    good_wheels: dict[str, Wheel]
    bad_wheels: dict[str, Wheel]
    left_out: dict[str, str]
    """The pinned packages that neither side has, each with the reason."""


def _open_resolver(session: Session, project: Project, settings: RunSettings) -> WheelResolver:
    request = Request(
        requirements=(),
        python=settings.python,
        arch=session.executor.arch,
        variant="cpu",
        as_of="latest",
        system=settings.system_packages,
    )
    empty = Locker(session.sources, session.builds.resolver).lock(request)
    local = LocalPackages(session.sources, session.builds, project, replace(request, base=empty.base))
    return WheelResolver(session, request, empty, local)


def _applicable(lines: Iterable[Requirement], markers: dict[str, str], extra: str = "") -> list[Requirement]:
    """Return the requirements that hold in the container, without their markers."""
    kept = [
        Requirement(str(line)) for line in lines if not line.marker or line.marker.evaluate(markers | {"extra": extra})
    ]
    for line in kept:
        line.marker = None
    return kept


def _project_needs(
    root: Manifest,
    manifests: Sequence[Manifest],
    groups: Sequence[Group],
    more: Sequence[Requirement],
    sides: Sequence[Side],
    markers: dict[str, str],
) -> ProjectNeeds:
    required = [*(line for manifest in manifests for line in manifest.requirements), *more]
    for side in sides:
        required += [*side.contents.extras, *(() if side.day else side.contents.ranges.values())]
    requirements = _applicable(required, markers)
    for group in groups:
        requirements += _applicable(group.requirements, markers, group.name)
    overrides: dict[str, list[Requirement]] = {}
    for line in root.overrides:
        overrides.setdefault(canonicalize_name(line.name), []).extend(_applicable([line], markers))
    # The project is as it is now, so the bad side's bounds are the ones that a fix must keep to.
    bad = sides[-1]
    bounds = [*root.constraints, *bad.contents.constraints, *(bad.contents.ranges.values() if bad.day else ())]
    # These tools lock all groups together, so one that is not installed still bounds the versions.
    if bad.contents.tool in ("uv", "poetry", "pdm") and not root.conflicts:
        bounds += [line for manifest in manifests for group in manifest.groups for line in group.requirements]
    bounds = [line for line in _applicable(bounds, markers) if line.specifier]
    return ProjectNeeds(requirements, bounds, overrides, root.cutoff)


def set_up(
    session: Session, project: Project, settings: RunSettings, corrections: Corrections, *, good: str, bad: str | None
) -> Setup:
    """Resolve the two sides, each of which is a file, a day or a git ref. The bad one may be the lock as it is now."""
    sources = session.sources
    command = project.command
    resolver = _open_resolver(session, project, settings)
    manifests = [resolver.local.completed(manifest) for manifest in project.manifests]
    groups = choose_groups(
        manifests, command, project.imported, named=corrections.groups, left_out=corrections.without_groups
    )
    if groups:
        sources.progress.notice(
            f"Taking the {listed(dict.fromkeys(f'{group.kind} {group.name}' for group in groups))}."
        )
    more_files = [*corrections.requirements_files, *command.values("--with-requirements")]
    reader = SideReader(
        sources, project, LockReader(sources, manifests, groups, resolver.markers, project.workspace), more_files
    )
    sides = reader.read(good), reader.read(bad)
    check_pins(*sides)
    lines = [*command.tools, *corrections.requirements, *command.values("--with", "-w")]
    more = [requirement_of("--with", line) for line in lines]
    resolver.project = _project_needs(project.workspace[0], manifests, groups, more, sides, resolver.markers)
    declared = {canonicalize_name(line.name): line.url for line in resolver.project.requirements if line.url}
    declared_sources = {str(name): url for name, url in declared.items() if url.startswith("git+")}
    for manifest in project.workspace:
        declared_sources |= manifest.sources
        if manifest.name:
            declared_sources[manifest.name] = manifest.folder or "."
    side_resolver = SideResolver(sources, project, resolver, declared_sources)
    good_wheels, bad_wheels = side_resolver.wheels(*sides)
    return Setup(resolver, manifests, *sides, good_wheels, bad_wheels, side_resolver.left_out)
