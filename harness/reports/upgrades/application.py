"""The user's project, as it is now: its files, its Python, and what its tests need. It is read, never executed."""

import posixpath
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from harness.base.errors import InputError
from harness.base.model.python import USUAL, minor_number, released
from harness.recipes.document import Fault, decode
from harness.recipes.spelling import bare
from harness.reports.reading.modules import distributions
from harness.sources import checkout
from harness.sources.wiring import Sources

MOST_BYTES, MOST_FILES = 500 << 20, 100_000
_NOT_TESTED = re.compile(r"(^|/)(docs?|examples?|benchmarks?|scripts)/")
_FOR_TESTS = ("test", "tests", "testing", "dev")
_PACKAGE_OF_PROGRAM = {"pytest": "pytest", "py.test": "pytest", "torchrun": "torch", "accelerate": "accelerate"}


def text_of(label: str, content: bytes) -> str:
    try:
        return decode(content)
    except Fault as fault:
        raise InputError(f"{label}:{fault.line}: {fault}") from None


def toml_of(label: str, content: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(text_of(label, content))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{label} cannot be read: {error}") from None


def requirement_of(label: str, line: object) -> Requirement:
    try:
        return Requirement(str(line))
    except InvalidRequirement:
        raise InputError(f'{label}: "{line}" is not a requirement') from None


@dataclass(frozen=True)
class Part:
    """A dependency group or an extra."""

    kind: str
    name: str
    requirements: tuple[Requirement, ...]


def _group(groups: Mapping[str, Any], name: str, seen: Sequence[str] = ()) -> Iterator[object]:
    for item in groups.get(name, ()) if name not in seen else ():
        yield from _group(groups, str(item.get("include-group")), (*seen, name)) if isinstance(item, dict) else [item]


def _poetrys(table: Mapping[str, Any]) -> list[str]:
    """List Poetry's dependencies by name and extras alone, since its lock has their versions."""
    lines = []
    for name, wanted in table.items():
        more = wanted if isinstance(wanted, dict) else {}
        if name != "python" and not more.get("optional"):
            extras = f"[{','.join(more['extras'])}]" if more.get("extras") else ""
            lines.append(name + extras + (f"; {more['markers']}" if "markers" in more else ""))
    return lines


@dataclass(frozen=True)
class Application:
    folder: Path
    files: dict[str, bytes]
    command: tuple[str, ...]

    @classmethod
    def read(cls, sources: Sources, folder: Path, command: Sequence[str]) -> Self:
        files = checkout.from_folder(sources, folder, MOST_BYTES)
        if not 0 < len(files) <= MOST_FILES:
            raise InputError(
                f"{folder.name} has {len(files)} files that git does not ignore; the limit is {MOST_FILES}"
            )
        # The container has the packages already, so a runner that would install them is left out.
        words = (
            command[2:] if command[1:2] in (["run"], ("run",)) and command[0] in ("uv", "poetry", "pdm") else command
        )
        if not words or words[0].startswith("-"):
            raise InputError("give the command that runs the tests after --, as in: repro culprit -- pytest")
        return cls(folder, files, (re.sub(r"^(.*/)?\.?venv/bin/", "", words[0]), *words[1:]))

    def pyproject(self, folder: str = "") -> dict[str, Any]:
        name = posixpath.join(folder, "pyproject.toml")
        return toml_of(name, self.files.get(name, b""))

    @cached_property
    def members(self) -> list[str]:
        """The folders of the project and of its workspace's members. The project's own is the empty one."""
        workspace = self.pyproject().get("tool", {}).get("uv", {}).get("workspace", {})

        def is_named(folder: str, key: str) -> bool:
            return any(Path("/", folder).match(posixpath.normpath(f"/{one}")) for one in workspace.get(key, ()))

        folders = (posixpath.dirname(name) for name in self.files if name.endswith("/pyproject.toml"))
        return ["", *(one for one in folders if is_named(one, "members") and not is_named(one, "exclude"))]

    def python(self) -> str:
        """Return the project's own Python: that of .python-version, of its .venv, or else one that it allows."""
        for name, pattern in ((".python-version", r"(?m)^(?:\w+[-@])?"), (".venv/pyvenv.cfg", r"version(?:_info)? = ")):
            with suppress(OSError):
                if found := re.search(pattern + r"(3\.\d+)", text_of(name, (self.folder / name).read_bytes())):
                    return found[1]
        wanted = self.pyproject().get("project", {}).get("requires-python", "")
        try:
            allowed = [one for one in released() if f"{one}.99" in SpecifierSet(wanted) or one in SpecifierSet(wanted)]
        except InvalidSpecifier:
            allowed = []
        if not allowed:
            raise InputError(f'pyproject.toml requires Python "{wanted}"; name one from 3.7 on with --python')
        return min(allowed, key=lambda one: abs(minor_number(one) - minor_number(USUAL)))

    @property
    def tools(self) -> list[str]:
        """The well-known packages that the command starts."""
        started = [
            self.command[0],
            *(word for flag, word in zip(self.command, self.command[1:], strict=False) if flag == "-m"),
        ]
        return [_PACKAGE_OF_PROGRAM[one] for one in started if one in _PACKAGE_OF_PROGRAM]

    @cached_property
    def _used(self) -> set[str]:
        """The names of the packages that the command and the project's code may use."""
        codes = (code for name, code in self.files.items() if name.endswith(".py") and not _NOT_TESTED.search(name))
        modules = {name.decode() for code in codes for name in re.findall(rb"(?m)^[ \t]*(?:from|import) (\w+)", code)}
        names = (bare(distributions().get(module, module)) for module in modules)
        return {*map(canonicalize_name, (*names, *self.command[:3])), *self.tools}

    def requirements(self, folder: str) -> list[Requirement]:
        """Return what one member always requires."""
        table = self.pyproject(folder)
        lines = table.get("project", {}).get("dependencies") or _poetrys(
            table.get("tool", {}).get("poetry", {}).get("dependencies", {})
        )
        return [requirement_of("pyproject.toml", line) for line in lines]

    def _parts(self, folder: str) -> Iterator[Part]:
        table = self.pyproject(folder)
        groups, tool = table.get("dependency-groups", {}), table.get("tool", {})
        lines = {("group", name): list(_group(groups, name)) for name in groups}
        poetry = tool.get("poetry", {})
        for name, group in {
            "dev": {"dependencies": poetry.get("dev-dependencies", {})},
            **poetry.get("group", {}),
        }.items():
            lines.setdefault(("group", name), []).extend(_poetrys(group.get("dependencies", {})))
        lines["group", "dev"] += tool.get("uv", {}).get("dev-dependencies", [])
        lines |= {
            ("extra", name): own for name, own in table.get("project", {}).get("optional-dependencies", {}).items()
        }
        for (kind, name), own in lines.items():
            yield Part(kind, name, tuple(requirement_of("pyproject.toml", line) for line in own))

    def parts(self, named: Sequence[str]) -> list[Part]:
        """Choose the groups and extras: those that are named, and each that supplies something which the tests use."""
        parts = [part for folder in self.members for part in self._parts(folder) if part.requirements]
        if unknown := set(named) - {part.name for part in parts}:
            raise InputError(f'pyproject.toml has no group or extra "{min(unknown)}"')
        supplied = {canonicalize_name(one.name) for folder in self.members for one in self.requirements(folder)}
        chosen = []
        for part in sorted(parts, key=lambda one: (one.name not in named, one.name not in _FOR_TESTS)):
            new = {canonicalize_name(one.name) for one in part.requirements} - supplied
            has_plugin = "pytest" in self.tools and any(name.startswith("pytest-") for name in new)
            if part.name in (*named, *_FOR_TESTS[:3]) or new & self._used or has_plugin:
                chosen.append(part)
                supplied |= new
        return chosen
