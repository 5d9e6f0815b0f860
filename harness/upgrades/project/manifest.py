"""What a project declares in pyproject.toml or its Pipfile, for uv, Poetry, pdm and Pipenv alike."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from packaging.dependency_groups import resolve_dependency_groups
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from harness.base.errors import InputError
from harness.base.model.python import released
from harness.recipes.requirements import extras_of, required_by

from .files import requirement_of, toml_of
from .pins import git_source

GroupKind = Literal["group", "extra"]
# Every other table of a Pipfile is a group.
_NO_CATEGORIES = {"source", "packages", "requires", "scripts", "pipenv"}
_HOURS = {"h": 1, "d": 24, "w": 168}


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
    """Empty, or a path within the project that ends with a slash."""
    name: str = ""
    version: str | None = None
    has_backend: bool = False
    """Whether a build backend can install it."""
    requirements: tuple[Requirement, ...] = ()
    groups: tuple[Group, ...] = ()
    default_groups: tuple[str, ...] = ("dev",)
    conflicts: tuple[frozenset[str], ...] = ()
    """Sets of groups of which at most one can be installed."""
    constraints: tuple[Requirement, ...] = ()
    overrides: tuple[Requirement, ...] = ()
    sources: Mapping[str, str] = field(default_factory=dict)
    """For each package that no index has, its path or git+URL@REF."""
    indexes: Mapping[str, str] = field(default_factory=dict)
    """The addresses of the package indexes that it names, by their names."""
    pythons: tuple[str, ...] = ()
    """The versions of Python that it allows, of those that can be run."""
    cutoff: datetime | None = None
    """No later release may be installed."""
    entry_points: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    scripts: Mapping[str, str] = field(default_factory=dict)
    """The commands that `pdm run` and `pipenv run` know by name."""

    def with_metadata(self, name: str, metadata: bytes) -> "Manifest":
        """Return the manifest with what its build backend says, which includes what only setup.py knows."""
        lines = [requirement_of(name, line) for line in required_by(metadata)]
        always = [line for line in lines if "extra" not in str(line.marker)]
        groups = [group for group in self.groups if group.kind == "group"]
        for extra in map(canonicalize_name, extras_of(metadata)):
            own = (line for line in lines if f'extra == "{extra}"' in str(line.marker).replace("_", "-"))
            groups.append(Group("extra", extra, tuple(own)))
        return replace(self, name=name, requirements=tuple(always), groups=tuple(groups))


def _source(folder: str, table: Mapping[str, Any]) -> str | None:
    """Spell where a table of uv, Poetry or Pipenv takes a package from, unless that is an index."""
    if "git" in table:
        ref = next((table[key] for key in ("rev", "ref", "tag", "branch") if key in table), "HEAD")
        return git_source(table["git"], ref, table.get("subdirectory"))
    if "path" in table:
        return posixpath.normpath(posixpath.join(folder, table["path"]))
    return table.get("url") or table.get("file")


def _alternatives(wanted: object) -> list[dict[str, Any]]:
    """Return a dependency of Poetry, Pipenv or uv's sources as a list of tables."""
    items = wanted if isinstance(wanted, list) else [wanted]
    return [item if isinstance(item, dict) else {"version": item} for item in items]


def _poetry_lines(dependencies: Mapping[str, Any], *, optional: bool = False) -> Iterator[str]:
    from poetry.core.factory import Factory

    for name, wanted in dependencies.items():
        for table in _alternatives(wanted):
            if name == "python" or bool(table.get("optional")) != optional:
                continue
            kept = {key: table[key] for key in ("version", "extras", "markers", "python", "platform") if key in table}
            dependency = Factory.create_dependency(name, {"version": "*"} | kept)
            # A choice such as "^1 || ^3" has no spelling as a requirement.
            if "||" in dependency.to_pep_508():
                dependency = Factory.create_dependency(name, kept | {"version": "*"})
            yield dependency.to_pep_508()


