"""A cell: one combination of versions, Python, launcher, variant, environment and `as_of`, on one architecture."""

from collections.abc import Hashable
from dataclasses import field, fields, replace
from typing import Any

from packaging.version import Version

from .python import AUTO
from .values import value

# The version of a subject that is taken from sources alone.
UNRELEASED = "0.0.0.dev0"


@value
class Cell:
    versions: dict[str, str]
    """The subject comes first."""
    python: str
    launcher: str
    variant: str
    env: dict[str, str | None] = field(default_factory=dict)
    as_of: str
    workaround: str | None = None
    candidate: str | None = None
    held: dict[str, str] | None = None
    """The dependencies of another cell, in an experiment that asks whose fault a boundary is."""
    arch: str
    auto_python: bool = False
    """Whether the harness picks the Python for each release. `python` is "auto" until it has."""
    prepared_with: dict[str, str] = field(default_factory=dict)
    """The releases that the recipe's `prepare` runs with."""

    @property
    def subject(self) -> str:
        return next(iter(self.versions))

    @property
    def version(self) -> str:
        return self.versions[self.subject]

    @property
    def order(self) -> Version:
        return Version(self.version)

    @property
    def python_axis(self) -> str:
        return AUTO if self.auto_python else self.python

    @property
    def is_plain(self) -> bool:
        return self.workaround is None and self.candidate is None and self.held is None

    @property
    def is_remedy(self) -> bool:
        return self.workaround is not None or self.candidate is not None

    @property
    def series(self) -> Hashable:
        others = tuple(sorted(list(self.versions.items())[1:]))
        return (
            others,
            self.python_axis,
            self.launcher,
            self.variant,
            tuple(sorted(self.env.items())),
            self.as_of,
            self.arch,
            tuple(sorted(self.prepared_with.items())),
        )

    @property
    def key(self) -> Hashable:
        held = None if self.held is None else tuple(sorted(self.held.items()))
        return self.subject, self.order, self.series, self.workaround, self.candidate, held

    def axes(self) -> dict[str, Any]:
        return {axis.name: getattr(self, axis.name) for axis in fields(Cell)}

    def but(self, **changes: Any) -> "Cell":
        return replace(Cell(**self.axes()), **changes)

    def at(self, version: str) -> "Cell":
        """Return the cell of this series for another release of the subject."""
        return self.but(versions={**self.versions, self.subject: version}, python=self.python_axis)

    def choices(self) -> dict[str, str]:
        """Return the axes of the cell's series, as `--where` names them."""
        named = {"python": self.python_axis, "launcher": self.launcher, "variant": self.variant, "as_of": self.as_of}
        named |= {f"prepare-{name}": version for name, version in self.prepared_with.items()}
        return {name: text or "" for name, text in self.env.items()} | dict(list(self.versions.items())[1:]) | named

    def traits(self) -> dict[str, str]:
        """Return what sets its series apart from others, in words."""
        return {
            **{name: f"{name} {version}" for name, version in list(self.versions.items())[1:]},
            "@python": f"Python {self.python_axis}",
            "@launcher": self.launcher,
            "@variant": self.variant,
            **{f"${name}": f"{name} unset" if text is None else f"{name}={text}" for name, text in self.env.items()},
            **{f"<{name}": f"prepared with {name} {version}" for name, version in self.prepared_with.items()},
            "@as_of": f"as of {self.as_of}",
            "@arch": self.arch,
        }

    def describe(self) -> str:
        usual = ("python", "cpu", "as of release", self.arch)
        traits = self.traits() | {"@python": f"Python {self.python}"}
        words = [f"{self.subject} {self.version}", *(trait for trait in traits.values() if trait not in usual)]
        words += [
            f"{kind} {name}" for kind, name in (("workaround", self.workaround), ("candidate", self.candidate)) if name
        ]
        if self.held is not None:
            words.append("dependencies held")
        return ", ".join(words)
