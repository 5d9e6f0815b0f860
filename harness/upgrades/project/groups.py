"""Choose the dependency groups and extras that the tests need. Pure."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from packaging.utils import canonicalize_name

from harness.base.errors import InputError
from harness.recipes.normalise import bare
from harness.reports.parsing.modules import distributions

from .command import Command
from .manifest import Group, Manifest

_FOR_TESTS = ("test", "tests", "testing")
_NOT_TESTED = re.compile(r"(^|/)(docs?|examples?|benchmarks?|scripts)/|(^|/)(noxfile|setup|tasks)\.py$")


def imported_packages(files: Mapping[str, bytes], names: Iterable[str]) -> set[str]:
    """Guess the packages that the code and the tests among these files import."""
    sources = (files[name] for name in names if name.endswith(".py") and not _NOT_TESTED.search(name))
    modules = {name.decode() for source in sources for name in re.findall(rb"(?m)^[ \t]*(?:from|import) (\w+)", source)}
    return {canonicalize_name(bare(distributions().get(module, module))) for module in modules}


def _asked_for(manifests: Sequence[Manifest], command: Command, named: Collection[str]) -> list[Group]:
    """Return the groups that the user or the command names, and then those that the project installs by default."""
    groups = [group for manifest in manifests for group in manifest.groups]
    wanted = {canonicalize_name(name) for name in (*named, *command.values("--group", "--only-group", "--extra"))}
    kinds = [kind for kind in ("group", "extra") if command.has(f"--all-{kind}s")]
    asked = [group for group in groups if group.name in wanted or group.kind in kinds]
    if command.has("--no-default-groups", "--only-group"):
        return asked
    for manifest in manifests:
        asked += [group for group in manifest.groups if group.kind == "group" and group.name in manifest.default_groups]
    return asked


def choose_groups(
    manifests: Sequence[Manifest],
    command: Command,
    imported: Collection[str],
    *,
    named: Collection[str] = (),
    left_out: Collection[str] = (),
) -> list[Group]:
    """Return the groups that are asked for, those named for tests, and each that supplies something the tests use."""
    groups = [group for manifest in manifests for group in manifest.groups]
    for name in (*named, *left_out):
        if all(group.name != canonicalize_name(name) for group in groups):
            raise InputError(f'the project has no group or extra "{name}"')
    excluded: set[str] = {canonicalize_name(name) for name in (*left_out, *command.values("--no-group", "--no-extra"))}
    if command.has("--no-dev"):
        excluded.add("dev")
    conflicts = [names for manifest in manifests for names in manifest.conflicts]
    used = {*imported, *command.tools, canonicalize_name(command.words[0])}
    supplied: set[str] = {manifest.name for manifest in manifests}
    supplied |= {canonicalize_name(line.name) for manifest in manifests for line in manifest.requirements}
    asked = _asked_for(manifests, command, named)
    # Of two groups that supply the same package, the smaller brings less that the tests do not need.
    others = sorted(groups, key=lambda group: (group.name not in _FOR_TESTS, len(group.requirements)))
    chosen: list[Group] = []
    for group in (*asked, *others):
        if group in chosen or group.name in excluded:
            continue
        new = {canonicalize_name(line.name) for line in group.requirements} - supplied
        has_plugin = "pytest" in command.tools and any(name.startswith("pytest-") for name in new)
        if group in asked or group.name in _FOR_TESTS or new & used or has_plugin:
            chosen.append(group)
            supplied |= new
            excluded |= {name for names in conflicts if group.name in names for name in names - {group.name}}
    return chosen
