"""A maintainer's decision on an answer."""

from typing import Literal

from .values import value

# Replaces the probe's digest if the probe is the report's own code, which the harness may draft again at any time.
PROBE_FROM_REPORT = "from the report"


@value
class Ruling:
    """A decision that a change is the fix, or that an answer is dismissed.

    It expires when the report or the probe that it was made for changes.
    """

    ruling: Literal["accepted", "dismissed"]
    issue: str | None = None
    """The URL of the report, if that is an issue."""
    title: str = ""
    about: str = ""
    """What was decided, in words for whoever reads the file."""
    release: str | None = None
    """The release whose change is accepted as the fix."""
    code: str = ""
    """A digest of the report's code."""
    results: str = ""
    """A digest of the results that the report pastes and expects."""
    probe: str = ""
    """A digest of the probe and its symptom, or REPORTS_OWN."""
    day: str = ""
    """When the ruling was made."""

    @property
    def is_dismissal(self) -> bool:
        return self.ruling == "dismissed"
