"""Look up a report's undefined names among a package's public names, and return the import statement for each."""

from __future__ import annotations

import csv
import glob
import importlib
import os
import re
import sys
import warnings
from collections.abc import Iterable

# Modules that users do not import from, such as "pkg._core", "pkg.tests.utils" and "pkg.migrations.0001_initial".
NOT_PUBLIC = re.compile(r"(^|\.)(_|tests?\b|test_|conftest|benchmarks|examples|setup\b|migrations\.0|vendor|externals)")
# An unindented "class Name", "def name" or "first, second =".
TOP_LEVEL_DEFINITION = re.compile(r"\n(?:(?:class|def) (\w+)|([\w, ]+)=)")
MAX_IMPORTS_PER_NAME = 12
# A name as short as "np" or "plt" may be an alias for a module.
MAX_ALIAS_LENGTH = 4


def record_files(distribution: str) -> list[str]:
    """Return the RECORD file of each installed copy of a distribution."""
    records = []
    for folder in sys.path:
        for record in glob.glob(folder + "/*.dist-info/RECORD"):
            name = os.path.basename(os.path.dirname(record)).split("-")[0]
            if re.sub(r"[-_.]+", "-", name).lower() == distribution:
                records.append(record)
    return records


def modules_of(distribution: str) -> dict[str, str]:
    """Return the name and the file of each module of an installed distribution."""
    modules = {}
    for record in record_files(distribution):
        site = os.path.dirname(os.path.dirname(record))
        with open(record, encoding="utf-8") as file:
            paths = [row[0] for row in csv.reader(file) if row and row[0].endswith(".py")]
        for path in paths:
            name = re.sub(r"(/__init__)?\.py$", "", path).replace("/", ".")
            if re.fullmatch(r"\w[\w.]*", name):
                modules[name] = os.path.join(site, path)
    return modules


def try_import(name: str) -> object:
    try:
        return importlib.import_module(name)
    except BaseException:
        return None


def defining_modules(modules: dict[str, str], names: set[str]) -> dict[str, list[str]]:
    """Return for each name the modules that seem to define it at their top level. Nothing is imported."""
    defined_in: dict[str, list[str]] = {name: [] for name in names}
    for module, path in modules.items():
        if re.search(r"\b(tests?|benchmarks)\b", module):
            continue
        with open(path, encoding="utf-8", errors="replace") as file:
            source = file.read()
        defined = set()
        for class_or_function, variables in TOP_LEVEL_DEFINITION.findall("\n" + source):
            defined.update(re.findall(r"\w+", class_or_function or variables))
        for name in defined & names:
            defined_in[name].append(module)
    return defined_in


def with_parents(module: str) -> list[str]:
    """Return ["a", "a.b", "a.b.c"] for "a.b.c"."""
    parts = module.split(".")
    return [".".join(parts[:end]) for end in range(1, len(parts) + 1)]


def public_modules(modules: Iterable[str]) -> list[str]:
    """Return the public ones among these modules and their parent packages, the shallowest first."""
    names = {name for module in modules for name in with_parents(module)}
    public = [name for name in names if not NOT_PUBLIC.search(name)]
    return sorted(public, key=lambda name: (name.count("."), name))


def has_attributes(value: object, attributes: list[str]) -> bool:
    return value is not None and all(hasattr(value, attribute) for attribute in attributes)


def member_import(name: str, attributes: list[str], *, candidates: list[str], modules: dict[str, str]) -> str | None:
    """Return `from MODULE import NAME`, for the first candidate module in which the name has these attributes."""
    for candidate in candidates:
        module = try_import(candidate)
        if attributes and f"{candidate}.{name}" in modules:
            try_import(f"{candidate}.{name}")
        value = getattr(module, name, None)
        if isinstance(value, type(sys)):
            is_plausible = bool(attributes) and getattr(value, "__name__", "") in modules
        else:
            # A report seldom means a variable that lies deep in a package.
            is_plausible = callable(value) or candidate.count(".") < 2
        if has_attributes(value, attributes) and is_plausible:
            return f"from {candidate} import {name}"
    return None


def alias_import(alias: str, attributes: list[str], *, candidates: list[str]) -> str | None:
    """Return `import MODULE as ALIAS`. The module must have the attributes, and its name the alias's letters."""
    letters_in_order = re.compile(r"\b" + ".*".join(alias))
    similar = [module for module in candidates if letters_in_order.search(module)]
    for module in similar[:MAX_IMPORTS_PER_NAME]:
        if has_attributes(try_import(module), attributes):
            if module == alias:
                return f"import {module}"
            return f"import {module} as {alias}"
    return None


def submodule_import(dotted_name: str, modules: dict[str, str]) -> str | None:
    """Return `import package.part` for "package.part.name", unless importing the package imports that part too."""
    package, *inner_names = with_parents(dotted_name)
    submodules = [name for name in inner_names[:-1] if name in modules]
    if submodules and try_import(package) and submodules[-1] not in sys.modules:
        return f"import {submodules[-1]}"
    return None


def search_sources(
    missing: dict[str, list[str]], modules: dict[str, str], top_level: list[str]
) -> dict[str, str | None]:
    """Find imports for names that no top-level module has, by reading the source of every module."""
    all_attributes = {attribute for attributes in missing.values() for attribute in attributes}
    defined_in = defining_modules(modules, set(missing) | all_attributes)
    imports = {}
    for name, attributes in missing.items():
        parents = [module.rpartition(".")[0] for module in modules if module.endswith("." + name)]
        candidates = public_modules(filter(None, [*defined_in[name], *parents]))
        statement = member_import(name, attributes, candidates=candidates[:MAX_IMPORTS_PER_NAME], modules=modules)
        may_be_an_alias = len(name) <= MAX_ALIAS_LENGTH or name in top_level
        if not statement and attributes and may_be_an_alias:
            owners = [module for attribute in attributes for module in defined_in[attribute]]
            statement = alias_import(name, attributes, candidates=[*top_level, *public_modules(owners)])
        imports[name] = statement
    return imports


def imports_for(
    distribution: str, missing: dict[str, list[str]], preferred: list[str], defined: set[str]
) -> dict[str, str]:
    """Return the import statement for each missing name that can be found.

    `missing` maps each name to the attributes that the report uses on it. The `preferred` modules are tried first.
    `defined` has the names that the report's own imports provide already.
    """
    warnings.simplefilter("ignore")
    modules = modules_of(distribution)
    top_level = [module for module in public_modules(modules) if "." not in module]
    # This comes first, because it depends on which modules have not been imported yet.
    submodule_imports = {name: submodule_import(name, modules) for name in missing if "." in name}

    imports = {}
    not_found = {}
    for name, attributes in missing.items():
        if name in defined or name in submodule_imports:
            continue
        imports[name] = member_import(name, attributes, candidates=[*preferred, *top_level], modules=modules)
        if not imports[name]:
            not_found[name] = attributes
    if not_found:
        imports.update(search_sources(not_found, modules, top_level))
    imports.update(submodule_imports)
    return {name: statement for name, statement in imports.items() if statement}
