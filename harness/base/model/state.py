"""What is known of a bug. `try`, a record's claims and a tracker's rows all use these states."""

from enum import StrEnum


class State(StrEnum):
    """The states of a bug, in the order in which a tracker shows them. The values are the stored names."""

    FIXED = "fixed"
    FIXED_ON_MAIN = "fixed-on-main"
    CHANGED = "changed"
    """A release does something else, which is not known to be the fix."""
    OPEN = "open"
    """The newest release has the bug."""
    REPRODUCED = "reproduced"
    """Some release has the bug. No fix is known, and the newest release gives no answer."""
    UNCHANGED = "unchanged"
    """The newest release does what the report pastes, and nothing says what would be right."""
    NOT_SHOWN = "not-shown"
    DECLINED = "declined"
    """There is nothing to run."""
    DISMISSED = "dismissed"
    TROUBLE = "trouble"
    """An infrastructure error kept the bug from getting an answer."""
