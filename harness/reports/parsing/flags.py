"""The flags of `repro try`, and how they change a draft."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from harness.base.errors import InputError
from harness.recipes import normalise
from harness.recipes.files import FileCollector
from harness.recipes.normalise import without_extras
from harness.recipes.override import parse_override
from harness.recipes.requirements import applicable_requirements
from harness.recipes.symptom import COMPARISONS

from .draft import Draft
from .freeze import read_freeze
from .script import Script
from .supplied_probe import SuppliedProbe

# For the environment markers in a script's header, if the script names no Python.
_ASSUMED_PYTHON = "3.12"


def _parse_requirement(line: str) -> Requirement:
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        requirement = None
    if not requirement or requirement.url or "===" in line:
        raise InputError(f"\"{line}\" is not a package with a range, such as 'click>=8.2'")
    return requirement


def parse_requirements(lines: Sequence[str]) -> dict[str, str]:
    """Parse requirements into packages and their ranges: `["Dask[array]>=2"]` gives `{"dask[array]": ">=2"}`."""
    ranges = {}
    for line in lines:
        requirement = _parse_requirement(line)
        package = requirement.name
        if requirement.extras:
            package += f"[{','.join(requirement.extras)}]"
        ranges[normalise.package(package)] = normalise.versions(str(requirement.specifier) or "*")
    return ranges


def _bare_names(requirements: Sequence[str]) -> set[str]:
    return {without_extras(package) for package in parse_requirements(requirements)}


def parse_env_flags(settings: Sequence[str]) -> dict[str, str | list[str]]:
    """Parse the NAME=VALUE of each --env into a recipe's `env`. A name that is given twice gets a list of values."""
    values_by_name: dict[str, list[str]] = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals:
            raise InputError(f"--env {setting}: write it as NAME=VALUE")
        values_by_name.setdefault(name, []).append(value)
    environment: dict[str, str | list[str]] = {}
    for name, values in values_by_name.items():
        environment[name] = values if len(values) > 1 else values[0]
    return environment


