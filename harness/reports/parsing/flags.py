"""The flags of `repro try`, and the draft that they make of a probe."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from harness.base.errors import InputError
from harness.recipes import normalise
from harness.recipes.files import Files
from harness.recipes.requirements import applicable
from harness.recipes.symptom import COMPARISONS

from .draft import Draft
from .freeze import read_freeze
from .script import Script
from .supplied_probe import SuppliedProbe


def packages_named(lines: Sequence[str]) -> dict[str, str]:
    """Read requirements into names with their extras, and what is wanted of each."""
    wanted = {}
    for line in lines:
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            requirement = None
        if not requirement or requirement.url or "===" in line:
            raise InputError(f"\"{line}\" is not a package with a range, such as 'click>=8.2'")
        extras = f"[{','.join(requirement.extras)}]" if requirement.extras else ""
        wanted[normalise.package(requirement.name + extras)] = normalise.versions(str(requirement.specifier) or "*")
    return wanted


def environment_of(settings: Sequence[str]) -> dict[str, str | list[str]]:
    values: dict[str, list[str]] = {}
    for setting in settings:
        name, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f"--env {setting}: write it as NAME=VALUE")
        values.setdefault(name, []).append(text)
    return {name: texts if len(texts) > 1 else texts[0] for name, texts in values.items()}


@dataclass(frozen=True, kw_only=True)
class Flags:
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
    save: str | Path | None = None
    main: str | bool = False
    """A repository, or True for the report's own."""
    commits: bool = False
    shrink: bool = False
    model: str | None = None
    budget: float | None = None
    probe: SuppliedProbe | None = None
    forward: bool = False
    """Whether to leave out the search for the bug's origin."""

    def __post_init__(self) -> None:
        if "message" in self.symptom and not self.symptom.keys() & {"raises", "warns"}:
            raise InputError("--message narrows --raises or --warns; for printed text, use --output")
        if "instead_of" in self.symptom and not self.symptom.keys() & {"raises", "warns", "output", "prints"}:
            raise InputError("--instead-of goes with --raises, --warns, --output or --prints")

    def command(self, address: str) -> str:
        """Return the command line with these flags, for an answer to offer."""
        given = {"with": self.packages, "pin": self.pins, "python": self.python, "launcher": self.launcher}
        given |= {"env": self.env, "arg": self.args, "file": self.files}
        single = {"freeze": self.freeze, "pick": self.pick, "as-of": self.as_of, "timeout": self.timeout}
        single |= {"probe": self.probe.name} if self.probe and not self.probe.written_by else {}
        single |= {key.replace("_", "-"): text for key, text in self.symptom.items() if isinstance(text, str)}
        given |= {flag: [text] for flag, text in single.items() if text}
        pairs = ((flag, text) for flag, texts in given.items() for text in texts)
        words = ([f"--{flag}={text}"] if text.startswith("-") else [f"--{flag}", text] for flag, text in pairs)
        differs = ["--differs"] * ("differs" in self.symptom)
        return shlex.join(["repro", "try", address, *(word for some in words for word in some), *differs])

    @property
    def steer_the_draft(self) -> bool:
        """Whether the user had a say in the recipe, which is then theirs and no mere guess."""
        return self.shrink or self.command("") != Flags().command("")

    @property
    def compares(self) -> bool:
        return any(key in self.symptom for key in COMPARISONS)

    @cached_property
    def frozen(self) -> dict[str, str]:
        return read_freeze(Path(self.freeze)) if self.freeze else {}

    def with_header(self, script: Script) -> "Flags":
        """Return the flags with what a script says of its own needs.

        Its first dependency is the subject, unless the user names one.
        """
        declared = applicable(str(script.path), script.requirements, f"{script.python or 3.12}.0", "x86_64")
        packages = self.packages or declared[:1]
        named = set(map(normalise.bare, packages_named([*packages, *self.pins])))
        pins = [line for line in declared if not named.intersection(map(normalise.bare, packages_named([line])))]
        python = self.python or ([script.python] if script.python else [])
        return replace(self, packages=packages, pins=(*self.pins, *pins), python=python)

    def applied_to(self, draft: Draft, folder: Path) -> Draft:
        """Return a draft with these flags applied.

        The user's word goes before the report's. `folder` is where the files of --file lie.
        """
        beside, frozen = Files(folder), self.frozen
        try:
            for name in self.files:
                beside.add(normalise.path(name))
        except ValueError as error:
            raise InputError(f"--file: {str(error).replace('recipe', 'script')}") from None
        pins = packages_named(self.pins)
        taken = set(map(normalise.bare, (*draft.matrix, *pins)))
        pins |= {name: pin for name, pin in draft.pins.items() if normalise.bare(name) not in taken}
        return replace(
            draft,
            pins={name: frozen.get(normalise.bare(name), pin) if pin == "*" else pin for name, pin in pins.items()},
            python=tuple(self.python) or draft.python,
            launcher=tuple(self.launcher) or draft.launcher,
            args=tuple(self.args) or draft.args,
            env={**draft.env, **environment_of(self.env)},
            as_of=(self.as_of,) if self.as_of else draft.as_of,
            timeout=self.timeout or draft.timeout,
            listed=tuple(self.files),
            beside={**draft.beside, **beside.content},
        )
