"""What the runs of a report's readings can come to."""

from dataclasses import dataclass

from packaging.version import Version

from ..model.record import Change
from ..reading.draft import Draft
from ..reading.outcomes import Did
from .bench import Place


@dataclass(frozen=True)
class Confirmed:
    """A draft whose symptom was seen."""

    draft: Draft
    place: Place
    hints: tuple[Version, ...] = ()
    """Releases at which the symptom was seen to come or go."""
    changes: tuple[Change, ...] = ()
    """Where a value only changes its order or format, which bounds no span."""


@dataclass(frozen=True)
class Changed:
    """Nothing in the report says which outcome is wrong, but a release changes one."""

    draft: Draft
    changes: tuple[Change, ...]
    old: Did
    """What the first of those statements did on the reporter's side."""
    is_shown: bool
    """Whether some statement failed as the report shows."""


@dataclass(frozen=True)
class Attempt:
    """What a reading did in one place. With no `did`, `obstacle` says why it could not run."""

    where: str
    statement: str = ""
    did: Did | None = None
    obstacle: str = ""


@dataclass(frozen=True)
class NotShown:
    attempts: tuple[Attempt, ...]
    read: tuple[str, ...] = ()
    contradicted_by: Version | None = None
    """A release that the report calls good, and that does the same."""
    is_cut_short: bool = False


Finding = Confirmed | Changed | NotShown