@dataclass(frozen=True, kw_only=True)
class Flags:
    """What the user told `repro try` on the command line. Most fields are named after their flag."""

    packages: Sequence[str] = ()
    """From --with. The first is the subject."""
    pins: Sequence[str] = ()
    freeze: str | None = None
    pick: str | None = None
    python: Sequence[str] = ()
    launcher: Sequence[str] = ()
    variant: str | None = None
    stand_ins: Sequence[str] = ()
    """From --stand-in: NAME or NAME=LIKE."""
    env: Sequence[str] = ()
    args: Sequence[str] = ()
    files: Sequence[str] = ()
    as_of: str | None = None
    timeout: str | None = None
    symptom: Mapping[str, str | bool] = field(default_factory=dict)
    """From --raises, --prints and the like, by the keys of a recipe's symptom."""
    save: str | Path | None = None
    main: str | bool = False
    """A repository, or True for the one that the report was filed against."""
    commits: bool = False
    shrink: bool = False
    model: str | None = None
    budget: float | None = None
    probe: SuppliedProbe | None = None
    forward: bool = False
    """Whether to skip the search for the release that introduced the bug."""

    def __post_init__(self) -> None:
        if "message" in self.symptom and not self.symptom.keys() & {"raises", "warns"}:
            raise InputError("--message narrows --raises or --warns; for printed text, use --output")
        if "instead_of" in self.symptom and not self.symptom.keys() & {"raises", "warns", "output", "prints"}:
            raise InputError("--instead-of goes with --raises, --warns, --output or --prints")
        # A mistake in --than is reported before anything is run.
        self.symptom_keys()

    def _recipe_options(self) -> Iterator[tuple[str, str]]:
        """Yield the name and the value of each given option that affects the recipe."""
        repeatable = {
            "with": self.packages,
            "pin": self.pins,
            "python": self.python,
            "launcher": self.launcher,
            "stand-in": self.stand_ins,
            "env": self.env,
            "arg": self.args,
            "file": self.files,
        }
        for option, values in repeatable.items():
            for value in values:
                yield option, value

        single = {"freeze": self.freeze, "pick": self.pick, "as-of": self.as_of, "timeout": self.timeout}
        single["variant"] = self.variant
        if self.probe and not self.probe.written_by:
            single["probe"] = self.probe.name
        for key, symptom_value in self.symptom.items():
            if isinstance(symptom_value, str):
                single[key.replace("_", "-")] = symptom_value
        for option, single_value in single.items():
            if single_value:
                yield option, single_value

    def command(self, address: str) -> str:
        """Return a `repro try` command line with the flags that affect the recipe, for an answer to suggest."""
        words = ["repro", "try", address]
        for option, value in self._recipe_options():
            if value.startswith("-"):
                words.append(f"--{option}={value}")
            else:
                words += [f"--{option}", value]
        words += [f"--{key}" for key, symptom_value in self.symptom.items() if symptom_value is True]
        return shlex.join(words)

    @property
    def affects_recipe(self) -> bool:
        """Whether a flag affects the recipe. The recipe is then the user's, and not just a guess of the harness."""
        return self.shrink or self.command("") != Flags().command("")

    @property
    def compares(self) -> bool:
        """Whether the symptom is a comparison, with a baseline as for --slower, or between ranks."""
        return any(key in self.symptom for key in (*COMPARISONS, "desync"))

    @property
    def lacks_baseline(self) -> bool:
        is_between_ranks = "desync" in self.symptom or self.symptom.get("differs") == "ranks"
        return self.compares and not is_between_ranks and "than" not in self.symptom

    def symptom_keys(self) -> dict[str, Any]:
        """Return the symptom as a recipe has it."""
        keys: dict[str, Any] = dict(self.symptom)
        than = str(keys.get("than", ""))
        if "=" in than.lstrip("="):
            try:
                keys["than"] = parse_override(than)
            except ValueError as error:
                raise InputError(f"--than: {error}") from None
        return keys

    @property
    def like_by_stand_in(self) -> dict[str, str]:
        """For each model of --stand-in, what its stand-in is made from. That is empty for the model itself."""
        return {name: like for name, _, like in (text.partition("=") for text in self.stand_ins)}

    @cached_property
    def frozen_versions(self) -> dict[str, str]:
        """The versions in the file of --freeze, by package."""
        if not self.freeze:
            return {}
        return read_freeze(Path(self.freeze))

    def with_script_requirements(self, script: Script) -> "Flags":
        """Return the flags with the dependencies and the Python that a script declares.

        Its first dependency is the subject, unless the user names one.
        """
        python_version = f"{script.python or _ASSUMED_PYTHON}.0"
        declared = applicable_requirements(str(script.path), script.requirements, python_version, "x86_64")
        packages = self.packages or declared[:1]
        already_named = _bare_names([*packages, *self.pins])
        declared_pins = [line for line in declared if already_named.isdisjoint(_bare_names([line]))]
        python = self.python
        if not python and script.python:
            python = [script.python]
        return replace(self, packages=packages, pins=(*self.pins, *declared_pins), python=python)

    def _read_files(self, folder: Path) -> Mapping[str, bytes]:
        files = FileCollector(folder)
        try:
            for name in self.files:
                files.add(normalise.path(name))
        except ValueError as error:
            raise InputError(f"--file: {str(error).replace('recipe', 'script')}") from None
        return files.content

    def _merged_pins(self, draft: Draft, frozen: Mapping[str, str]) -> dict[str, str]:
        """Return the user's pins and then the draft's. A pin of any version gets the frozen one, if there is one."""
        pins = parse_requirements(self.pins)
        already_named = {without_extras(package) for package in (*draft.matrix, *pins)}
        pins |= {package: pin for package, pin in draft.pins.items() if without_extras(package) not in already_named}
        for package, pin in pins.items():
            if pin == "*":
                pins[package] = frozen.get(without_extras(package), pin)
        return pins

    def applied_to(self, draft: Draft, folder: Path) -> Draft:
        """Return a draft with these flags applied. A flag overrides what was read from the report.

        The paths of --file are relative to `folder`.
        """
        frozen = self.frozen_versions
        user_files = self._read_files(folder)
        return replace(
            draft,
            pins=self._merged_pins(draft, frozen),
            python=tuple(self.python) or draft.python,
            launcher=tuple(self.launcher) or draft.launcher,
            launcher_args=() if self.launcher else draft.launcher_args,
            variant=self.variant or draft.variant,
            args=tuple(self.args) or draft.args,
            env={**draft.env, **parse_env_flags(self.env)},
            as_of=(self.as_of,) if self.as_of else draft.as_of,
            timeout=self.timeout or draft.timeout,
            user_paths=tuple(self.files),
            user_files={**draft.user_files, **user_files},
        )
