"""Which packages of an upgrade broke a project's tests, and with which pins they pass again."""

from dataclasses import field

from .blame import Changes
from .commits import Commit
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
    """Both are None if the search ended before it came to the releases."""
    undecided: tuple[str, ...] = ()
    """The releases between those two, which could not be installed or gave no answer."""
    fixed_in: str | None = None
    cure_moves: Changes = field(default_factory=dict)
    """The other packages that the fixing release requires in another version."""
    broken_again_in: str | None = None
    newest_bad: str | None = None
    """Where there is no fix, the newest release that was seen to break the tests too."""
    requirement: str | None = None
    """What the advice asks of this package."""
    changelog: str | None = None
    commit: Commit | None = None


@value
class Cause:
    """A smallest set of upgraded packages that breaks some tests."""

    packages: tuple[Blamed, ...]
    tests: tuple[str, ...]
    error: str
    """That of the first test."""
    first_tests: tuple[str, ...] = ()
    """The tests that the first bad release breaks, if later releases break more."""
    first_error: str | None = None
    """The error on the first bad release, if that is another one."""
    place: str | None = None
    """The project's own "file:line" that leads to the error."""
    code: str | None = None
    """What stands there."""
    warning: str | None = None
    """The deprecation warning in which the last good release announced it."""
    along: Changes = field(default_factory=dict)
    """What the packages require to be upgraded with them. That alone does not bring this error."""
    report: str | None = None
    """The path of the drafted issue."""


@value
class Fix:
    """The advice, and how the tests went with it."""

    requirements: tuple[str, ...]
    restored: tuple[str, ...] = ()
    """Packages that go back to the good side, which has no release of them: absent, or from git or a path."""
    pins: dict[str, str]
    """The version of every package in that run."""
    changes: Changes = field(default_factory=dict)
    """How those differ from the bad side."""
    verified: bool = False
    """Whether every test of the good side passed in a run of the whole command, within the project's requirements."""
    passed: int = 0
    failing: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    """The project's own requirements that do not allow it."""
    avoids: tuple[Cause, ...] = ()
    """Releases that neither side has, and that were found to break a test on the way."""
    command: str = ""
    """What applies it: commands, or which pins to replace. Each step has a line."""


@value
class Upgrade:
    """The answer of `culprit`."""

    good: str
    bad: str
    python: str = ""
    causes: tuple[Cause, ...] = ()
    fix: Fix | None = None
    nothing_broke: bool = False
    """Whether both sides ran to their end, some test passed, and no failure is only on the bad side."""
    moved: Changes = field(default_factory=dict)
    mixes: int = 0
    """How many sets of packages were run to find the causes, beside the two sides."""
    failing_on_both: tuple[str, ...] = ()
    by_chance: tuple[str, ...] = ()
    unexplained: tuple[str, ...] = ()
    """Tests that the upgrade breaks, and for which no cause could be confirmed."""
    stopped: str | None = None
    """Why there is no cause, or why the search ended early."""
    output: str = ""
    """The end of what the command printed, where that explains `stopped`."""
    notes: tuple[str, ...] = ()
