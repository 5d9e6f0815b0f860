"""Choose the dependency groups and extras that the tests need. Pure."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from packaging.utils import canonicalize_name

from harness.base.errors import InputError
from harness.recipes.normalise import without_extras
from harness.reports.parsing.modules import distributions

from .command import Command
from .manifest import Group, Manifest

_TEST_GROUP_NAMES = ("test", "tests", "testing")
# Files that tests do not import, such as docs/conf.py and noxfile.py.
_NOT_TESTED = re.compile(r"(^|/)(docs?|examples?|benchmarks?|scripts)/|(^|/)(noxfile|setup|tasks)\.py$")
_IMPORTED_MODULE = re.compile(rb"(?m)^[ \t]*(?:from|import) (\w+)")


def _normalised(names: Iterable[str]) -> set[str]:
    return {canonicalize_name(name) for name in names}


def imported_packages(files: Mapping[str, bytes], paths: Iterable[str]) -> set[str]:
    """Guess which packages are imported by the code and the tests at these paths."""
    modules: set[str] = set()
    for path in paths:
        if path.endswith(".py") and not _NOT_TESTED.search(path):
            modules.update(name.decode() for name in _IMPORTED_MODULE.findall(files[path]))
    return _normalised(without_extras(distributions().get(module, module)) for module in modules)


def _all_groups(manifests: Sequence[Manifest]) -> list[Group]:
    return [group for manifest in manifests for group in manifest.groups]


def _requested_groups(manifests: Sequence[Manifest], command: Command, named: Collection[str]) -> list[Group]:
    """Return the groups that the user or the command names, and then those that the project installs by default."""
    names = _normalised([*named, *command.flag_values("--group", "--only-group", "--extra")])
    requested = []
    for group in _all_groups(manifests):
        # The flags are --all-groups and --all-extras.
        if group.name in names or command.has_flag(f"--all-{group.kind}s"):
            requested.append(group)
    if command.has_flag("--no-default-groups", "--only-group"):
        return requested
    for manifest in manifests:
        for group in manifest.groups:
            if group.kind == "group" and group.name in manifest.default_groups:
                requested.append(group)
    return requested


def _excluded_names(command: Command, left_out: Collection[str]) -> set[str]:
    excluded = _normalised([*left_out, *command.flag_values("--no-group", "--no-extra")])
    if command.has_flag("--no-dev"):
        excluded.add("dev")
    return excluded


def _names_in_conflict_with(name: str, manifests: Sequence[Manifest]) -> set[str]:
    names: set[str] = set()
    for manifest in manifests:
        for conflict in manifest.conflicts:
            if name in conflict:
                names |= conflict - {name}
    return names


def choose_groups(
    manifests: Sequence[Manifest],
    command: Command,
    imported: Collection[str],
    *,
    named: Collection[str] = (),
    left_out: Collection[str] = (),
) -> list[Group]:
    """Return the requested groups, those with a name such as "test", and those that provide what the tests use.

    `named` and `left_out` are the values of --group and --no-group.
    """
    groups = _all_groups(manifests)
    known_names = {group.name for group in groups}
    for name in (*named, *left_out):
        if canonicalize_name(name) not in known_names:
            raise InputError(f'the project has no group or extra "{name}"')

    excluded = _excluded_names(command, left_out)
    used = {*imported, *command.tools, canonicalize_name(command.words[0])}
    provided = {manifest.name for manifest in manifests}
    for manifest in manifests:
        provided |= _normalised(requirement.name for requirement in manifest.requirements)
    requested = _requested_groups(manifests, command, named)
    # Of two groups that provide the same package, the smaller one brings less that the tests do not need.
    by_preference = sorted(groups, key=lambda group: (group.name not in _TEST_GROUP_NAMES, len(group.requirements)))

    chosen: list[Group] = []
    for group in (*requested, *by_preference):
        if group in chosen or group.name in excluded:
            continue
        added = _normalised(requirement.name for requirement in group.requirements) - provided
        adds_a_plugin = "pytest" in command.tools and any(name.startswith("pytest-") for name in added)
        is_useful = bool(added & used) or adds_a_plugin
        if group in requested or group.name in _TEST_GROUP_NAMES or is_useful:
            chosen.append(group)
            provided |= added
            excluded |= _names_in_conflict_with(group.name, manifests)
    return chosen
