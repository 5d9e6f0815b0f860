"""Turn flags and a script into a recipe, and save it beside a copy of the script."""

import itertools
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from .. import plan
from ..errors import InputError
from ..host.disk import write_if_changed
from ..model.python import AUTO, OLDEST_MINOR, release_day
from ..model.release import ReleaseLookup
from ..recipe import Recipe, parse_recipe, spelling
from ..recipe.files import Files
from ..recipe.requirements import applicable
from ..recipe.symptom import COMPARISONS
from ..text import one_line
from .endings import WATCHING
from .freeze import providers, read_freeze
from .script import Script

_FEW_RELEASES = 10
_MOST_MINORS = 30


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """The flags of `repro try`."""

    packages: Sequence[str] = ()
    pins: Sequence[str] = ()
    freeze: str | None = None
    pick: str | None = None
    python: Sequence[str] = ()
    launcher: Sequence[str] = ()
    env: Sequence[str] = ()
    args: Sequence[str] = ()
    files: Sequence[str] = ()
    as_of: str | None = None
    timeout: str | None = None
    symptom: Mapping[str, str | bool] = field(default_factory=dict)

    @property
    def lacks_baseline(self) -> bool:
        return any(key in self.symptom for key in COMPARISONS) and "than" not in self.symptom


def packages_named(lines: Sequence[str]) -> dict[str, str]:
    """Names with their extras, and what is wanted of each."""
    wanted = {}
    for line in lines:
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            requirement = None
        if not requirement or requirement.url or "===" in line:
            raise InputError(f"\"{line}\" is not a package with a range, such as 'click>=8.2'")
        extras = f"[{','.join(requirement.extras)}]" if requirement.extras else ""
        wanted[spelling.package(requirement.name + extras)] = spelling.versions(str(requirement.specifier) or "*")
    return wanted


def _environment(settings: Sequence[str]) -> dict[str, str | list[str]]:
    values: dict[str, list[str]] = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f"--env {setting}: write it as NAME=VALUE")
        values.setdefault(name, []).append(text)
    return {name: texts if len(texts) > 1 else texts[0] for name, texts in values.items()}


