"""What a project declares in pyproject.toml or its Pipfile, in one form for uv, Poetry, pdm, Pipenv and Rye."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Literal

from packaging.dependency_groups import resolve_dependency_groups
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from harness.base.errors import InputError
from harness.base.model.python import released_pythons
from harness.recipes.requirements import extras_of, requirements_of

from .dependency_tables import Table, pipfile_requirements, poetry_groups, poetry_requirements, source_of
from .parsing import parse_requirement, parse_toml

GroupKind = Literal["group", "extra"]
# Every other table of a Pipfile is a group.
_PIPFILE_TABLES = {"source", "packages", "requires", "scripts", "pipenv"}
# pdm allows lines such as "-e ./lib" in a group. They are skipped, since its lock names those packages too.
_EDITABLE = "-e"
# One part of an age in lower case: "7 days", or the "1w" of "p1w".
_AGE = re.compile(r"(\d+) ?([hdw])")
_HOURS_PER_UNIT = {"h": 1, "d": 24, "w": 168}


@dataclass(frozen=True)
class Group:
    """A dependency group or an extra. Its name is normalised."""

    kind: GroupKind
    name: str
    requirements: tuple[Requirement, ...]


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The declarations of one project, or of one member of a workspace."""

    folder: str = ""
    """Empty for the root. For a member, its path within the project, with a slash at the end."""
    name: str = ""
    version: str | None = None
    has_backend: bool = False
    """Whether a build backend can install it."""
    requirements: tuple[Requirement, ...] = ()
    groups: tuple[Group, ...] = ()
    default_groups: tuple[str, ...] = ("dev",)
    conflicts: tuple[frozenset[str], ...] = ()
    """Sets of groups, of which at most one can be installed."""
    constraints: tuple[Requirement, ...] = ()
    overrides: tuple[Requirement, ...] = ()
    sources: Mapping[str, str] = field(default_factory=dict)
    """For each package that no index has, its path or git+URL@REF."""
    indexes: Mapping[str, str] = field(default_factory=dict)
    """The URL of each package index that it declares, by the index's name."""
    pythons: tuple[str, ...] = ()
    """The versions of Python that it allows and that the harness can run."""
    cutoff: datetime | None = None
    """No release that was published later may be installed."""
    entry_points: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    scripts: Mapping[str, str] = field(default_factory=dict)
    """The commands that `pdm run`, `pipenv run` and `rye run` know by name."""

    def with_metadata(self, name: str, metadata: bytes) -> "Manifest":
        """Take the name, requirements and extras from the built wheel's metadata. Only setup.py may know them."""
        requirements = [parse_requirement(name, line) for line in requirements_of(metadata)]
        mandatory = [requirement for requirement in requirements if "extra" not in str(requirement.marker)]
        groups = [group for group in self.groups if group.kind == "group"]
        for declared_name in extras_of(metadata):
            extra = canonicalize_name(declared_name)
            of_the_extra = [requirement for requirement in requirements if _is_for_extra(requirement, extra)]
            groups.append(Group("extra", extra, tuple(of_the_extra)))
        return replace(self, name=name, requirements=tuple(mandatory), groups=tuple(groups))


def _is_for_extra(requirement: Requirement, extra: str) -> bool:
    return f'extra == "{extra}"' in str(requirement.marker).replace("_", "-")


def _parse_cutoff(text: str) -> datetime:
    """Parse uv's `exclude-newer`: a time, a day, or an age such as "7 days" or "P1W"."""
    age_parts = _AGE.findall(text.lower())
    if age_parts:
        hours = sum(int(number) * _HOURS_PER_UNIT[unit] for number, unit in age_parts)
        return datetime.now(UTC) - timedelta(hours=hours)
    moment = datetime.fromisoformat(text)
    if moment.tzinfo:
        return moment
    # The whole of that day is allowed.
    return moment.replace(tzinfo=UTC) + timedelta(days=1)


