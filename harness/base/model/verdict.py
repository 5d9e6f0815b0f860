"""What a cell's runs come to."""

from enum import StrEnum
from typing import Literal


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    NOT_REPRODUCED = "not-reproduced"
    FLAKY = "flaky"
    OTHER_FAILURE = "other-failure"
    UNTESTABLE = "untestable"


AFFECTED = (Verdict.REPRODUCED, Verdict.FLAKY)


Effect = Literal["works", "no-effect", "changes-failure", "inconclusive"]

# The reasons of an untestable cell that lie in its packages, and not in the machine.
CANNOT_BE_INSTALLED = ("no-release", "no-wheel", "python", "conflict", "build")
