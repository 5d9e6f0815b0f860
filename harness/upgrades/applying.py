"""Say how to apply a fix with the project's own tool. Pure: the harness writes nothing into the project."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from harness.base.model.blame import Changes
from harness.base.model.upgrade import Fix
from harness.base.text import listed

from .project.manifest import Group, Manifest
from .project.pins import LockContents
from .search.advice import tightest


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
        if group and group.name != "dev":
            return "pipenv", "install", "--categories", group.name
        return ("pipenv", "install", "--dev") if group else ("pipenv", "install")
    if not group:
        return tool, "add"
    if tool == "pdm":
        return "pdm", "add", *(["--dev"] if group.kind == "group" else []), "--group", group.name
    if tool == "rye":
        return ("rye", "add", "--dev") if group.kind == "group" else ("rye", "add", "--optional", group.name)
    return "poetry", "add", "--group" if group.kind == "group" else "--optional", group.name


def _merged(advised: Requirement, declared: Requirement, version: str) -> Requirement:
    """Return a declared requirement with the advice in it. Of its own bounds, those stay that allow the version."""
    merged = Requirement(str(declared))
    own = [bound for bound in declared.specifier if bound.contains(version, prereleases=True)]
    merged.specifier = SpecifierSet(tightest([*map(str, own), str(advised.specifier)]))
    return merged


def _adding(tool: str, manifest: Manifest, fix: Fix) -> Iterator[str]:
    """Yield the commands of a tool that replaces a declared requirement with the one that it is given."""
    by_command = defaultdict(list)
    for advised in map(Requirement, fix.requirements):
        group, declared = _declaration(manifest, advised.name)
        line = _merged(advised, declared, fix.pins[advised.name]) if declared else advised
        by_command[_adding_words(tool, group)].append(str(line))
    for words, lines in by_command.items():
        yield shlex.join([*words, *lines])


def _to_declare(fix: Fix) -> list[str]:
    """Return the requirements on packages that the bad side lacks. Upgrading a lock never adds those."""
    return [line for line in fix.requirements if fix.changes.get(Requirement(line).name, ("",))[0] is None]


def _upgrading(words: Sequence[str], requirements: Sequence[str]) -> str:
    return shlex.join([*words, *(word for line in requirements for word in ("--upgrade-package", line))])


def _compiling(fix: Fix, compiler: Sequence[str], changes: Changes) -> Iterator[str]:
    requirements = {Requirement(line).name: line for line in fix.requirements}
    if new := [line for line in _to_declare(fix) if Requirement(line).name in changes]:
        source = next(word for word in compiler if "." in word)
        yield f"Add {listed(new)} to {source}."
    yield _upgrading(
        compiler, [requirements.get(name, f"{name}=={version}") for name, (_, version) in changes.items() if version]
    )


def _in_requirements_files(fix: Fix, contents: LockContents) -> Iterator[str]:
    """Yield the command that compiles each file again, or else say which of its pins to replace."""
    pins = [*contents.all_pins, *contents.repeated]
    first_file = pins[0].file if pins else "your requirements"
    by_file: defaultdict[str, Changes] = defaultdict(dict)
    for name, change in fix.changes.items():
        files = [pin.file for pin in pins if pin.name == name] or [first_file]
        for file in files if name not in fix.restored else ():
            by_file[file][name] = change
    for file, changes in by_file.items():
        if file in contents.compilers:
            yield from _compiling(fix, contents.compilers[file], changes)
            continue
        own = {pin.name: pin for pin in pins if pin.file == file}
        steps = []
        for name, (old, new) in changes.items():
            if new:
                steps.append(f"replace {name}=={old} with {name}=={new}" if name in own else f"add {name}=={new}")
        hashes = " Give each new pin its own hashes." if any(pin.hashes for pin in own.values()) else ""
        if steps:
            yield f"In {file}, {listed(steps)}.{hashes}"


def _with_uv(fix: Fix) -> Iterator[str]:
    new = _to_declare(fix)
    if bounds := [line for line in fix.requirements if line not in new]:
        yield _upgrading(["uv", "lock"], bounds)
    if new:
        yield shlex.join(["uv", "add", *new])


def how_to_apply(fix: Fix, contents: LockContents, manifest: Manifest, *, is_a_day: bool = False) -> str:
    """Return a line for each step. `contents` are those of the bad side."""
    steps = []
    for conflict in fix.conflicts:
        name = canonicalize_name(Requirement(conflict).name)
        steps.append(f"Your own requirement {conflict} forbids this. Change it to allow {name} {fix.pins.get(name)}.")
    for restored in fix.restored:
        version = fix.pins.get(restored)
        steps.append(f"Take {restored} back to {version}, as on the good side." if version else f"Remove {restored}.")
    if not fix.requirements:
        return "\n".join(steps)
    if is_a_day:
        steps.append(f"Add {listed(fix.requirements)} to your requirements.")
    elif contents.tool == "uv":
        steps += _with_uv(fix)
    elif contents.tool:
        steps += _adding(contents.tool, manifest, fix)
    else:
        steps += _in_requirements_files(fix, contents)
    return "\n".join(steps)
