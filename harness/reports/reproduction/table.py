"""The table that runs fill and the gate reads: a row for each statement, and a column for each release that was run.

Rows are referred to by their numbers. The first column is the *start*: the release on which the report's code was found
to do what the report says. Every other column is compared with it.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from packaging.version import Version

from harness.base.model.observation import ObservedError
from harness.recipes.syntax.names import names_bound_by
from harness.reports.parsing.outcomes import StatementOutcome
from harness.reports.parsing.output_matcher import OutputMatch

# Where a program is run: on a release, or on the commit with this hash.
Revision = Version | str

# Whose statement a row is. A witness is anybody but the reporter who shows the bug, and may be a supplied probe.
# A helper's statement is advice or a workaround, or only prepares for other statements.
Author = Literal["reporter", "witness", "helper"]

_UNDEFINED_NAME = re.compile(r"NameError: name '(\w+)'")


def describe_revision(revision: Revision) -> str:
    """Return a text such as "1.2" or "commit 0123456789"."""
    if isinstance(revision, Version):
        return str(revision)
    return f"commit {revision[:10]}"


def has_output(outcome: StatementOutcome) -> bool:
    """Say whether a statement printed something, raised an error, or gave a value other than None."""
    return outcome.text not in ("", "None")


@dataclass(frozen=True)
class Row:
    """One statement, and what the report says about it."""

    code: str
    author: Author = "reporter"
    pasted: str = ""
    """The result that the report shows right below the statement."""
    expected: str = ""
    """The value or the error that the report expects of this statement."""
    is_called_wrong: bool = False
    """Whether the report says that its outcome on the reporter's release is wrong."""
    is_typed: bool = True
    """False for code that was found in prose, or that was added to show a result."""
    may_be_right: bool = False
    """Whether its pasted error may be the right behaviour, shown for contrast with another statement."""


@dataclass(frozen=True)
class Result:
    """What a statement did on one release, and how that compares with the report."""

    outcome: StatementOutcome
    pasted: OutputMatch | None = None
    """The part of the outcome that the report shows too, if any."""
    is_expected: bool = False
    """Whether the report gives this outcome as the right one."""
    versions: frozenset[str] = frozenset()
    """The versions of the packages and of the Python that it ran with."""
    loose_lines_met: frozenset[int] = frozenset()
    """The numbers of the topic's loose expected results that this outcome gives."""

    @property
    def fails_as_reported(self) -> bool:
        """Whether it gave an error, crash, hang or warning that the report shows."""
        return bool(self.pasted and self.pasted.is_failure)

    @property
    def pasted_lines(self) -> tuple[str, ...]:
        """The lines of a command's output that the report shows too."""
        if not self.pasted:
            return ()
        return self.pasted.lines

    @property
    def main_error(self) -> ObservedError | None:
        """The error or warning that the report shows too, or else the outcome's own error."""
        if self.pasted and self.pasted.error:
            return self.pasted.error
        return self.outcome.error


@dataclass(frozen=True)
class Column:
    """What the statements did on one release."""

    runs: int
    """0 for a release that cannot be installed."""
    results: Mapping[int, Result] = field(default_factory=dict)
    """By row. A statement that was not reached, or that differs from run to run, has no result."""


@dataclass(frozen=True)
class Topic:
    """What the report as a whole is about."""

    words: frozenset[str] = frozenset()
    """The words of its prose."""
    errors: frozenset[str] = frozenset()
    """The classes of the errors that it pastes."""
    loose_expectations: int = 0
    """The number of *loose* expected results: errors and lines of output that it expects of no particular statement."""
    is_about_time: bool = False
    """Whether it reports a hang or slowness."""
    is_about_wording: bool = False
    """Whether it objects to the words of a message."""


