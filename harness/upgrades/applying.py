"""Say how to apply a fix with the project's own tool. Pure: the harness writes nothing into the project."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.base.model.culprit import Changes
from harness.base.model.upgrade import Fix
from harness.base.text import listed

from .project.manifest import Group, Manifest
from .project.pins import LockContents


def _declaration(manifest: Manifest, name: str) -> tuple[Group | None, Requirement | None]:
    """Find where the project declares a package: among its requirements, or in a group."""
    places: list[tuple[Group | None, Sequence[Requirement]]] = [(None, manifest.requirements)]
    places += [
        (group, group.requirements) for group in sorted(manifest.groups, key=lambda group: group.kind != "group")
    ]
    found = ((group, line) for group, lines in places for line in lines if canonicalize_name(line.name) == name)
    return next(found, (None, None))


def _adding_words(tool: str, group: Group | None) -> tuple[str, ...]:
    if tool == "pipenv":
        return ("pipenv", "install", "--dev") if group else ("pipenv", "install")
    if not group:
        return tool, "add"
    if tool == "pdm":
        return "pdm", "add", *(["--dev"] if group.kind == "group" else []), "--group", group.name
    if tool == "rye":
        return ("rye", "add", "--dev") if group.kind == "group" else ("rye", "add", "--optional", group.name)
    return "poetry", "add", "--group" if group.kind == "group" else "--optional", group.name


def _adding(tool: str, manifest: Manifest, requirements: Sequence[str]) -> Iterator[str]:
    """Yield the commands of a tool that replaces a declared requirement. Its extras and its bounds are kept."""
    by_command = defaultdict(list)
    for advised in map(Requirement, requirements):
        group, declared = _declaration(manifest, advised.name)
        if declared:
            advised.extras = declared.extras
            own_sides = {bound.operator[0] for bound in advised.specifier}
            for bound in declared.specifier:
                if "=" not in own_sides and bound.operator[0] not in own_sides:
                    advised.specifier &= str(bound)
        by_command[_adding_words(tool, group)].append(str(advised))
    for words, lines in by_command.items():
        yield shlex.join([*words, *lines])


def _upgrading(words: Sequence[str], requirements: Sequence[str]) -> str:
    return shlex.join([*words, *(word for line in requirements for word in ("--upgrade-package", line))])


def _in_requirements_files(fix: Fix, contents: LockContents) -> Iterator[str]:
    """Yield the command that compiles each file again, or else say which of its pins to replace."""
    files = {pin.name: pin.file for pin in contents.all_pins}
    first_file = next(iter(files.values()), "your requirements")
    by_file: defaultdict[str, Changes] = defaultdict(dict)
    for name, change in fix.changes.items():
        if name not in fix.restored:
            by_file[files.get(name, first_file)][name] = change
    for file, changes in by_file.items():
        if file in contents.compilers:
            named = {Requirement(line).name for line in fix.requirements}
            others = [f"{name}=={new}" for name, (_, new) in changes.items() if new and name not in named]
            own = [line for line in fix.requirements if Requirement(line).name in changes]
            yield _upgrading(contents.compilers[file], [*own, *others])
            continue
        steps = []
        for name, (old, new) in changes.items():
            if new:
                steps.append(f"replace {name}=={old} with {name}=={new}" if name in files else f"add {name}=={new}")
        yield f"In {file}, {listed(steps)}."


def how_to_apply(fix: Fix, contents: LockContents, manifest: Manifest, *, is_a_day: bool = False) -> str:
    """Return a line for each step. `contents` are those of the bad side."""
    steps = [f"First loosen your requirement {conflict}." for conflict in fix.conflicts]
    for name in fix.restored:
        version = fix.pins.get(name)
        steps.append(f"Take {name} back to {version}, as on the good side." if version else f"Remove {name}.")
    if not fix.requirements:
        return "\n".join(steps)
    if is_a_day:
        steps.append(f"Add {listed(fix.requirements)} to your requirements.")
    elif contents.tool == "uv":
        steps.append(_upgrading(["uv", "lock"], fix.requirements))
    elif contents.tool:
        steps += _adding(contents.tool, manifest, fix.requirements)
    else:
        steps += _in_requirements_files(fix, contents)
    return "\n".join(steps)
