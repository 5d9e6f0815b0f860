"""The flags of `repro try`, and the draft that they make of a probe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from ..errors import InputError
from ..recipe import spelling
from ..recipe.files import Files
from ..recipe.symptom import COMPARISONS
from .draft import Draft
from .freeze import read_freeze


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


@dataclass(frozen=True, kw_only=True)
class Wishes:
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

    def __post_init__(self) -> None:
        if "message" in self.symptom and not self.symptom.keys() & {"raises", "warns"}:
            raise InputError("--message narrows --raises or --warns; for printed text, use --output")

    @property
    def compares(self) -> bool:
        return any(key in self.symptom for key in COMPARISONS)

    @property
    def frozen(self) -> dict[str, str]:
        return read_freeze(Path(self.freeze)) if self.freeze else {}

    def applied_to(self, draft: Draft, folder: Path) -> Draft:
        """The user's word goes before the report's. `folder` is where the files of --file lie."""
        beside, frozen = Files(folder), self.frozen
        try:
            for name in self.files:
                beside.add(spelling.path(name))
        except ValueError as error:
            raise InputError(f"--file: {str(error).replace('recipe', 'script')}") from None
        pins = packages_named(self.pins)
        taken = set(map(spelling.bare, (*draft.matrix, *pins)))
        pins |= {name: pin for name, pin in draft.pins.items() if spelling.bare(name) not in taken}
        return replace(
            draft,
            pins={name: frozen.get(spelling.bare(name), pin) if pin == "*" else pin for name, pin in pins.items()},
            python=tuple(self.python) or draft.python,
            launcher=tuple(self.launcher) or draft.launcher,
            args=tuple(self.args) or draft.args,
            env={**draft.env, **_environment(self.env)},
            as_of=(self.as_of,) if self.as_of else draft.as_of,
            timeout=self.timeout or draft.timeout,
            listed=tuple(self.files),
            beside={**draft.beside, **beside.content},
        )
