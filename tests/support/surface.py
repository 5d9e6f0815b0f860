"""What the package offers to programs, one line for each fact. A release stores those that its manual shows:

PYTHONPATH=tests python -m support.surface > tests/promises/released/VERSION.txt
"""

import argparse
import dataclasses
import enum
import inspect
import json
import re
import typing
from pathlib import Path

from pydantic import TypeAdapter

import harness
from harness.base.model.lock import Lock
from harness.cli.parser import build
from harness.recipes.schema import json_schema


def _call(name, function):
    yield f"call {name}"
    for place, one in enumerate(inspect.signature(function).parameters.values()):
        yield f"argument {name} {one.name}"
        if one.kind is one.POSITIONAL_OR_KEYWORD:
            yield f"position {name} {one.name} {place}"
        if one.default is one.empty:
            yield f"required {name} {one.name}"
        elif isinstance(one.default, str | int | tuple | None):
            yield f"default {name} {one.name} {one.default!r}"


def _classes_in(annotation):
    if inspect.isclass(annotation) and annotation.__module__.startswith("harness"):
        yield annotation
    for part in typing.get_args(annotation):
        yield from _classes_in(part)


def _class(name, kind, seen):
    """Its members, and those of each class that its fields hold."""
    if kind in seen:
        return
    if issubclass(kind, enum.Enum):
        yield from (f"member {name} {member.name} {member.value}" for member in kind)
        return
    for member, found in inspect.getmembers(kind):
        if inspect.isfunction(found) and not member.startswith("_"):
            yield from _call(f"{name}.{member}", found)
        elif not member.startswith("_") and not hasattr(Exception, member) and not inspect.ismethod(found):
            yield f"attribute {name} {member}"
    if dataclasses.is_dataclass(kind):
        for field, annotation in typing.get_type_hints(kind).items():
            yield f"attribute {name} {field}"
            for inner in _classes_in(annotation):
                yield from _class(inner.__name__, inner, {*seen, kind})


def _library():
    for name in harness.__all__:
        offered = getattr(harness, name)
        yield f"name {name}"
        if inspect.isfunction(offered) or dataclasses.is_dataclass(offered):
            yield from _call(name, offered)
        if inspect.isclass(offered):
            yield from (
                f"base {name} {base.__name__}"
                for base in offered.__mro__[1:]
                if base.__name__ in dir(harness) + harness.__all__
            )
            yield from _class(name, offered, set())
            if issubclass(offered, harness.HarnessError):
                yield f"status {name} {offered.status}"
        elif inspect.isfunction(offered):
            for returned in _classes_in(typing.get_type_hints(offered)["return"]):
                yield from _class(returned.__name__, returned, set())


def _flags(name, parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command, own in action.choices.items():
                yield from _flags(command, own)
            continue
        for flag in action.option_strings or [action.metavar or action.dest]:
            yield f"flag {name} {flag} {type(action).__name__} {action.nargs} {action.default!r}"
            yield from (f"choice {name} {flag} {choice}" for choice in action.choices or ())
            if action.required and action.nargs not in ("*", "?"):
                yield f"required {name} {flag}"


def _fields(name, schema):
    for title, part in {name: schema, **schema.get("$defs", {})}.items():
        yield from (f"required {name}/{title} {key}" for key in part.get("required", ()))
        for key, shape in part.get("properties", {}).items():
            yield f"field {name}/{title} {key}"
            yield from (f"choice {name}/{title} {key} {choice}" for choice in shape.get("enum", ()))
            if "default" in shape:
                yield f"default {name}/{title} {key} {json.dumps(shape['default'])}"


def surface():
    return {
        *_library(),
        *_flags("repro", build()),
        *_fields("recipe", json.loads(json_schema())),
        *_fields("record", TypeAdapter(harness.Record).json_schema()),
        *_fields("lock", TypeAdapter(Lock).json_schema()),
    }


def shown_in_the_manual():
    root = Path(harness.__file__).parents[1]
    manual = " ".join(path.read_text() for path in (root / "README.md", *root.glob("docs/*.md")))
    words = {*re.findall(r"[\w-]+", manual), "repro"}

    def is_shown(fact):
        kind, owner, *rest = fact.split()
        is_named = kind in ("flag", "field", "choice") or set(owner.split(".")) <= words
        return kind == "required" or (is_named and (kind in ("base", "status") or set(rest[:1]) <= words))

    return set(filter(is_shown, surface()))


if __name__ == "__main__":
    print(*sorted(shown_in_the_manual()), sep="\n")
