"""A draft: a recipe that `repro try` has made, before it is saved."""

import itertools
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import yaml

from harness.base.errors import InputError
from harness.base.host.disk import would_overwrite, write_if_changed
from harness.base.model.python import AUTO
from harness.base.model.record import Proposal
from harness.base.text import one_line
from harness.recipes import Recipe, parse_recipe
from harness.recipes.normalise import without_extras
from harness.recipes.seal import add_seal

SymptomKeys = Mapping[str, object]
"""A symptom as it is written in a recipe, such as `{"raises": "KeyError"}`."""
PLACEHOLDER_SYMPTOM: SymptomKeys = {"output": "PUT WHAT THE BUG PRINTS HERE"}
"""The placeholder symptom of a draft that is saved although no run showed a bug."""
# The symptom of runs that are made before the bug is known. It makes the supervisor tell a hang from a slow run.
_EXPLORATORY_SYMPTOM: SymptomKeys = {"hangs": True}


def _one_or_list(items: Sequence[object]) -> object:
    """Write a single item without a list around it, as a person would in a recipe."""
    return items[0] if len(items) == 1 else list(items)


@dataclass(frozen=True)
class WantedReleases:
    """The releases of one package in a recipe's `matrix`, such as `WantedReleases((">=2.0",), pick="minors")`."""

    ranges: tuple[str, ...]
    pick: str | None = None

    def as_recipe_value(self) -> object:
        ranges = _one_or_list(self.ranges)
        if self.pick:
            return {"range": ranges, "pick": self.pick}
        return ranges


class _Dumper(yaml.SafeDumper):
    """Writes a text of several lines as a YAML block."""


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    style = "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def safe_name(name: str) -> str:
    """Turn any text into a name for a recipe: "my bug (1)" gives "my_bug_1"."""
    return re.sub(r"[^\w-]+", "_", name).strip("_-") or "bug"


