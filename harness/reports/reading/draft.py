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
from harness.base.host.disk import write_if_changed
from harness.base.model.python import AUTO
from harness.base.model.record import Proposal
from harness.base.model.values import digest
from harness.base.text import one_line
from harness.recipes import Recipe, parse_recipe
from harness.recipes.load import is_shared
from harness.recipes.spelling import bare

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


def probe_names(name: str) -> list[str]:
    """List the names that the probe of a draft may have."""
    return [name + suffix for suffix in (".py", ".sh", "_probe.py", "_probe.sh")]


def files_of(recipe: Path) -> list[Path]:
    """Return a saved draft and its probe, as far as they exist."""
    names = (recipe.name, *probe_names(recipe.stem))
    return [path for name in names if (path := recipe.with_name(name)).is_file()]


def _seal(text: bytes, probe: bytes) -> bytes:
    """Return the first line of a draft, by which an edit shows.

    A checkout may change the ends of lines, and that is no edit.
    """
    content = digest(*(part.replace(b"\r\n", b"\n").hex() for part in (text, probe)))[:8]
    return f"# Drafted by repro-harness ({content}). Edit this or its probe, and `triage` leaves both alone.".encode()


def is_untouched(recipe: Path) -> bool:
    """Say whether it is a draft that nobody has edited."""
    contents = [path.read_bytes() for path in files_of(recipe)]
    first, _, text = b"".join(contents[:1]).partition(b"\n")
    return len(contents) == 2 and first.rstrip() == _seal(text, contents[1])


def is_built_on(recipe: Path) -> bool:
    """Say whether another recipe uses a draft's probe. That makes it the maintainer's, as an edit does."""
    return any(is_shared(recipe, probe.name) for probe in files_of(recipe)[1:])


def is_disposable(recipe: Path) -> bool:
    return is_untouched(recipe) and not is_built_on(recipe)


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

    def recipe(self, folder: Path = Path()) -> Recipe:
        """Load the draft as a recipe. `folder` is where the user's own files lie."""
        files = {**self.beside, self.probe_file(self.name): self.probe}
        return parse_recipe(self.text(self.name), folder / f"{self.name}.yaml", files)

    def proposal(self) -> Proposal:
        """Return the draft's texts, sealed as a guess, so that they lapse with the ruling that writes them out."""
        text = _seal(self.text(self.name), self.probe) + b"\n" + self.text(self.name)
        probe = self.probe.decode(errors="replace")
        return Proposal(recipe=text.decode(), probe_name=self.probe_file(self.name), probe=probe)

    def _replace_a_guess(self, recipe: Path) -> None:
        """Remove an unedited guess at the same issue, so that `triage` finds this draft under the issue's name."""
        if self.source and is_disposable(recipe) and f"\nsource: {self.source}\n" in recipe.read_text("utf-8"):
            for path in files_of(recipe):
                path.unlink()

    def save(self, wanted: str | Path | None, is_a_guess: bool = False) -> Path:
        """Save the draft under the first name at which nothing else would be overwritten.

        A guess is sealed, so that an edit shows.
        """
        first = Path(wanted or Path("recipes", self.name))
        first = first / self.name if wanted and first.is_dir() else first
        if not is_a_guess:
            self._replace_a_guess(first.with_suffix(".yaml"))
        for number in itertools.count(1):
            name = f"{first.stem}_{number}" if number > 1 else first.stem
            seal = _seal(self.text(name), self.probe) + b"\n" if is_a_guess else b""
            own = {self.probe_file(name): self.probe, f"{name}.yaml": seal + self.text(name)}
            paths = {first.parent / file: content for file, content in {**self.beside, **own}.items()}
            clashes = [
                path for path in paths if path.exists() and not (path.is_file() and path.read_bytes() == paths[path])
            ]
            if not clashes:
                break
            if clashes[0].name not in own:
                raise InputError(f"{clashes[0]} exists and differs; name another folder for the draft with --save")
        for path, content in paths.items():
            write_if_changed(path, content)
        return first.parent / f"{name}.yaml"
