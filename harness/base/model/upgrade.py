"""Which packages of an upgrade broke a project's tests."""

from dataclasses import field

from .commits import Commit
from .culprit import Changes
from .values import value


@value
class Blamed:
    """One package of a cause."""

    package: str
    good: str | None
    bad: str | None
    """What the two sides have of it; None where it is absent."""
    last_good: str | None = None
    first_bad: str | None = None
    undecided: tuple[str, ...] = ()
    """The releases between those two, which could not be installed or failed in another way."""
    fixed_in: str | None = None
    cure_moves: Changes = field(default_factory=dict)
    """The other packages that the cure requires in another version."""
    newest_bad: str | None = None
    """The newest release that was seen to break the tests too."""
    requirement: str | None = None
    """The line to add to the project's requirements."""
    commit: Commit | None = None


@value
class Cause:
    """A smallest set of moved packages that breaks some tests."""

    packages: tuple[Blamed, ...]
    tests: tuple[str, ...]
    error: str
    along: Changes = field(default_factory=dict)
    """What the packages require to move with them. That breaks nothing by itself."""
    report: str | None = None
    """The path of the drafted issue."""


@value
class Upgrade:
    good: str
    bad: str
    python: str = ""
    causes: tuple[Cause, ...] = ()
    moved: Changes = field(default_factory=dict)
    mixes: int = 0
    """How many sets of packages were run to find the causes, beside the two sides."""
    failing_on_both: tuple[str, ...] = ()
    by_chance: tuple[str, ...] = ()
    unexplained: tuple[str, ...] = ()
    """Tests that the upgrade breaks, and for which no cause could be confirmed."""
    stopped: str | None = None
    """Why there was nothing to search for."""
    output: str = ""
    """The end of what the good side printed, if it fails too."""
    notes: tuple[str, ...] = ()
