"""What a framework needs around a report's code. Each has a module, and a line in the table."""

from collections.abc import Callable

from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport

from . import django, languages, launchers, linters, plotting, pytest, sphinx, sympy

# A frame takes a report, its subject and the readings so far, and returns them changed, or as they are.
Frame = Callable[[ParsedReport, str, list[Interpretation]], list[Interpretation]]
FRAMES: list[Frame] = [one.frame for one in (languages, django, pytest, sphinx, linters, plotting, sympy, launchers)]


def framed(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    for frame in FRAMES:
        interpretations = frame(parsed, subject, interpretations)
    return interpretations
