"""Look undefined names up among a package's public names, and give the import for each."""

from __future__ import annotations

import csv
import glob
import importlib
import os
import re
import sys
import warnings
from collections.abc import Iterable

HIDDEN = re.compile(r"(^|\.)(_|tests?\b|test_|conftest|benchmarks|examples|setup\b|migrations\.0|vendor|externals)")
MOST_IMPORTS = 12


def modules_of(distribution: str) -> dict[str, str]:
    """Return each module of an installed distribution, and its file."""
    found = {}
    for record in (path for folder in sys.path for path in glob.glob(folder + "/*.dist-info/RECORD")):
        info = os.path.dirname(record)
        if re.sub(r"[-_.]+", "-", os.path.basename(info).split("-")[0]).lower() == distribution:
            with open(record, encoding="utf-8") as file:
                for path in (row[0] for row in csv.reader(file) if row and row[0].endswith(".py")):
                    name = re.sub(r"(/__init__)?\.py$", "", path).replace("/", ".")
                    found[name] = os.path.join(os.path.dirname(info), path)
    return {name: path for name, path in found.items() if re.fullmatch(r"\w[\w.]*", name)}


def load(name: str) -> object:
    try:
        return importlib.import_module(name)
    except BaseException:
        return None


def definitions(modules: dict[str, str], names: set[str]) -> dict[str, list[str]]:
    """Find for each name the modules whose top level seems to define it."""
    found: dict[str, list[str]] = {name: [] for name in names}
    for module, path in modules.items():
        if not re.search(r"\b(tests?|benchmarks)\b", module):
            with open(path, encoding="utf-8", errors="replace") as file:
                heads = re.findall(r"\n(?:(?:class|def) (\w+)|([\w, ]+)=)", "\n" + file.read())
            for name in {word for head in heads for word in re.findall(r"\w+", head[0] or head[1])} & set(names):
                found[name].append(module)
    return found


def public_homes(modules: Iterable[str]) -> list[str]:
    """Return the given modules and the packages above them, the shallowest first."""
    parts = [module.split(".") for module in modules]
    homes = {".".join(part[:end]) for part in parts for end in range(1, len(part) + 1)}
    return sorted((home for home in homes if not HIDDEN.search(home)), key=lambda home: (home.count("."), home))


def has(thing: object, attributes: list[str]) -> bool:
    return thing is not None and all(hasattr(thing, attribute) for attribute in attributes)


def member(name: str, attributes: list[str], homes: list[str], modules: dict[str, str]) -> str | None:
    for home in homes:
        module = load(home)
        if attributes and home + "." + name in modules:
            load(home + "." + name)
        thing = getattr(module, name, None)
        is_module = isinstance(thing, type(sys))
        is_own_module = is_module and attributes and getattr(thing, "__name__", "") in modules
        # A variable deep in a package is seldom what a report means.
        is_public = not is_module and (callable(thing) or home.count(".") < 2)
        if has(thing, attributes) and (is_own_module or is_public):
            return f"from {home} import {name}"
    return None


def alias(name: str, attributes: list[str], homes: list[str]) -> str | None:
    """Return a module that has all those attributes, and whose name has the alias's letters in order."""
    letters = re.compile(r"\b" + ".*".join(name))
    for home in [home for home in homes if letters.search(home)][:MOST_IMPORTS]:
        if has(load(home), attributes):
            return f"import {home}" if home == name else f"import {home} as {name}"
    return None


def submodule(dotted: str, modules: dict[str, str]) -> str | None:
    """Return the import for `package.part.name`, where importing the package does not import the part."""
    parts = dotted.split(".")
    inner = [name for name in (".".join(parts[:end]) for end in range(2, len(parts))) if name in modules]
    return f"import {inner[-1]}" if inner and load(parts[0]) and inner[-1] not in sys.modules else None


def imports_for(
    distribution: str, missing: dict[str, list[str]], preferred: list[str], defined: set[str]
) -> dict[str, str]:
    """Find the import that gives each missing name.

    `missing` maps each name to the attributes that are taken of it. `defined` is what imports gave already.
    """
    warnings.simplefilter("ignore")
    modules = modules_of(distribution)
    tops = [home for home in public_homes(modules) if "." not in home]
    dotted = {name: submodule(name, modules) for name in missing if "." in name}
    missing = {name: attributes for name, attributes in missing.items() if name not in (*defined, *dotted)}
    found = {name: member(name, missing[name], [*preferred, *tops], modules) for name in missing}
    rest = [name for name in missing if not found[name]]
    defining = definitions(modules, {*rest, *(one for name in rest for one in missing[name])}) if rest else {}
    for name in rest:
        parents = [module.rpartition(".")[0] for module in modules if module.endswith("." + name)]
        homes = public_homes(filter(None, [*defining[name], *parents]))[:MOST_IMPORTS]
        found[name] = member(name, missing[name], homes, modules)
        if not found[name] and missing[name] and (len(name) <= 4 or name in tops):
            holders = [module for attribute in missing[name] for module in defining[attribute]]
            found[name] = alias(name, missing[name], [*tops, *public_homes(holders)])
    return {name: line for name, line in {**found, **dotted}.items() if line}
