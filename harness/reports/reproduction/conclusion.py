"""What the gate concludes from a report's table, and why."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from harness.base.model.state import State

from .columns import RowBoundary
from .table import Revision


class Reason(Enum):
    """The rule that decided an answer. `explain.py` has the words for each."""

    ALL_FIXED = auto()
    STILL_FAILS = auto()
    # Why a change is not called a fix.
    NOTHING_KNOWN_WRONG = auto()
    FAILURE_REMAINS = auto()
    RESULT_NOT_KNOWN_RIGHT = auto()
    EXPECTATION_UNMET = auto()
    CHECK_FAILS = auto()
    NEXT_STATEMENT_FAILS = auto()
    SEVERAL_PROGRAMS = auto()
    ERROR_NEVER_SHOWN = auto()
    ERROR_MAY_BE_RIGHT = auto()
    # Why nothing is claimed.
    SEEN_ON_THAT_RELEASE = auto()
    NEWEST_FAILS_OTHERWISE = auto()
    OTHER_STATEMENT_CHANGES = auto()
    PASTED_RESULT_NOT_SEEN = auto()
    GOOD_RELEASE_FAILS_TOO = auto()
    NOTHING_EXPECTED = auto()
    NO_BUG_SHOWN = auto()
    # Decided before or after the gate.
    NAMED_BY_FLAGS = auto()
    NO_RECIPE_AGREES = auto()
    PROBE_MISSES_SUBJECT = auto()
    OUT_OF_RUNS = auto()
    OUT_OF_TIME = auto()


@dataclass(frozen=True)
class Conclusion:
    """What a table allows to be claimed. Rows are given by their numbers."""

    state: State
    reason: Reason
    failures: tuple[int, ...] = ()
    """The rows whose outcomes at the start become the symptoms of a recipe, the most significant first."""
    change: RowBoundary | None = None
    """The earliest change that counts."""
    fix: RowBoundary | None = None
    """Where the whole report is fixed. If the state is open, this is a fix that did not last."""
    right_on: Mapping[int, Revision] = field(default_factory=dict)
    """For each failure, a revision on which its row is known to give the right result, if there is one."""
