"""How another run differs from the recipe's own: a control, a workaround, or the baseline of a comparison."""

import shlex
from typing import Any, Self

from pydantic import model_validator

from .fields import LauncherName, Model, Pins, ProbeOrFunction, Text, TextList, Variable


class Override(Model):
    """How a control, a workaround or a baseline differs from the recipe's own run."""

    probe: ProbeOrFunction | None = None
    """Another probe, or the name of a function in the same file."""
    env: dict[Variable, Text | None] = {}
    """Merged into the recipe's `env`. null removes a variable."""
    pins: Pins = {}
    """Merged into the recipe's `pins`."""
    launcher: LauncherName | None = None
    args: TextList | None = None
    launcher_args: TextList | None = None

    @model_validator(mode="after")
    def _check_changes_something(self) -> Self:
        # An empty list counts as a change: it removes the recipe's arguments.
        changes_arguments = self.args is not None or self.launcher_args is not None
        if not any((self.probe, self.env, self.pins, self.launcher, changes_arguments)):
            raise ValueError("it changes nothing; give a probe, env, pins or launcher")
        return self

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        """Write it as `repro try --than` reads it: launcher=python args='--batch 8'."""
        settings: dict[str, str] = {}
        if self.probe:
            settings["probe"] = str(self.probe).removeprefix(":")
        if self.launcher:
            settings["launcher"] = self.launcher
        for key, words in (("args", self.args), ("launcher_args", self.launcher_args)):
            if words is not None:
                settings[key] = shlex.join(words)
        for key, mapping in (("env", self.env), ("pins", self.pins)):
            if mapping:
                settings[key] = shlex.join(name if text is None else f"{name}={text}" for name, text in mapping.items())
        return " ".join(f"{key}={shlex.quote(text)}" for key, text in settings.items())


def parse_override(text: str) -> dict[str, Any]:
    """Read the form that `str(override)` writes, and return a recipe's keys. Raises ValueError if it is not one."""
    keys: dict[str, Any] = {}
    for setting in shlex.split(text):
        key, equals, content = setting.partition("=")
        if not equals or key not in Override.model_fields:
            raise ValueError(f'"{setting}" is not KEY=VALUE with one of the keys {", ".join(Override.model_fields)}')
        if key in ("args", "launcher_args"):
            keys[key] = shlex.split(content)
        elif key in ("env", "pins"):
            pairs = [word.partition("=") for word in shlex.split(content)]
            keys[key] = {name: value if has_value else None for name, has_value, value in pairs}
        else:
            keys[key] = content
    return keys
