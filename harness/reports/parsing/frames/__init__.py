"""Frames: what a framework or a tool needs around a report's code, such as Django's settings or a Sphinx project.

To add one, write a module with a function `frame`, and list it in `FRAMES`.
"""

from collections.abc import Callable

from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.parsed import ParsedReport

from . import django, languages, launchers, linters, plotting, pytest, sphinx, sympy

Frame = Callable[[ParsedReport, str, list[Interpretation]], list[Interpretation]]
"""Takes a report, its subject and the interpretations so far. Returns them unchanged if it does not apply."""

FRAMES: list[Frame] = [
    languages.frame,
    django.frame,
    pytest.frame,
    sphinx.frame,
    linters.frame,
    plotting.frame,
    sympy.frame,
    launchers.frame,
]


def apply_frames(parsed: ParsedReport, subject: str, interpretations: list[Interpretation]) -> list[Interpretation]:
    for frame in FRAMES:
        interpretations = frame(parsed, subject, interpretations)
    return interpretations
