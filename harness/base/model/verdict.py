"""What a cell's runs come to."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Literal


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    NOT_REPRODUCED = "not-reproduced"
    FLAKY = "flaky"
    OTHER_FAILURE = "other-failure"
    UNTESTABLE = "untestable"


AFFECTED = (Verdict.REPRODUCED, Verdict.FLAKY)


def verdict_of_all(verdicts: Iterable[Verdict | None]) -> Verdict:
    """Sum up one revision's series. A failing run in any of them counts, and it is clean only if it is in all."""
    given = set(verdicts)
    order = (*AFFECTED, Verdict.OTHER_FAILURE, Verdict.UNTESTABLE, Verdict.NOT_REPRODUCED)
    return next(verdict for verdict in order if verdict in given)


Effect = Literal["works", "no-effect", "changes-failure", "inconclusive"]

# The reasons of an untestable cell that lie in its packages, and not in the machine.
CANNOT_BE_INSTALLED = ("no-release", "no-wheel", "python", "conflict", "build")
