"""The table that runs fill and the gate reads: a row for each statement, and a column for each release that was run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from packaging.version import Version

from ..reading.evidence import Proof
from ..reading.outcomes import Did

# Where a program is run: on a release, or on the commit with this hash.
Place = Version | str


@dataclass(frozen=True)
class Row:
    """One statement, and what the report says of it."""

    code: str
    author: Literal["reporter", "witness", "helper"] = "reporter"
    """A witness is anybody else who shows the bug, a model included. A helper gives advice or a workaround."""
    pasted: str = ""
    """The result that stands right below it."""
    wished: str = ""
    """The value or the error that the report asks of this very statement."""
    is_called_wrong: bool = False
    """Whether the report describes its outcome on the reporter's release as wrong."""
    is_typed: bool = True
    """False for code that was found in prose, or added to show a result."""


@dataclass(frozen=True)
class Result:
    """What a statement did on one release, held against the report."""

    did: Did
    pasted: Proof | None = None
    is_wished: bool = False
    versions: frozenset[str] = frozenset()
    """Those of the packages and the Python that it ran with."""


@dataclass(frozen=True)
class Column:
    runs: int
    """0 for a release that cannot be installed."""
    results: Mapping[int, Result] = field(default_factory=dict)
    """By row. A statement that was not reached, or that differs from run to run, has none."""


@dataclass(frozen=True)
class Topic:
    """What the report as a whole is about."""

    words: frozenset[str] = frozenset()
    errors: frozenset[str] = frozenset()
    """The classes of the errors that it pastes."""
    has_loose_wish: bool = False
    """Whether it wishes for a value or an error, and does not say of which statement."""
    is_time: bool = False
    """A hang, or slowness."""
    is_wording: bool = False
    """The words of a message."""


@dataclass(frozen=True, kw_only=True)
class Table:
    rows: tuple[Row, ...]
    topic: Topic = Topic()
    start: Place
    """Where the report's program was found to do what the report says, or else the reporter's release."""
    later: tuple[Version, ...] = ()
    """The releases after the start, oldest first."""
    before: Version | None = None
    """A release that the report sets against its own, as in "since the upgrade from 1.0"."""
    is_before_good: bool = False
    """Whether the report says that the bug is not there."""
    last_seen: Version | None = None
    """The newest release on which anybody in the thread saw the bug."""
    head: str | None = None
    columns: Mapping[Place, Column] = field(default_factory=dict)
    cleared: frozenset[int] = frozenset()
    """The rows whose change was found to be the doing of a dependency, or of the Python."""
