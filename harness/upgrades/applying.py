"""Say how to apply a fix with the project's own tool. Pure: the harness writes nothing into the project."""

import shlex
from collections import defaultdict
from collections.abc import Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.base.model.blame import Changes
from harness.base.model.upgrade import Fix
from harness.base.text import listed

from .project.manifest import Group, Manifest
from .project.pins import LockContents, Pin
from .search.advice import merge_specifiers


def how_to_apply(fix: Fix, contents: LockContents, manifest: Manifest, *, is_a_day: bool = False) -> str:
    """Return the steps that apply a fix, one on each line. `contents` and `is_a_day` describe the bad side."""
    steps = _manual_steps(fix)
    if not fix.requirements:
        return "\n".join(steps)
    if is_a_day:
        steps.append(f"Add {listed(fix.requirements)} to your requirements.")
    elif contents.tool == "uv":
        steps += _uv_commands(fix)
    elif contents.tool:
        steps += _add_commands(fix, contents.tool, manifest)
    else:
        steps += _steps_for_requirements_files(fix, contents)
    return "\n".join(steps)


def _manual_steps(fix: Fix) -> list[str]:
    """Return the steps that no command can do."""
    steps = []
    for conflict in fix.conflicts:
        name = canonicalize_name(Requirement(conflict).name)
        steps.append(f"Your own requirement {conflict} forbids this. Change it to allow {name} {fix.pins.get(name)}.")
    for restored in fix.restored:
        version = fix.pins.get(restored)
        if version:
            steps.append(f"Take {restored} back to {version}, as on the good side.")
        else:
            steps.append(f"Remove {restored}.")
    return steps


def _on_new_packages(fix: Fix) -> list[str]:
    """Return the requirements on packages that the bad side lacks. Upgrading a lock never adds those."""
    new_packages = {name for name, (old_version, _) in fix.changes.items() if old_version is None}
    return [line for line in fix.requirements if Requirement(line).name in new_packages]


def _upgrade_command(lock_command: Sequence[str], requirements: Sequence[str]) -> str:
    words = list(lock_command)
    for requirement in requirements:
        words += ["--upgrade-package", requirement]
    return shlex.join(words)


def _uv_commands(fix: Fix) -> list[str]:
    to_add = _on_new_packages(fix)
    to_upgrade = [line for line in fix.requirements if line not in to_add]
    commands = []
    if to_upgrade:
        commands.append(_upgrade_command(["uv", "lock"], to_upgrade))
    if to_add:
        commands.append(shlex.join(["uv", "add", *to_add]))
    return commands


def _add_commands(fix: Fix, tool: str, manifest: Manifest) -> list[str]:
    """Return the commands for Poetry, pdm, Pipenv or Rye. These replace the project's requirement on each package."""
    requirements_by_command = defaultdict(list)
    for line in fix.requirements:
        requirement = Requirement(line)
        group, declared = _find_declaration(manifest, requirement.name)
        if declared:
            requirement = _merge(advised=requirement, declared=declared, version=fix.pins[requirement.name])
        requirements_by_command[_add_command(tool, group)].append(str(requirement))
    return [shlex.join([*command, *requirements]) for command, requirements in requirements_by_command.items()]


def _find_declaration(manifest: Manifest, name: str) -> tuple[Group | None, Requirement | None]:
    """Find the project's requirement on a package, and its group. Main requirements come first, and extras last."""
    for requirement in manifest.requirements:
        if canonicalize_name(requirement.name) == name:
            return None, requirement
    for group in sorted(manifest.groups, key=lambda group: group.kind == "extra"):
        for requirement in group.requirements:
            if canonicalize_name(requirement.name) == name:
                return group, requirement
    return None, None


def _merge(*, advised: Requirement, declared: Requirement, version: str) -> Requirement:
    """Add the advice to a declared requirement. Keep its extras, its marker, and its bounds that allow `version`."""
    kept = [str(specifier) for specifier in declared.specifier if specifier.contains(version, prereleases=True)]
    merged = Requirement(str(declared))
    merged.specifier = SpecifierSet(merge_specifiers([*kept, str(advised.specifier)]))
    return merged


def _add_command(tool: str, group: Group | None) -> tuple[str, ...]:
    """Return the start of the command that adds a requirement to a group, or to the main requirements."""
    if tool == "pipenv":
        if not group:
            return ("pipenv", "install")
        if group.name == "dev":
            return ("pipenv", "install", "--dev")
        return ("pipenv", "install", "--categories", group.name)
    if not group:
        return (tool, "add")
    if group.kind == "extra":
        flag = "--group" if tool == "pdm" else "--optional"
        return (tool, "add", flag, group.name)
    if tool == "pdm":
        return ("pdm", "add", "--dev", "--group", group.name)
    if tool == "rye":
        return ("rye", "add", "--dev")
    return ("poetry", "add", "--group", group.name)


def _steps_for_requirements_files(fix: Fix, contents: LockContents) -> list[str]:
    """For each file that must change, give the command that compiles it again, or else the pins to replace."""
    pins = [*contents.all_pins, *contents.repeated]
    steps = []
    for file, changes in _changes_by_file(fix, pins).items():
        if file in contents.compile_commands:
            steps += _compile_steps(fix, contents.compile_commands[file], changes)
        else:
            steps += _edit_steps(file, [pin for pin in pins if pin.file == file], changes)
    return steps


def _changes_by_file(fix: Fix, pins: Sequence[Pin]) -> dict[str, Changes]:
    """Assign each change to the files that pin its package. A package that none pins goes into the first file."""
    first_file = pins[0].file if pins else "your requirements"
    by_file: defaultdict[str, Changes] = defaultdict(dict)
    for name, change in fix.changes.items():
        if name in fix.restored:
            continue
        files = [pin.file for pin in pins if pin.name == name]
        for file in files or [first_file]:
            by_file[file][name] = change
    return by_file


def _compile_steps(fix: Fix, command: Sequence[str], changes: Changes) -> list[str]:
    steps = []
    to_add = [line for line in _on_new_packages(fix) if Requirement(line).name in changes]
    if to_add:
        input_file = next(word for word in command if "." in word)
        steps.append(f"Add {listed(to_add)} to {input_file}.")
    advised = {Requirement(line).name: line for line in fix.requirements}
    requirements = [advised.get(name, f"{name}=={version}") for name, (_, version) in changes.items() if version]
    steps.append(_upgrade_command(command, requirements))
    return steps


def _edit_steps(file: str, pins: Sequence[Pin], changes: Changes) -> list[str]:
    pins_by_name = {pin.name: pin for pin in pins}
    edits = []
    for name, (old_version, new_version) in changes.items():
        if not new_version:
            continue
        if name in pins_by_name:
            edits.append(f"replace {name}=={old_version} with {name}=={new_version}")
        else:
            edits.append(f"add {name}=={new_version}")
    if not edits:
        return []
    step = f"In {file}, {listed(edits)}."
    if any(pin.hashes for pin in pins_by_name.values()):
        step += " Give each new pin its own hashes."
    return [step]
