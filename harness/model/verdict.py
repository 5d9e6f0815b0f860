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
