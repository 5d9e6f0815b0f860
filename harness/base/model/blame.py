"""The result of the experiments that find out whether the subject or a dependency causes a bug."""

from dataclasses import dataclass, field

from .verdict import Verdict

# Takes the place of a package's name when the Python version is the cause.
PYTHON = "Python"
# For each package, its version on the clean side and on the affected side. None means that it is not installed.
Changes = dict[str, tuple[str | None, str | None]]


@dataclass(frozen=True)
class Culprit:
    """The package that makes the difference between a clean cell and an affected one. It is stored as a `Blame`."""

    package: str | None
    """The subject, a dependency, PYTHON, or None if the experiments could not tell."""
    good: str | None = None
    """The package's version without the bug. None if it is not installed there."""
    bad: str | None = None
    """The package's version with the bug. None if it is not installed there."""
    needs_subject: bool = False
    """Whether the dependency causes the bug only together with the affected release of the subject."""
    follows_dependencies: bool = False
    """Whether changing the dependencies changes the verdict, even if no single one could be named."""
    unequal: tuple[str, ...] = ()
    """Packages that could not get the same version on both sides, because a release requires another."""
    unjudged: tuple[str, ...] = ()
    """The package's releases between `good` and `bad`, which gave no verdict."""
    brought_along: Changes = field(default_factory=dict)
    """The other packages that change when this one goes from `good` to `bad`."""
    exchanged: tuple[Verdict | None, ...] = ()
    """The verdicts of the clean and the affected release, each run with the other's dependencies."""
    no_common_python: bool = False
    """Whether the two sides ran on different Pythons, and none was found on which both give a verdict."""
