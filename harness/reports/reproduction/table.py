"""The table that runs fill and the gate reads: a row for each statement, and a column for each release that was run."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from packaging.version import Version

from harness.recipes.syntax.names import binds
from harness.reports.parsing.outcomes import StatementOutcome
from harness.reports.parsing.output_matcher import OutputMatch

# Where a program is run: on a release, or on the commit with this hash.
Revision = Version | str
# A witness is anybody else who shows the bug, a model included. A helper gives advice or a workaround, or prepares.
Author = Literal["reporter", "witness", "helper"]


@dataclass(frozen=True)
class Row:
    """One statement, and what the report says of it."""

    code: str
    author: Author = "reporter"
    pasted: str = ""
    """The result that stands right below it."""
    wished: str = ""
    """The value or the error that the report asks of this very statement."""
    is_called_wrong: bool = False
    """Whether the report describes its outcome on the reporter's release as wrong."""
    is_typed: bool = True
    """False for code that was found in prose, or added to show a result."""
    may_be_right: bool = False
    """Whether its pasted error may be the right behaviour, shown for contrast with another statement."""


@dataclass(frozen=True)
class Result:
    """What a statement did on one release, held against the report."""

    did: StatementOutcome
    pasted: OutputMatch | None = None
    is_wished: bool = False
    versions: frozenset[str] = frozenset()
    """Those of the packages and the Python that it ran with."""
    meets: frozenset[int] = frozenset()
    """Which lines of the topic's loose wishes it gives."""

    @property
    def has_failed(self) -> bool:
        """Whether it failed as the report shows."""
        return bool(self.pasted and self.pasted.is_failure)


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
    loose_wishes: int = 0
    """How many errors and lines of output it expects without saying of which statement."""
    is_time: bool = False
    """A hang, or slowness."""
    is_wording: bool = False
    """The words of a message."""


@dataclass(frozen=True, kw_only=True)
class Table:
    rows: tuple[Row, ...]
    topic: Topic = Topic()
    start: Revision
    """Where the report's program was found to do what the report says, or else the reporter's release."""
    later: tuple[Version, ...] = ()
    """The releases after the start, oldest first."""
    before: Version | None = None
    """A release that the report sets against its own, as in "since the upgrade from 1.0"."""
    is_before_good: bool = False
    """Whether the report says that the bug is not there."""
    last_seen: Version | None = None
    """The newest release on which anybody in the thread saw the bug."""
    horizon: Version | None = None
    """The last release in which a change of an outcome that nobody pasted may still be the answer to the report."""
    head: str | None = None
    errors_not_shown: tuple[str, ...] = ()
    """The errors that the report pastes, and that no statement gives at the start."""
    columns: Mapping[Revision, Column] = field(default_factory=dict)
    cleared: frozenset[int] = frozenset()
    """The rows whose change was found to be the doing of a dependency, or of the Python."""

    def result(self, row: int, revision: Revision | None = None) -> Result:
        """Return what a row did in a column that was run, or else at the start."""
        return self.columns[revision or self.start].results[row]

    @property
    def tried(self) -> dict[int, Result]:
        """What the statements did at the start, but for helpers' and those that never got to try anything."""
        own = {row: one for row, one in self.columns[self.start].results.items() if self.rows[row].author != "helper"}
        # A name that a release lacks is the bug itself if the report pastes that very error.
        return {
            row: one for row, one in own.items() if not one.did.lacks or (one.did.lacks == "a name" and one.has_failed)
        }

    @property
    def waiting(self) -> list[int]:
        """The reporter's own rows that lack, at the start, only a name which a failing statement would have set."""
        unset: set[str] = set()
        found = []
        for row, result in sorted(self.columns[self.start].results.items()):
            missing = re.match(r"NameError: name '(\w+)'", result.did.text) if result.did.lacks else None
            is_own = self.rows[row].is_typed and self.rows[row].author != "helper"
            is_waiting = bool(missing and missing[1] in unset and is_own)
            if is_waiting:
                found.append(row)
            if is_waiting or result.has_failed:
                unset |= binds(self.rows[row].code)
        return found

    @property
    def has_failed(self) -> bool:
        return any(one.has_failed for one in self.tried.values())

    @property
    def shown(self) -> list[int]:
        """The rows that do at the start what the report pastes or objects to, or whose own check fails."""
        open_ones = {row: one for row, one in self.tried.items() if not one.is_wished}
        return [
            row
            for row, one in open_ones.items()
            if one.pasted or self.rows[row].is_called_wrong or one.did.raised_by == "check"
        ]

    @property
    def unmatched(self) -> list[int]:
        """The reporter's rows that have a pasted result, and do something else at the start, or only a part of it."""

        def is_unmatched(row: Row, result: Result | None) -> bool:
            if result and (result.pasted or result.is_wished):
                return bool(result.pasted and result.pasted.is_partial)
            return bool(row.pasted)

        results, own = (
            self.columns[self.start].results,
            (pair for pair in enumerate(self.rows) if pair[1].author == "reporter"),
        )
        return [number for number, row in own if is_unmatched(row, results.get(number))]
