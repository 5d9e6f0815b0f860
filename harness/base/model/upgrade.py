"""Which packages of an upgrade broke a project's tests, and with which pins they pass again."""

from dataclasses import field

from .blame import Changes
from .commits import Commit
from .values import value

# The name under which the whole command counts as one more test. It passes if the command exits with status 0.
COMMAND = "the command"


@value
class Blamed:
    """One package of a cause, and the releases of it that broke and fixed the tests."""

    package: str
    good: str | None
    bad: str | None
    """Its version on the good and on the bad side. None means that it is not installed."""
    last_good: str | None = None
    first_bad: str | None = None
    """The releases on either side of the break. Both are None if the search ended before it tried releases."""
    undecided: tuple[str, ...] = ()
    """The releases between those two, which could not be installed or gave no answer."""
    fixed_in: str | None = None
    cure_moves: Changes = field(default_factory=dict)
    """The other packages that the fixing release requires in another version."""
    broken_again_in: str | None = None
    """A release after `fixed_in` that breaks the tests again."""
    newest_bad: str | None = None
    """If there is no fix, the newest release that was seen to break the tests too."""
    requirement: str | None = None
    """The requirement that the advice puts on this package, such as "widget<2"."""
    changelog: str | None = None
    """The URL of the package's changelog."""
    commit: Commit | None = None


@value
class Cause:
    """A smallest set of upgraded packages that breaks some tests."""

    packages: tuple[Blamed, ...]
    tests: tuple[str, ...]
    error: str
    """The error of the first test."""
    first_tests: tuple[str, ...] = ()
    """The tests that the first bad release breaks, if later releases break more."""
    first_error: str | None = None
    """The error on the first bad release, if it differs from `error`."""
    place: str | None = None
    """The project's own "file:line" that leads to the error."""
    code: str | None = None
    """The source code at `place`."""
    warning: str | None = None
    """The deprecation warning in which the last good release announced the change."""
    along: Changes = field(default_factory=dict)
    """Other packages that must be upgraded together with these. Upgrading only those does not cause the error."""
    report: str | None = None
    """The path of the drafted issue."""


@value
class Fix:
    """The advice: requirements that avoid the failures, and the result of the tests with them."""

    requirements: tuple[str, ...]
    restored: tuple[str, ...] = ()
    """Packages that go back to the good side's state, which is not a release: absent, or from git or a path."""
    pins: dict[str, str]
    """The version of every package when the advice is followed."""
    changes: Changes = field(default_factory=dict)
    """How those differ from the bad side."""
    verified: bool = False
    """Whether every test of the good side passed in a run of the whole command, within the project's requirements."""
    passed: int = 0
    """How many tests pass with the advice. It is 0 unless a run has confirmed the advice."""
    failing: tuple[str, ...] = ()
    """The tests that still fail with it."""
    conflicts: tuple[str, ...] = ()
    """The project's own requirements that do not allow it."""
    avoids: tuple[Cause, ...] = ()
    """Releases that neither side has, and that were found to break a test on the way."""
    command: str = ""
    """How to apply it, one step on each line: commands, or which pins to replace."""


@value
class Upgrade:
    """The answer of `culprit`."""

    good: str
    bad: str
    """The names of the two sides: the packages before the upgrade, and after it."""
    python: str = ""
    causes: tuple[Cause, ...] = ()
    fix: Fix | None = None
    nothing_broke: bool = False
    """Whether both sides ran to their end, some test passed, and no failure is only on the bad side."""
    moved: Changes = field(default_factory=dict)
    """The packages that differ between the two sides."""
    mixes: int = 0
    """How many sets of packages were run to find the causes, besides the two sides."""
    failing_on_both: tuple[str, ...] = ()
    by_chance: tuple[str, ...] = ()
    """Flaky tests: they both passed and failed with the same packages."""
    unexplained: tuple[str, ...] = ()
    """Tests that the upgrade breaks, and for which no cause could be confirmed."""
    stopped: str | None = None
    """Why there is no cause, or why the search ended early."""
    output: str = ""
    """The end of what the command printed, if that explains `stopped`."""
    notes: tuple[str, ...] = ()