class Draft:
    def __init__(self, script: Script, wishes: Wishes) -> None:
        self.open_ended: list[str] = []
        """The packages for which the user named no releases."""
        self.script, self.knows_symptom = script, bool(wishes.symptom)
        if "message" in wishes.symptom and not wishes.symptom.keys() & {"raises", "warns"}:
            raise InputError("--message narrows --raises or --warns; for printed text, use --output")
        self.frozen = read_freeze(Path(wishes.freeze)) if wishes.freeze else {}
        python = list(wishes.python) or script.python or AUTO
        declared = packages_named(
            applicable(str(script.path), script.requirements, f"{script.python or 3.12}.0", "x86_64")
        )
        named = set(map(spelling.bare, declared))
        declared |= {name: self.frozen[name] for name in providers(script.imports, self.frozen) if name not in named}
        matrix, pins = self._matrix(wishes, declared), packages_named(wishes.pins)
        taken = set(map(spelling.bare, (*matrix, *pins)))
        pins |= {name: pin for name, pin in declared.items() if spelling.bare(name) not in taken}
        self.name = re.sub(r"[^\w-]+", "_", script.path.stem).strip("_-") or "bug"
        keys = {
            "matrix": matrix,
            "pins": {
                name: self.frozen.get(spelling.bare(name), pin) if pin == "*" else pin for name, pin in pins.items()
            },
            "python": python,
            "launcher": list(wishes.launcher),
            "args": list(wishes.args),
            "env": _environment(wishes.env),
            "files": [*wishes.files, *script.files],
            "as_of": wishes.as_of,
            "timeout": wishes.timeout,
            "symptom": dict(wishes.symptom),
        }
        self.keys: dict[str, Any] = {key: given for key, given in keys.items() if given}
        self.remarks: list[str] = []
        self.about: dict[str, str] = {}
        beside = Files(script.path.parent)
        try:
            for name in wishes.files:
                beside.add(spelling.path(name))
            if script.is_test:
                beside.add_pytest_settings(script.path.name)
        except ValueError as error:
            raise InputError(f"--file: {str(error).replace('recipe', 'script')}") from None
        self._files = beside.content | dict(script.files)

    def _matrix(self, wishes: Wishes, declared: dict[str, str]) -> dict[str, Any]:
        asked: dict[str, list[str]] = {}
        for line in wishes.packages:
            ((name, wanted),) = packages_named([line]).items()
            asked.setdefault(name, []).append(wanted)
        if not asked and declared:
            name, wanted = next(iter(declared.items()))
            asked[name] = [wanted, "latest"] if spelling.is_exact(wanted) else [wanted]
        if not asked:
            example = self.script.imports[0] if self.script.imports else "click>=8.2"
            raise InputError(f"{self.script.path}: say which package to vary, as in --with '{example}'")
        matrix: dict[str, Any] = {}
        for name, ranges in asked.items():
            pick = wishes.pick
            if ranges == ["*"]:
                theirs = self.frozen.get(spelling.bare(name))
                ranges = [f">={theirs}" if theirs else "*"]
                self.open_ended += [] if pick else [name]
            spelled = ranges if len(ranges) > 1 else ranges[0]
            matrix[name] = {"range": spelled, "pick": pick} if pick else spelled
        return matrix

    def narrow(self, releases: ReleaseLookup) -> None:
        """Of a long history, the newest patch of each minor release, back to the days of the oldest Python."""
        for name in self.open_ended:
            wanted = self.keys["matrix"][name]
            known = releases(spelling.bare(name))
            versions = list(SpecifierSet("" if wanted == "*" else wanted).filter(known))
            if len(versions) <= _FEW_RELEASES:
                continue
            since = release_day(f"3.{OLDEST_MINOR}")
            recent = [one for one in versions if not (day := known[one].published) or day >= since] or versions
            minors = sorted({(one.major, one.minor) for one in recent})
            pick = "minors" if 2 < len(minors) <= _MOST_MINORS and len(self.open_ended) == 1 else str(_FEW_RELEASES)
            self.keys["matrix"][name] = {"range": f">={recent[0]}", "pick": pick}

    def compare_with_oldest(self, releases: ReleaseLookup) -> None:
        plain, self.keys["symptom"] = self.keys["symptom"], WATCHING
        cells = plan.matrix(self.recipe(), releases, "")
        self.keys["symptom"] = plain | {"than": min(cells, key=lambda cell: cell.order).version}

    def _probe_file(self, name: str) -> str:
        # A script named after a package would be imported in that package's place.
        packages = (spelling.bare(one).replace("-", "_") for one in (*self.keys["matrix"], *self.keys.get("pins", ())))
        hides = name.lower() in (*map(str.lower, self.script.imports), *packages, *sys.stdlib_module_names)
        stem = f"{name}_probe" if hides or f"{name}.py" in self.script.files else name
        return f"{stem}.sh" if self.script.is_shell else f"{stem}.py"

    def text(self, name: str) -> bytes:
        keys = {**self.about, "probe": self._probe_file(name) + ("::*" if self.script.is_test else ""), **self.keys}
        remarks = "".join(f"# {one_line(remark)}\n" for remark in self.remarks)
        return (remarks + yaml.safe_dump(keys, sort_keys=False, allow_unicode=True, width=120)).encode()

    def recipe(self) -> Recipe:
        files = self._files | {self._probe_file(self.name): self.script.source}
        return parse_recipe(self.text(self.name), self.script.path.with_name(f"{self.name}.yaml"), files)

    def save(self, wanted: str | Path | None) -> Path:
        """Under the first name at which nothing else would be overwritten."""
        first = Path(wanted or Path("recipes", self.name))
        first = first / self.name if wanted and first.is_dir() else first
        if self.script.files and not wanted:
            # A report's files have names of their own, such as conftest.py, which must not reach other recipes.
            first = first / self.name
        for number in itertools.count(1):
            name = f"{first.stem}_{number}" if number > 1 else first.stem
            own = {self._probe_file(name): self.script.source, f"{name}.yaml": self.text(name)}
            paths = {first.parent / file: content for file, content in (self._files | own).items()}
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