def _pipfile_lines(dependencies: Mapping[str, Any]) -> Iterator[str]:
    for name, wanted in dependencies.items():
        (table,) = _alternatives(wanted)
        if table.get("path") == ".":
            continue
        extras = f"[{','.join(table['extras'])}]" if table.get("extras") else ""
        version = "" if table.get("version", "*") == "*" else table["version"]
        markers = [f"{key} {table[key]}" for key in ("sys_platform", "os_name", "python_version") if key in table]
        markers += [f"({table['markers']})"] if "markers" in table else []
        yield name + extras + version + (f"; {' and '.join(markers)}" if markers else "")


def _poetry_groups(poetry: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    named = {name: group.get("dependencies", {}) for name, group in poetry.get("group", {}).items()}
    return named | {"dev": poetry.get("dev-dependencies", {}) | named.get("dev", {})}


def _group_lines(table: Mapping[str, Any], pipfile: Mapping[str, Any]) -> Iterator[tuple[GroupKind, str, list[str]]]:
    tool = table.get("tool", {})
    poetry = tool.get("poetry", {})
    standard = table.get("dependency-groups", {})
    for name in standard:
        # pdm allows editable paths here. Its lock names them too.
        plain = {key: [line for line in lines if not str(line).startswith("-e")] for key, lines in standard.items()}
        yield "group", name, list(resolve_dependency_groups(plain, name))
    for name, dependencies in _poetry_groups(poetry).items():
        yield "group", name, list(_poetry_lines(dependencies))
    for name, lines in tool.get("pdm", {}).get("dev-dependencies", {}).items():
        yield "group", name, [line for line in lines if not line.startswith("-e")]
    yield (
        "group",
        "dev",
        [*tool.get("uv", {}).get("dev-dependencies", ()), *tool.get("rye", {}).get("dev-dependencies", ())],
    )
    for category in sorted(pipfile.keys() - _NO_CATEGORIES):
        yield "group", "dev" if category == "dev-packages" else category, list(_pipfile_lines(pipfile[category]))
    for name, lines in table.get("project", {}).get("optional-dependencies", {}).items():
        yield "extra", name, lines
    for name, members in poetry.get("extras", {}).items():
        wanted = set(map(canonicalize_name, members))
        own = {key: spec for key, spec in poetry.get("dependencies", {}).items() if canonicalize_name(key) in wanted}
        yield "extra", name, list(_poetry_lines(own, optional=True))


def _groups(label: str, table: Mapping[str, Any], pipfile: Mapping[str, Any]) -> tuple[Group, ...]:
    merged: dict[tuple[GroupKind, str], list[Requirement]] = {}
    for kind, name, lines in _group_lines(table, pipfile):
        merged.setdefault((kind, canonicalize_name(name)), []).extend(requirement_of(label, line) for line in lines)
    return tuple(Group(kind, name, tuple(lines)) for (kind, name), lines in merged.items() if lines)


def _sources(folder: str, table: Mapping[str, Any], pipfile: Mapping[str, Any]) -> dict[str, str]:
    tool = table.get("tool", {})
    poetry = tool.get("poetry", {})
    tables = [tool.get("uv", {}).get("sources", {}), poetry.get("dependencies", {}), *_poetry_groups(poetry).values()]
    tables += [pipfile.get("packages", {}), pipfile.get("dev-packages", {})]
    pairs = ((name, _source(folder, _alternatives(wanted)[0])) for own in tables for name, wanted in own.items())
    return {canonicalize_name(name): source for name, source in pairs if source}


def _indexes(tool: Mapping[str, Any], pipfile: Mapping[str, Any]) -> dict[str, str]:
    uv = tool.get("uv", {})
    tables = [*uv.get("index", ()), *tool.get("poetry", {}).get("source", ()), *tool.get("pdm", {}).get("source", ())]
    tables += pipfile.get("source", ())
    tables += [{"url": url} for url in (uv.get("index-url"), *uv.get("extra-index-url", ())) if url]
    return {index.get("name") or index["url"]: index["url"] for index in tables if "url" in index}


def _pythons(table: Mapping[str, Any], pipfile: Mapping[str, Any]) -> tuple[str, ...]:
    allowed = list(released())
    if poetrys := table.get("tool", {}).get("poetry", {}).get("dependencies", {}).get("python"):
        from poetry.core.constraints.version import parse_constraint

        wanted = parse_constraint(poetrys)
        allowed = [python for python in allowed if wanted.allows_any(parse_constraint(f"{python}.*"))]
    if pipenvs := pipfile.get("requires", {}).get("python_version"):
        allowed = [python for python in allowed if f"{python}.".startswith(f"{pipenvs}.")]
    specifier = SpecifierSet(table.get("project", {}).get("requires-python", ""))
    return tuple(python for python in allowed if f"{python}.99" in specifier or python in specifier)


def _cutoff(text: str) -> datetime:
    """Read uv's `exclude-newer`: a moment, a day, or an age such as "7 days" or "P1W"."""
    if ages := re.findall(r"(\d+) ?([hdw])", text.lower()):
        return datetime.now(UTC) - timedelta(hours=sum(int(number) * _HOURS[unit] for number, unit in ages))
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC) + timedelta(days=1)


