"""What is known of a bug. `try`, a record's claims and a tracker's rows all use these states."""

from enum import StrEnum


class State(StrEnum):
    """The states of a bug, in the order in which a tracker shows them. The values are the stored names."""

    FIXED = "fixed"
    FIXED_ON_MAIN = "fixed-on-main"
    """The default branch has a fix that is not released yet."""
    CHANGED = "changed"
    """A release behaves differently, but that is not known to be the fix."""
    OPEN = "open"
    """The newest release has the bug."""
    REPRODUCED = "reproduced"
    """Some release has the bug. No fix is known, and the newest release gives no answer."""
    UNCHANGED = "unchanged"
    """The newest release does what the report pastes, and nothing says what would be right."""
    NOT_SHOWN = "not-shown"
    """The runs did not show the bug."""
    DECLINED = "declined"
    """There is nothing to run."""
    DISMISSED = "dismissed"
    """A maintainer has rejected the answer."""
    TROUBLE = "trouble"
    """An infrastructure error prevented an answer."""
