"""What a framework needs around a report's code. Each has a module, and a line in the table."""

from collections.abc import Callable

from harness.reports.reading.parsed import Parsed
from harness.reports.reading.reading import Reading

from . import django, languages, launchers, linters, plotting, pytest, sphinx, sympy

# A frame takes a report, its subject and the readings so far, and returns them changed, or as they are.
Frame = Callable[[Parsed, str, list[Reading]], list[Reading]]
FRAMES: list[Frame] = [one.frame for one in (languages, django, pytest, sphinx, linters, plotting, sympy, launchers)]


def framed(parsed: Parsed, subject: str, readings: list[Reading]) -> list[Reading]:
    for frame in FRAMES:
        readings = frame(parsed, subject, readings)
    return readings
