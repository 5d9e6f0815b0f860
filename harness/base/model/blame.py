"""What the experiments at a boundary showed."""

from dataclasses import dataclass, field

from .verdict import Verdict

PYTHON = "Python"
# For each package, its version on the clean side and on the affected one; None where it is absent.
Changes = dict[str, tuple[str | None, str | None]]


@dataclass(frozen=True)
class Culprit:
    package: str | None
    """The subject, a dependency, PYTHON, or None where the experiments could not tell."""
    good: str | None = None
    bad: str | None = None
    needs_subject: bool = False
    follows_dependencies: bool = False
    unequal: tuple[str, ...] = ()
    """Packages that could not be held equal, since a release requires otherwise."""
    unjudged: tuple[str, ...] = ()
    """Releases of the package between `good` and `bad`."""
    brought_along: Changes = field(default_factory=dict)
    exchanged: tuple[Verdict | None, ...] = ()
    """The verdicts of the clean and the affected release, each with the other's dependencies."""

    no_common_python: bool = False
