"""The verdict on a cell's runs. docs/verdicts.md has the rules."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Literal


class Verdict(StrEnum):
    """What the runs of one cell say about the bug."""

    REPRODUCED = "reproduced"
    """Every run showed the symptom."""
    NOT_REPRODUCED = "not-reproduced"
    """Every run was clean."""
    FLAKY = "flaky"
    """At least one run showed the symptom, and at least one was clean."""
    OTHER_FAILURE = "other-failure"
    """Runs failed in another way, or a control failed."""
    UNTESTABLE = "untestable"
    """The cell cannot be installed or run on this machine."""


# What a workaround or a candidate does to the bug.
Effect = Literal["works", "no-effect", "changes-failure", "inconclusive"]

AFFECTED = (Verdict.REPRODUCED, Verdict.FLAKY)
# The reasons for `untestable` that are caused by the cell's packages, and not by the machine.
CANNOT_BE_INSTALLED = ("no-release", "no-wheel", "python", "conflict", "build")

_PRECEDENCE = (*AFFECTED, Verdict.OTHER_FAILURE, Verdict.UNTESTABLE, Verdict.NOT_REPRODUCED)


def verdict_of_all(verdicts: Iterable[Verdict | None]) -> Verdict:
    """Combine the verdicts of one revision in several series.

    The revision is affected if any series is, and clean only if all are. At least one verdict must not be None.
    """
    present = set(verdicts)
    return next(verdict for verdict in _PRECEDENCE if verdict in present)