@dataclass(frozen=True, kw_only=True)
class Draft:
    """A recipe and its probe, in memory. A field without a docstring is the recipe's key of the same name.

    For example:

        draft = Draft(name="bug", probe=b"import click", matrix={"click": WantedReleases(("8.2.0", "latest"))})
        draft.recipe()    # loads it, to be run
        draft.save(None)  # writes recipes/bug.yaml and recipes/bug.py
    """

    name: str
    probe: bytes
    """The content of the probe's file."""
    kind: Literal["script", "session", "test", "shell"] = "script"
    """How the probe is run."""
    imports: tuple[str, ...] = ()
    """The modules that the probe imports. Its file must not be named like any of them."""
    matrix: Mapping[str, WantedReleases]
    pins: Mapping[str, str] = field(default_factory=dict)
    python: tuple[str, ...] = (AUTO,)
    launcher: tuple[str, ...] = ()
    launcher_args: tuple[str, ...] = ()
    variant: str = ""
    args: tuple[str, ...] = ()
    env: Mapping[str, str | list[str]] = field(default_factory=dict)
    as_of: tuple[str, ...] = ()
    timeout: str | None = None
    symptoms: tuple[SymptomKeys, ...] = (_EXPLORATORY_SYMPTOM,)
    expected: tuple[SymptomKeys, ...] = ()
    unchecked: tuple[str, ...] = ()
    exits: tuple[int, ...] = ()
    may_fail: tuple[str, ...] = ()
    system: tuple[str, ...] = ()
    services: tuple[str, ...] = ()
    inputs: tuple[Mapping[str, object], ...] = ()
    user_paths: tuple[str, ...] = ()
    """The user's own files and folders that the probe needs."""
    user_files: Mapping[str, bytes] = field(default_factory=dict)
    """The content of the user's files, by name. They are saved next to the recipe."""
    inline_files: Mapping[str, str] = field(default_factory=dict)
    """The files that a report gives. They are saved inside the recipe, so that no tool on the host loads them."""
    title: str = ""
    source: str = ""
    written_by: str | None = None
    supplied: bool = False
    notes: tuple[str, ...] = ()
    header_comments: tuple[str, ...] = ()
    """Comments for the top of the recipe's file."""

    @property
    def subject(self) -> str:
        return without_extras(next(iter(self.matrix)))

    def probe_file(self, name: str) -> str:
        """Return the name of the probe's file, for a recipe of this name.

        The file must not shadow a module, and neither Python nor pytest may load it without being asked.
        """
        reserved = {"conftest", "sitecustomize", *sys.stdlib_module_names}
        reserved.update(module.lower() for module in self.imports)
        reserved.update(without_extras(package).replace("-", "_") for package in (*self.matrix, *self.pins))
        if name.lower() in reserved or f"{name}.py" in self.inline_files:
            name += "_probe"
        if self.kind == "shell":
            return f"{name}.sh"
        return f"{name}.py"

    def _files_value(self) -> object:
        """Return the recipe's `files`. That is either a list of paths or a mapping to texts, and never a mixture."""
        if not self.inline_files:
            return list(self.user_paths)
        user_files = {name: content.decode(errors="replace") for name, content in self.user_files.items()}
        return {**user_files, **self.inline_files}

    def text(self, name: str) -> bytes:
        """Return the YAML of the recipe, if it has this name. Keys without a value are left out."""
        probe = self.probe_file(name)
        if self.kind == "test":
            probe += "::*"
        keys = {
            "title": self.title,
            "source": self.source,
            "written_by": self.written_by,
            "supplied": self.supplied,
            "notes": list(self.notes),
            "probe": probe,
            "session": self.kind == "session",
            "matrix": {package: releases.as_recipe_value() for package, releases in self.matrix.items()},
            "pins": dict(self.pins),
            "python": _one_or_list(self.python),
            "launcher": list(self.launcher),
            "launcher_args": list(self.launcher_args),
            "variant": self.variant,
            "args": list(self.args),
            "env": dict(self.env),
            "as_of": _one_or_list(self.as_of),
            "timeout": self.timeout,
            "symptom": _one_or_list([dict(symptom) for symptom in self.symptoms]),
            "expected": list(map(dict, self.expected)),
            "unchecked": list(self.unchecked),
            "exits": list(self.exits),
            "may_fail": list(self.may_fail),
            "system": list(self.system),
            "services": list(self.services),
            "inputs": list(map(dict, self.inputs)),
            "files": self._files_value(),
        }
        used_keys = {key: value for key, value in keys.items() if value}
        header = "".join(f"# {one_line(comment)}\n" for comment in self.header_comments)
        body = yaml.dump(used_keys, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
        return (header + body).encode(errors="replace")

    def _recipe_file(self, name: str, *, is_sealed: bool) -> bytes:
        text = self.text(name)
        return add_seal(text, self.probe) if is_sealed else text

    def files(self, name: str, *, is_sealed: bool) -> dict[str, bytes]:
        """Return the probe's file and the recipe's file, by their names.

        The harness may replace a sealed recipe, until somebody edits it.
        """
        return {self.probe_file(name): self.probe, f"{name}.yaml": self._recipe_file(name, is_sealed=is_sealed)}

    def recipe(self, *, is_sealed: bool = False) -> Recipe:
        """Load the draft as a recipe. Nothing is written to disk."""
        text = self._recipe_file(self.name, is_sealed=is_sealed)
        files = {**self.user_files, self.probe_file(self.name): self.probe}
        return parse_recipe(text, Path(f"{self.name}.yaml"), files)

    def proposal(self, *, is_sealed: bool) -> Proposal:
        """Return the draft in the form in which a record stores it."""
        return Proposal(
            recipe=self._recipe_file(self.name, is_sealed=is_sealed).decode(),
            probe_name=self.probe_file(self.name),
            probe=self.probe.decode(errors="replace"),
        )

    def _preferred_path(self, destination: str | Path | None) -> Path:
        if not destination:
            return Path("recipes", self.name)
        if Path(destination).is_dir():
            return Path(destination, self.name)
        return Path(destination)

    def save(self, destination: str | Path | None, *, is_sealed: bool = False) -> Path:
        """Write the draft's files, and return the recipe's path. `destination` is that path, or a folder.

        No file with other content is overwritten: `bug` is saved as `bug_2` instead.
        """
        preferred = self._preferred_path(destination)
        for number in itertools.count(1):
            name = f"{preferred.stem}_{number}" if number > 1 else preferred.stem
            draft_files = self.files(name, is_sealed=is_sealed)
            contents = {
                preferred.parent / file: content for file, content in {**self.user_files, **draft_files}.items()
            }
            clashes = [path for path, content in contents.items() if would_overwrite(path, content)]
            if not clashes:
                break
            # The user's files keep their names, so another number would not help.
            if clashes[0].name not in draft_files:
                raise InputError(f"{clashes[0]} exists and differs; name another folder for the draft with --save")
        for path, content in contents.items():
            write_if_changed(path, content)
        return preferred.parent / f"{name}.yaml"
