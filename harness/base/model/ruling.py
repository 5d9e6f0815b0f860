"""A maintainer's word on an answer."""

from typing import Literal

from .values import value


@value
class Ruling:
    ruling: Literal["accepted", "dismissed"]
    issue: str | None = None
    """Its address, if the report is an issue."""
    title: str = ""
    about: str = ""
    """What was ruled on, for people."""
    release: str | None = None
    """The release whose change is accepted as the fix."""
    code: str = ""
    """A digest of the report's code. The ruling lapses when that changes."""
    day: str = ""