@dataclass(frozen=True, kw_only=True)
class _ManifestParser:
    """Collects each field of a `Manifest` from the tables in which the different tools declare it."""

    label: str
    folder: str
    pyproject: Table
    pipfile: Table
    has_setup_file: bool

    @property
    def _project(self) -> Table:
        table: Table = self.pyproject.get("project", {})
        return table

    def _tool(self, name: str) -> Table:
        table: Table = self.pyproject.get("tool", {}).get(name, {})
        return table

    def _parse_all(self, lines: Iterable[str]) -> tuple[Requirement, ...]:
        return tuple(parse_requirement(self.label, line) for line in lines)

    def parse(self) -> Manifest:
        uv = self._tool("uv")
        about = {**self._tool("poetry"), **self._project}
        groups = self._groups()
        entry_points = about.get("entry-points", about.get("plugins", {}))
        return Manifest(
            folder=self.folder,
            name=canonicalize_name(about.get("name", "")),
            version=about.get("version"),
            has_backend=self._has_backend(),
            requirements=self._requirements(),
            groups=groups,
            default_groups=self._default_groups(groups),
            conflicts=self._conflicts(),
            constraints=self._parse_all(uv.get("constraint-dependencies", ())),
            overrides=self._overrides(),
            sources=self._sources(),
            indexes=self._indexes(),
            pythons=self._pythons(),
            cutoff=self._cutoff(),
            entry_points={"console_scripts": about.get("scripts", {}), **entry_points},
            scripts=self._scripts(),
        )

    def _has_backend(self) -> bool:
        # Each tool has a setting that says that the project is not a package.
        is_package_settings = (
            self._tool("poetry").get("package-mode"),
            self._tool("uv").get("package"),
            self._tool("pdm").get("distribution"),
        )
        if False in is_package_settings:
            return False
        return "build-system" in self.pyproject or self.has_setup_file

    def _requirements(self) -> tuple[Requirement, ...]:
        lines = self._project.get("dependencies")
        if not lines:
            lines = poetry_requirements(self._tool("poetry").get("dependencies", {}))
        return self._parse_all([*lines, *pipfile_requirements(self.pipfile.get("packages", {}))])

    def _groups(self) -> tuple[Group, ...]:
        """Return the groups and then the extras. Declarations with the same name are merged."""
        return (*self._merge("group", self._declared_groups()), *self._merge("extra", self._declared_extras()))

    def _merge(self, kind: GroupKind, declarations: Iterable[tuple[str, Iterable[str]]]) -> list[Group]:
        by_name: dict[str, list[Requirement]] = {}
        for name, lines in declarations:
            by_name.setdefault(canonicalize_name(name), []).extend(self._parse_all(lines))
        return [Group(kind, name, tuple(requirements)) for name, requirements in by_name.items() if requirements]

    def _declared_groups(self) -> Iterator[tuple[str, Iterable[str]]]:
        standard = {}
        for name, entries in (self.pyproject.get("dependency-groups") or {}).items():
            # An entry may also be a table, such as {include-group = "test"}.
            standard[name] = [entry for entry in entries if not str(entry).startswith(_EDITABLE)]
        for name in standard:
            yield name, resolve_dependency_groups(standard, name)
        for name, dependencies in poetry_groups(self._tool("poetry")).items():
            yield name, poetry_requirements(dependencies)
        for name, lines in self._tool("pdm").get("dev-dependencies", {}).items():
            yield name, [line for line in lines if not line.startswith(_EDITABLE)]
        yield "dev", self._tool("uv").get("dev-dependencies", ())
        yield "dev", self._tool("rye").get("dev-dependencies", ())
        for category in sorted(self.pipfile.keys() - _PIPFILE_TABLES):
            name = "dev" if category == "dev-packages" else category
            yield name, pipfile_requirements(self.pipfile[category])

    def _declared_extras(self) -> Iterator[tuple[str, Iterable[str]]]:
        yield from self._project.get("optional-dependencies", {}).items()
        poetry = self._tool("poetry")
        # A Poetry extra lists names. Their versions are among the dependencies, marked as optional.
        for extra, names in poetry.get("extras", {}).items():
            members = {canonicalize_name(name) for name in names}
            dependencies = poetry.get("dependencies", {})
            of_the_extra = {name: table for name, table in dependencies.items() if canonicalize_name(name) in members}
            yield extra, poetry_requirements(of_the_extra, optional=True)

    def _default_groups(self, groups: Iterable[Group]) -> tuple[str, ...]:
        names = self._tool("uv").get("default-groups", ["dev"])
        if names == "all":
            return tuple(group.name for group in groups if group.kind == "group")
        return tuple(canonicalize_name(name) for name in names)

    def _conflicts(self) -> tuple[frozenset[str], ...]:
        conflicts: list[frozenset[str]] = []
        for members in self._tool("uv").get("conflicts", ()):
            names = [member.get("group") or member.get("extra", "") for member in members]
            conflicts.append(frozenset(canonicalize_name(name) for name in names))
        return tuple(conflicts)

    def _overrides(self) -> tuple[Requirement, ...]:
        uv = self._tool("uv")
        # An override with a marker that is never true removes a package.
        removals = [f"{name}; sys_platform == 'never'" for name in uv.get("exclude-dependencies", ())]
        return self._parse_all([*uv.get("override-dependencies", ()), *removals])

    def _sources(self) -> dict[str, str]:
        poetry = self._tool("poetry")
        tables = [
            self._tool("uv").get("sources", {}),
            poetry.get("dependencies", {}),
            *poetry_groups(poetry).values(),
            self.pipfile.get("packages", {}),
            self.pipfile.get("dev-packages", {}),
        ]
        sources: dict[str, str] = {}
        for table in tables:
            for name, dependency in table.items():
                source = source_of(dependency, self.folder)
                if source:
                    sources[canonicalize_name(name)] = source
        return sources

    def _indexes(self) -> dict[str, str]:
        uv = self._tool("uv")
        tables = [
            *uv.get("index", ()),
            *self._tool("poetry").get("source", ()),
            *self._tool("pdm").get("source", ()),
            *self.pipfile.get("source", ()),
        ]
        unnamed = [uv.get("index-url"), *uv.get("extra-index-url", ())]
        tables += [{"url": url} for url in unnamed if url]
        return {table.get("name") or table["url"]: table["url"] for table in tables if "url" in table}

    def _pythons(self) -> tuple[str, ...]:
        allowed = list(released_pythons())
        poetry_range = self._tool("poetry").get("dependencies", {}).get("python")
        if poetry_range:
            from poetry.core.constraints.version import parse_constraint

            constraint = parse_constraint(poetry_range)
            allowed = [python for python in allowed if constraint.allows_any(parse_constraint(f"{python}.*"))]
        # This may be "3.11", or just "3".
        pipenv_version = self.pipfile.get("requires", {}).get("python_version")
        if pipenv_version:
            allowed = [python for python in allowed if f"{python}.".startswith(f"{pipenv_version}.")]
        specifier = SpecifierSet(self._project.get("requires-python", ""))
        # With a range such as ">=3.11.4", 3.11 is allowed through its later patch releases.
        return tuple(python for python in allowed if f"{python}.99" in specifier or python in specifier)

    def _cutoff(self) -> datetime | None:
        exclude_newer = self._tool("uv").get("exclude-newer")
        if not exclude_newer:
            return None
        return _parse_cutoff(str(exclude_newer))

    def _scripts(self) -> dict[str, str]:
        declared = self._tool("pdm").get("scripts", {}) | self._tool("rye").get("scripts", {})
        declared = declared | self.pipfile.get("scripts", {})
        scripts = {}
        for name, script in declared.items():
            command = script.get("cmd") if isinstance(script, dict) else script
            if isinstance(command, str):
                scripts[name] = command
        return scripts


def _has_setup_file(files: Mapping[str, bytes], folder: str) -> bool:
    if folder + "setup.py" in files:
        return True
    return bool(re.search(rb"(?m)^\[options\]", files.get(folder + "setup.cfg", b"")))


def read_manifest(files: Mapping[str, bytes], folder: str = "") -> Manifest:
    """Read what a folder of the project declares. Raises InputError if that is not valid."""
    pyproject_path = folder + "pyproject.toml"
    pipfile_path = folder + "Pipfile"
    pyproject = parse_toml(pyproject_path, files.get(pyproject_path, b""))
    pipfile = parse_toml(pipfile_path, files.get(pipfile_path, b""))
    label = pipfile_path if pipfile else pyproject_path
    parser = _ManifestParser(
        label=label, folder=folder, pyproject=pyproject, pipfile=pipfile, has_setup_file=_has_setup_file(files, folder)
    )
    try:
        return parser.parse()
    except ExceptionGroup as errors:
        raise InputError(f"{label}: {errors.exceptions[0]}") from None
    except (InvalidSpecifier, ValueError, TypeError, AttributeError, LookupError) as error:
        raise InputError(f"{label} has a value of the wrong form: {error}") from None
