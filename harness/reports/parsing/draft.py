"""A draft: a recipe that `repro try` has made, before it is saved."""

import itertools
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import yaml

from harness.base.errors import InputError
from harness.base.host.disk import holds_something_else, write_if_changed
from harness.base.model.python import AUTO
from harness.base.model.record import Proposal
from harness.base.text import one_line
from harness.recipes import Recipe, parse_recipe
from harness.recipes.normalise import bare
from harness.recipes.seal import sealed

# A symptom's keys, as a recipe spells them.
SymptomKeys = Mapping[str, object]
# With nothing known of the bug, runs are made under this symptom: it has the supervisor tell a hang from slowness.
WATCHING: SymptomKeys = {"hangs": True}
# For a draft that is saved without a bug.
UNKNOWN: SymptomKeys = {"output": "PUT WHAT THE BUG PRINTS HERE"}


@dataclass(frozen=True)
class WantedReleases:
    wanted: tuple[str, ...]
    pick: str | None = None

    def spelled(self) -> object:
        ranges = list(self.wanted) if len(self.wanted) > 1 else self.wanted[0]
        return {"range": ranges, "pick": self.pick} if self.pick else ranges


class _Dumper(yaml.SafeDumper):
    """Writes a text of several lines as a block."""


_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def safe_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name).strip("_-") or "bug"


@dataclass(frozen=True, kw_only=True)
class Draft:
    name: str
    probe: bytes
    kind: Literal["script", "session", "test", "shell"] = "script"
    imports: tuple[str, ...] = ()
    matrix: Mapping[str, WantedReleases]
    pins: Mapping[str, str] = field(default_factory=dict)
    python: tuple[str, ...] = (AUTO,)
    launcher: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: Mapping[str, str | list[str]] = field(default_factory=dict)
    as_of: tuple[str, ...] = ()
    timeout: str | None = None
    symptoms: tuple[SymptomKeys, ...] = (WATCHING,)
    expected: tuple[SymptomKeys, ...] = ()
    unchecked: tuple[str, ...] = ()
    exits: tuple[int, ...] = ()
    may_fail: tuple[str, ...] = ()
    system: tuple[str, ...] = ()
    services: tuple[str, ...] = ()
    inputs: tuple[Mapping[str, str], ...] = ()
    listed: tuple[str, ...] = ()
    """The user's own files and folders that the probe needs."""
    beside: Mapping[str, bytes] = field(default_factory=dict)
    """What those hold. They are saved beside the recipe."""
    texts: Mapping[str, str] = field(default_factory=dict)
    """A report's files. They stay inside the recipe, so that no tool on the host picks them up."""
    title: str = ""
    source: str = ""
    written_by: str | None = None
    supplied: bool = False
    notes: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    """Comments at the top of the recipe."""

    @property
    def subject(self) -> str:
        return bare(next(iter(self.matrix)))

    def probe_file(self, name: str) -> str:
        """Name the probe's file.

        A probe is never named so that Python or pytest would load it unasked, or in a package's place.
        """
        packages = (bare(one).replace("-", "_") for one in (*self.matrix, *self.pins))
        taken = (*map(str.lower, self.imports), *packages, *sys.stdlib_module_names, "conftest", "sitecustomize")
        stem = f"{name}_probe" if name.lower() in taken or f"{name}.py" in self.texts else name
        return f"{stem}.sh" if self.kind == "shell" else f"{stem}.py"

    def text(self, name: str) -> bytes:
        def one_or_many(items: tuple[object, ...]) -> object:
            return items[0] if len(items) == 1 else list(items)

        own = {name: content.decode(errors="replace") for name, content in self.beside.items()}
        keys = {
            "title": self.title,
            "source": self.source,
            "written_by": self.written_by,
            "supplied": self.supplied,
            "notes": list(self.notes),
            "probe": self.probe_file(name) + ("::*" if self.kind == "test" else ""),
            "session": self.kind == "session",
            "matrix": {package: releases.spelled() for package, releases in self.matrix.items()},
            "pins": dict(self.pins),
            "python": one_or_many(self.python),
            "launcher": list(self.launcher),
            "args": list(self.args),
            "env": dict(self.env),
            "as_of": one_or_many(self.as_of),
            "timeout": self.timeout,
            "symptom": one_or_many(tuple(map(dict, self.symptoms))),
            "expected": list(map(dict, self.expected)),
            "unchecked": list(self.unchecked),
            "exits": list(self.exits),
            "may_fail": list(self.may_fail),
            "system": list(self.system),
            "services": list(self.services),
            "inputs": list(map(dict, self.inputs)),
            "files": {**own, **self.texts} if self.texts else list(self.listed),
        }
        given = {key: value for key, value in keys.items() if value}
        remarks = "".join(f"# {one_line(remark)}\n" for remark in self.remarks)
        text = yaml.dump(given, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
        return (remarks + text).encode(errors="replace")

    def recipe(self, *, is_sealed: bool = False) -> Recipe:
        """Load the draft as a recipe."""
        probe, text = self.files(self.name, is_sealed=is_sealed).values()
        return parse_recipe(text, Path(f"{self.name}.yaml"), {**self.beside, self.probe_file(self.name): probe})

    def files(self, name: str, *, is_sealed: bool) -> dict[str, bytes]:
        """Return the recipe and its probe under a name. A seal lets the harness replace them until an edit."""
        text = sealed(self.text(name), self.probe) if is_sealed else self.text(name)
        return {self.probe_file(name): self.probe, f"{name}.yaml": text}

    def proposal(self, *, is_sealed: bool) -> Proposal:
        probe, text = self.files(self.name, is_sealed=is_sealed).values()
        return Proposal(
            recipe=text.decode(), probe_name=self.probe_file(self.name), probe=probe.decode(errors="replace")
        )

    def save(self, wanted: str | Path | None, *, is_sealed: bool = False) -> Path:
        """Save the draft under the first name at which nothing else would be overwritten."""
        first = Path(wanted or Path("recipes", self.name))
        first = first / self.name if wanted and first.is_dir() else first
        for number in itertools.count(1):
            name = f"{first.stem}_{number}" if number > 1 else first.stem
            own = self.files(name, is_sealed=is_sealed)
            paths = {first.parent / file: content for file, content in {**self.beside, **own}.items()}
            clashes = [path for path, content in paths.items() if holds_something_else(path, content)]
            if not clashes:
                break
            if clashes[0].name not in own:
                raise InputError(f"{clashes[0]} exists and differs; name another folder for the draft with --save")
        for path, content in paths.items():
            write_if_changed(path, content)
        return first.parent / f"{name}.yaml"
