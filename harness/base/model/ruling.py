"""A maintainer's decision on an answer."""

from typing import Literal

from .values import value

# Stands for the digest of a probe that is the report's own code, which the harness may draft anew at any time.
REPORTS_OWN = "from the report"


@value
class Ruling:
    """That a change is the fix, or that an answer is dismissed. It lapses when what it was made on changes."""

    ruling: Literal["accepted", "dismissed"]
    issue: str | None = None
    """Its address, if the report is an issue."""
    title: str = ""
    about: str = ""
    """What was ruled on, for people."""
    release: str | None = None
    """The release whose change is accepted as the fix."""
    code: str = ""
    """A digest of the report's code."""
    results: str = ""
    """A digest of the results that the report pastes and expects."""
    probe: str = ""
    """A digest of the probe and its symptom, or REPORTS_OWN."""
    day: str = ""

    @property
    def is_dismissal(self) -> bool:
        return self.ruling == "dismissed"
