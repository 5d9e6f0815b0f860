"""Turn the dependency tables of Poetry, Pipenv and uv into standard requirements and sources."""

import posixpath
from collections.abc import Iterator, Mapping
from typing import Any

from .pins import git_source

# A table of a TOML file, as tomllib returns it.
Table = Mapping[str, Any]

_GIT_REF_KEYS = ("rev", "ref", "tag", "branch")
_POETRY_REQUIREMENT_KEYS = ("version", "extras", "markers", "python", "platform")
_PIPFILE_MARKER_KEYS = ("sys_platform", "os_name", "python_version")


def _as_tables(dependency: object) -> list[Table]:
    """Return a dependency's alternatives as tables. It may be written as a version, a table, or a list of either."""
    if isinstance(dependency, list):
        return [_as_table(alternative) for alternative in dependency]
    return [_as_table(dependency)]


def _as_table(dependency: object) -> Table:
    if isinstance(dependency, dict):
        return dependency
    return {"version": dependency}


def source_of(dependency: object, folder: str) -> str | None:
    """Return the path, URL or git+URL@REF that a dependency comes from, or None if it comes from an index."""
    table = _as_tables(dependency)[0]
    if "git" in table:
        ref = next((table[key] for key in _GIT_REF_KEYS if key in table), "HEAD")
        return git_source(table["git"], ref, table.get("subdirectory"))
    if "path" in table:
        return posixpath.normpath(posixpath.join(folder, table["path"]))
    return table.get("url") or table.get("file")


def poetry_requirements(dependencies: Table, *, optional: bool = False) -> Iterator[str]:
    """Yield the requirements of a Poetry table: either the mandatory ones, or the optional ones."""
    from poetry.core.factory import Factory

    for name, dependency in dependencies.items():
        for table in _as_tables(dependency):
            if name == "python" or bool(table.get("optional")) != optional:
                continue
            constraint = {key: table[key] for key in _POETRY_REQUIREMENT_KEYS if key in table}
            requirement = Factory.create_dependency(name, {"version": "*"} | constraint).to_pep_508()
            # A choice such as "^1 || ^3" cannot be written as a requirement, so any version is allowed.
            if "||" in requirement:
                requirement = Factory.create_dependency(name, constraint | {"version": "*"}).to_pep_508()
            yield requirement


def poetry_groups(poetry: Table) -> dict[str, Table]:
    """Return the dependencies of each group in [tool.poetry]. The old `dev-dependencies` belong to the group "dev"."""
    groups = {name: group.get("dependencies", {}) for name, group in poetry.get("group", {}).items()}
    groups["dev"] = poetry.get("dev-dependencies", {}) | groups.get("dev", {})
    return groups


def pipfile_requirements(dependencies: Table) -> Iterator[str]:
    """Yield the requirements of a Pipfile's table, without the project itself."""
    for name, dependency in dependencies.items():
        (table,) = _as_tables(dependency)
        if table.get("path") == ".":
            continue
        requirement = name
        if table.get("extras"):
            requirement += f"[{','.join(table['extras'])}]"
        version = table.get("version", "*")
        if version != "*":
            requirement += version
        markers = [f"{key} {table[key]}" for key in _PIPFILE_MARKER_KEYS if key in table]
        if "markers" in table:
            markers.append(f"({table['markers']})")
        if markers:
            requirement += "; " + " and ".join(markers)
        yield requirement
