"""Prepare a search: build the project, choose what its tests need, and resolve both sides."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.base.model.lock import Wheel
from harness.base.model.request import Request
from harness.base.text import listed
from harness.environments.locks.locker import Locker
from harness.pipeline.session import Session
from harness.upgrades.project.groups import choose_groups
from harness.upgrades.project.lock_files import LockReader
from harness.upgrades.project.manifest import Group, Manifest
from harness.upgrades.project.parsing import parse_requirement
from harness.upgrades.project.project import Project

from .local_packages import LocalPackages
from .settings import RunSettings
from .side_wheels import SideResolver
from .sides import Side, SideReader, check_pins
from .wheels import ProjectRequirements, WheelResolver

# These tools lock all groups together, so a group that is not installed still limits the versions.
_TOOLS_THAT_LOCK_ALL_GROUPS = ("uv", "poetry", "pdm")


@dataclass(frozen=True, kw_only=True)
class DependencyFlags:
    """How the user corrects our guess of what the tests need: --group, --no-group, --with and -r."""

    groups: Sequence[str] = ()
    without_groups: Sequence[str] = ()
    requirements: Sequence[str] = ()
    requirements_files: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Setup:
    """Both sides of an upgrade, ready to be run."""

    resolver: WheelResolver
    manifests: Sequence[Manifest]
    good: Side
    bad: Side
    good_wheels: dict[str, Wheel]
    bad_wheels: dict[str, Wheel]
    left_out: dict[str, str]
    """The pinned packages that are installed on neither side, each with the reason."""


def set_up(
    session: Session, project: Project, settings: RunSettings, flags: DependencyFlags, *, good: str, bad: str | None
) -> Setup:
    """Resolve the two sides. Each is a file, a day or a git ref. If `bad` is None, it is the lock as it is now."""
    sources = session.sources
    command = project.command
    resolver = _open_resolver(session, project, settings)
    manifests = [resolver.local.with_built_metadata(manifest) for manifest in project.manifests]
    groups = choose_groups(manifests, command, project.imported, named=flags.groups, left_out=flags.without_groups)
    if groups:
        group_names = dict.fromkeys(f"{group.kind} {group.name}" for group in groups)
        sources.progress.notice(f"Including the {listed(group_names)}.")

    lock_reader = LockReader(sources, manifests, groups, resolver.markers, workspace=project.workspace)
    extra_files = [*flags.requirements_files, *command.flag_values("--with-requirements")]
    side_reader = SideReader(sources, project, lock_reader, extra_files)
    good_side = side_reader.read(good)
    bad_side = side_reader.read(bad)
    check_pins(good=good_side, bad=bad_side)

    extra_lines = [*command.tools, *flags.requirements, *command.flag_values("--with", "-w")]
    extra_requirements = [parse_requirement("--with", line) for line in extra_lines]
    root = project.workspace[0]
    resolver.project = ProjectRequirements(
        requirements=_requirements(manifests, groups, extra_requirements, [good_side, bad_side], resolver.markers),
        overrides=_overrides(root, resolver.markers),
        constraints=_constraints(root, manifests, bad_side, resolver.markers),
        cutoff=root.cutoff,
    )
    side_resolver = SideResolver(sources, project, resolver, _declared_sources(project, resolver.project.requirements))
    good_wheels, bad_wheels = side_resolver.resolve(good=good_side, bad=bad_side)
    return Setup(
        resolver=resolver,
        manifests=manifests,
        good=good_side,
        bad=bad_side,
        good_wheels=good_wheels,
        bad_wheels=bad_wheels,
        left_out=side_resolver.left_out,
    )


def _open_resolver(session: Session, project: Project, settings: RunSettings) -> WheelResolver:
    """Choose the base image and the system packages, which all runs share."""
    request = Request(
        requirements=(),
        python=settings.python,
        arch=session.executor.arch,
        variant="cpu",
        as_of="latest",
        system=settings.system_packages,
    )
    empty_lock = Locker(session.sources, session.builds.resolver).lock(request)
    local = LocalPackages(session.sources, session.builds, project, replace(request, base=empty_lock.base))
    return WheelResolver(session, request, empty_lock, local)


def _applicable(requirements: Iterable[Requirement], markers: Mapping[str, str], extra: str = "") -> list[Requirement]:
    """Return the requirements whose markers are true in the container, without those markers."""
    environment = {**markers, "extra": extra}
    applicable = []
    for requirement in requirements:
        if not requirement.marker or requirement.marker.evaluate(environment):
            copy = Requirement(str(requirement))
            copy.marker = None
            applicable.append(copy)
    return applicable


def _requirements(
    manifests: Sequence[Manifest],
    groups: Sequence[Group],
    extra_requirements: Sequence[Requirement],
    sides: Sequence[Side],
    markers: Mapping[str, str],
) -> list[Requirement]:
    """Return what every set of packages must have."""
    declared = [requirement for manifest in manifests for requirement in manifest.requirements]
    declared += extra_requirements
    for side in sides:
        declared += side.contents.extras
        if not side.day:
            declared += side.contents.ranges.values()
    requirements = _applicable(declared, markers)
    for group in groups:
        requirements += _applicable(group.requirements, markers, extra=group.name)
    return requirements


def _overrides(root: Manifest, markers: Mapping[str, str]) -> dict[str, list[Requirement]]:
    """Return the overrides by package. If none of a package's overrides applies, its list is empty."""
    overrides: dict[str, list[Requirement]] = {}
    for override in root.overrides:
        name = canonicalize_name(override.name)
        overrides.setdefault(name, []).extend(_applicable([override], markers))
    return overrides


def _constraints(
    root: Manifest, manifests: Sequence[Manifest], bad: Side, markers: Mapping[str, str]
) -> list[Requirement]:
    """Return the version limits that a fix must respect. They are the bad side's, since that is the project today."""
    constraints = [*root.constraints, *bad.contents.constraints]
    if bad.day:
        constraints += bad.contents.ranges.values()
    if bad.contents.tool in _TOOLS_THAT_LOCK_ALL_GROUPS and not root.conflicts:
        for manifest in manifests:
            for group in manifest.groups:
                constraints += group.requirements
    return [constraint for constraint in _applicable(constraints, markers) if constraint.specifier]


def _declared_sources(project: Project, requirements: Iterable[Requirement]) -> dict[str, str]:
    """Return the path or git+URL@REF of each package that the project does not take from an index."""
    urls: dict[str, str] = {}
    for requirement in requirements:
        if requirement.url:
            urls[canonicalize_name(requirement.name)] = requirement.url
    declared = {name: url for name, url in urls.items() if url.startswith("git+")}
    for manifest in project.workspace:
        declared |= manifest.sources
        if manifest.name:
            declared[manifest.name] = manifest.folder or "."
    return declared