@dataclass(frozen=True, kw_only=True)
class Table:
    """All that the gate knows of a report: its statements, the releases, and the runs so far."""

    rows: tuple[Row, ...]
    topic: Topic = Topic()
    start: Revision
    """Where the report's program was found to do what the report says, or else the reporter's release."""
    later: tuple[Version, ...] = ()
    """The releases after the start, oldest first."""
    before: Version | None = None
    """An earlier release that the report compares with its own, as in "since the upgrade from 1.0"."""
    is_before_good: bool = False
    """Whether the report says that the release `before` does not have the bug."""
    last_seen: Version | None = None
    """The newest release on which anybody in the thread saw the bug."""
    horizon: Version | None = None
    """The last release in which a change of an outcome that nobody pasted may still be related to the report."""
    head: str | None = None
    """The newest unreleased commit, if the user asked for it and it is not the start."""
    errors_not_shown: tuple[str, ...] = ()
    """The errors that the report pastes, and that no statement gives at the start."""
    columns: Mapping[Revision, Column] = field(default_factory=dict)
    ignored_rows: frozenset[int] = frozenset()
    """The rows that are ignored, because a dependency or the Python was found to cause their change."""

    def result(self, row: int, revision: Revision | None = None) -> Result:
        """Return what a row did in a column that was run. By default, that is the start."""
        return self.columns[revision or self.start].results[row]

    def results_of(self, row: int) -> dict[Revision, Result]:
        """Return what a row did in each column in which it has a result."""
        return {revision: column.results[row] for revision, column in self.columns.items() if row in column.results}

    @property
    def start_results(self) -> Mapping[int, Result]:
        """What the statements did at the start, by row."""
        return self.columns[self.start].results

    @property
    def newest_release_run(self) -> Version | None:
        """The newest release after the start that has been run so far."""
        releases_run = [release for release in self.later if release in self.columns and self.columns[release].runs]
        return max(releases_run, default=None)

    @property
    def attempted(self) -> dict[int, Result]:
        """The results at the start, without helpers' statements and those that lacked something that they need."""
        attempted = {}
        for row, result in self.start_results.items():
            if self.rows[row].author == "helper":
                continue
            # A name that a release lacks is the bug itself, if the report pastes that very error.
            lack_is_the_bug = result.outcome.lacks == "a name" and result.fails_as_reported
            if not result.outcome.lacks or lack_is_the_bug:
                attempted[row] = result
        return attempted

    @property
    def blocked_rows(self) -> list[int]:
        """The rows that lack, at the start, only a name which a failing statement would have set.

        If `x = f()` fails as reported, `x.size` is blocked. Helpers' rows and code from prose are left out.
        """
        unset_names: set[str] = set()
        blocked = []
        for number, result in sorted(self.start_results.items()):
            row = self.rows[number]
            is_blocked = row.is_typed and row.author != "helper" and _undefined_name(result.outcome) in unset_names
            if is_blocked:
                blocked.append(number)
            if is_blocked or result.fails_as_reported:
                unset_names |= names_bound_by(row.code)
        return blocked

    @property
    def fails_as_reported(self) -> bool:
        """Whether some statement gives, at the start, an error, crash, hang or warning that the report shows."""
        return any(result.fails_as_reported for result in self.attempted.values())

    @property
    def rows_as_reported(self) -> list[int]:
        """The rows that do at the start what the report pastes or calls wrong, or whose own check fails."""
        rows = []
        for row, result in self.attempted.items():
            if result.is_expected:
                continue
            if result.pasted or self.rows[row].is_called_wrong or result.outcome.raised_by == "check":
                rows.append(row)
        return rows

    @property
    def unmatched_rows(self) -> list[int]:
        """The reporter's rows that have a pasted result, and give something else at the start, or only a part of it."""
        return [
            number
            for number, row in enumerate(self.rows)
            if row.author == "reporter" and _is_unmatched(row, self.start_results.get(number))
        ]


def _undefined_name(outcome: StatementOutcome) -> str | None:
    """Return the name that a statement lacked, if it ended with a NameError."""
    match = _UNDEFINED_NAME.match(outcome.text)
    if outcome.lacks and match:
        return match[1]
    return None


def _is_unmatched(row: Row, result: Result | None) -> bool:
    if result and result.pasted:
        return result.pasted.is_partial
    if result and result.is_expected:
        return False
    return bool(row.pasted)
