"""A cell: one combination of versions, Python, launcher, variant, environment and `as_of`, on one architecture."""

from collections.abc import Hashable
from dataclasses import field, fields, replace
from typing import Any

from packaging.version import Version

from .python import AUTO
from .values import value

# The version of a subject that has no releases, and is only built from source.
UNRELEASED = "0.0.0.dev0"
VARIANTS = ("cpu", "cuda", "cuda-sim")
# What every page calls the variant "cuda-sim".
SIMULATED_GPUS = "simulated GPUs"


@value
class Cell:
    """One environment in which a probe runs, such as accelerate 1.16.0 on Python 3.12 under torchrun:2.

    The fields are its axes. Cells that differ only in the subject's version form a series: one column of the table.
    """

    versions: dict[str, str]
    """The version of each package of the matrix. The subject comes first."""
    python: str
    launcher: str
    """How the probe is started, such as "python" or "torchrun:2"."""
    variant: str
    """One of VARIANTS."""
    env: dict[str, str | None] = field(default_factory=dict)
    """Environment variables. None means unset."""
    as_of: str
    """The date at which dependencies are resolved: "release" for the subject's release date, "latest", or a day."""
    workaround: str | None = None
    """The name of the recipe's workaround that is applied."""
    candidate: str | None = None
    """The name of the patch, branch or commit that is installed in place of the release."""
    held: dict[str, str] | None = None
    """The dependency versions to use, in an experiment that looks for the cause of a bug. None in any other cell.

    They come from other cells. It is empty in an experiment that changes only the Python.
    """
    arch: str
    auto_python: bool = False
    """Whether the harness picks the Python for each release. `python` is "auto" until it has."""
    prepared_with: dict[str, str] = field(default_factory=dict)
    """The releases that the recipe's `prepare` runs with."""

    @property
    def subject(self) -> str:
        """The name of the package whose bug is tested."""
        return next(iter(self.versions))

    @property
    def version(self) -> str:
        """The subject's version."""
        return self.versions[self.subject]

    @property
    def order(self) -> Version:
        """The subject's version in a form that sorts by PEP 440."""
        return Version(self.version)

    @property
    def python_axis(self) -> str:
        """The Python that the recipe asks for. It stays "auto" after one was picked."""
        return AUTO if self.auto_python else self.python

    @property
    def is_plain(self) -> bool:
        """Whether this is a release as published, and not a workaround, a candidate or an experiment."""
        return self.workaround is None and self.candidate is None and self.held is None

    @property
    def is_simulated(self) -> bool:
        """Whether the cell runs on simulated GPUs."""
        return self.variant == "cuda-sim"

    @property
    def is_remedy(self) -> bool:
        """Whether the cell tries a workaround or a candidate."""
        return self.workaround is not None or self.candidate is not None

    @property
    def series(self) -> Hashable:
        """A key that is equal for all cells of one series, and for their workarounds, candidates and experiments."""
        return (
            tuple(sorted(self._other_versions())),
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
        """A key that identifies the cell in a record."""
        held = None
        if self.held is not None:
            held = tuple(sorted(self.held.items()))
        return self.subject, self.order, self.series, self.workaround, self.candidate, held

    def _other_versions(self) -> list[tuple[str, str]]:
        """Return the name and version of each package except the subject."""
        return list(self.versions.items())[1:]

    def axes(self) -> dict[str, Any]:
        """Return the fields of `Cell` by name, without those that a subclass adds."""
        return {axis.name: getattr(self, axis.name) for axis in fields(Cell)}

    def but(self, **changes: Any) -> "Cell":
        """Return a copy with some axes changed. It is always a `Cell`, so an `Entry` loses its result."""
        return replace(Cell(**self.axes()), **changes)

    def at(self, version: str) -> "Cell":
        """Return the cell of this series for another release of the subject."""
        return self.but(versions={**self.versions, self.subject: version}, python=self.python_axis)

    def choices(self) -> dict[str, str]:
        """Return the axes of the cell's series, under the names that `--where` uses."""
        choices = {name: text or "" for name, text in self.env.items()}
        choices.update(self._other_versions())
        choices.update(python=self.python_axis, launcher=self.launcher, variant=self.variant, as_of=self.as_of)
        for name, version in self.prepared_with.items():
            choices[f"prepare-{name}"] = version
        return choices

    def traits(self) -> dict[str, str]:
        """Return a label for each axis of the cell's series, such as {"@python": "Python 3.12", "$A": "A=1"}.

        The first character of a key keeps a package, a variable and an axis of the same name apart.
        """
        traits = {name: f"{name} {version}" for name, version in self._other_versions()}
        traits["@python"] = f"Python {self.python_axis}"
        traits["@launcher"] = self.launcher
        traits["@variant"] = SIMULATED_GPUS if self.is_simulated else self.variant
        for name, text in self.env.items():
            traits[f"${name}"] = f"{name} unset" if text is None else f"{name}={text}"
        for name, version in self.prepared_with.items():
            traits[f"<{name}"] = f"prepared with {name} {version}"
        traits["@as_of"] = f"as of {self.as_of}"
        traits["@arch"] = self.arch
        return traits

    def describe(self) -> str:
        """Name the cell for a reader, without the defaults: "accelerate 1.16.0, Python 3.12, torchrun:2"."""
        defaults = ("python", "cpu", "as of release", self.arch)
        traits = self.traits()
        traits["@python"] = f"Python {self.python}"
        parts = [f"{self.subject} {self.version}"]
        parts += [trait for trait in traits.values() if trait not in defaults]
        if self.workaround:
            parts.append(f"workaround {self.workaround}")
        if self.candidate:
            parts.append(f"candidate {self.candidate}")
        if self.held:
            parts.append("dependencies pinned to find the cause")
        elif self.held is not None:
            parts.append("rerun to find the cause")
        return ", ".join(parts)