def _scripts(tool: Mapping[str, Any], pipfile: Mapping[str, Any]) -> dict[str, str]:
    named = tool.get("pdm", {}).get("scripts", {}) | tool.get("rye", {}).get("scripts", {}) | pipfile.get("scripts", {})
    commands = {name: script.get("cmd") if isinstance(script, dict) else script for name, script in named.items()}
    return {name: command for name, command in commands.items() if isinstance(command, str)}


def _manifest(
    label: str, folder: str, table: Mapping[str, Any], pipfile: Mapping[str, Any], *, has_setup: bool
) -> Manifest:
    tool = table.get("tool", {})
    uv = tool.get("uv", {})
    poetry = tool.get("poetry", {})
    about = poetry | table.get("project", {})
    lines = table.get("project", {}).get("dependencies") or _poetry_lines(poetry.get("dependencies", {}))
    groups = _groups(label, table, pipfile)
    default_groups = uv.get("default-groups", ["dev"])
    if default_groups == "all":
        default_groups = [group.name for group in groups if group.kind == "group"]
    switches = (poetry.get("package-mode"), uv.get("package"), tool.get("pdm", {}).get("distribution"))
    # An override with a marker that never holds removes a package.
    removals = [f"{name}; sys_platform == 'never'" for name in uv.get("exclude-dependencies", ())]
    return Manifest(
        folder=folder,
        name=canonicalize_name(about.get("name", "")),
        version=about.get("version"),
        has_backend=("build-system" in table or has_setup) and False not in switches,
        requirements=tuple(
            requirement_of(label, line) for line in (*lines, *_pipfile_lines(pipfile.get("packages", {})))
        ),
        groups=groups,
        default_groups=tuple(map(canonicalize_name, default_groups)),
        conflicts=tuple(
            frozenset(canonicalize_name(item.get("group") or item.get("extra", "")) for item in items)
            for items in uv.get("conflicts", ())
        ),
        constraints=tuple(requirement_of(label, line) for line in uv.get("constraint-dependencies", ())),
        overrides=tuple(requirement_of(label, line) for line in (*uv.get("override-dependencies", ()), *removals)),
        sources=_sources(folder, table, pipfile),
        indexes=_indexes(tool, pipfile),
        pythons=_pythons(table, pipfile),
        cutoff=_cutoff(str(uv["exclude-newer"])) if uv.get("exclude-newer") else None,
        entry_points={
            "console_scripts": about.get("scripts", {}),
            **about.get("entry-points", about.get("plugins", {})),
        },
        scripts=_scripts(tool, pipfile),
    )


def read_manifest(files: Mapping[str, bytes], folder: str = "") -> Manifest:
    """Read what a folder of the project declares. Raises InputError if that is not valid."""
    table, pipfile = (toml_of(folder + name, files.get(folder + name, b"")) for name in ("pyproject.toml", "Pipfile"))
    label = folder + ("Pipfile" if pipfile else "pyproject.toml")
    has_setup = folder + "setup.py" in files or bool(
        re.search(rb"(?m)^\[options\]", files.get(folder + "setup.cfg", b""))
    )
    try:
        return _manifest(label, folder, table, pipfile, has_setup=has_setup)
    except ExceptionGroup as errors:
        raise InputError(f"{label}: {errors.exceptions[0]}") from None
    except (InvalidSpecifier, ValueError, TypeError, AttributeError, LookupError) as error:
        raise InputError(f"{label} has a value of the wrong form: {error}") from None
