"""The four ways in which an investigation can end. Each is saved differently, by `answering/saving.py`."""

from dataclasses import dataclass

from packaging.version import Version

from harness.base.model.record import Change
from harness.base.model.state import State
from harness.reports.parsing.draft import Draft

from .conclusion import Reason
from .context import ReportContext
from .no_claim import NoClaim
from .table import Revision, Table


@dataclass(frozen=True, kw_only=True)
class _Finding:
    context: ReportContext
    state: State
    reason: Reason
    table: Table | None = None
    notes: tuple[str, ...] = ()
    """Lines for the user."""

    @property
    def is_cut_short(self) -> bool:
        return self.reason is Reason.OUT_OF_TIME


@dataclass(frozen=True, kw_only=True)
class RecipeFound(_Finding):
    """The bug has a symptom, and `draft` is the recipe that looks for it."""

    draft: Draft
    start: Revision
    """Where the symptom was seen."""
    hints: tuple[Version, ...] = ()
    """Releases at which the symptom was seen to come or go."""
    ends_on: Revision | None = None
    """The release of the fix, or else of the change."""
    changes: tuple[Change, ...] = ()
    """Both sides of a change that is no fix."""


@dataclass(frozen=True, kw_only=True)
class ChangeFound(_Finding):
    """A statement changes, and there is no recipe for the bug. A maintainer must rule on the change."""

    draft: Draft
    """The shortest program that shows the change. It has no symptom."""
    devices: str = ""
    """What the ranks ran on."""
    failing_statements: tuple[int, ...]
    """The numbers of that program's statements that raise an error on either side."""
    ends_on: Revision | None
    """The release of the change, or of a fix for which no recipe could be made."""
    changes: tuple[Change, ...]
    if_accepted: Draft | None
    """The recipe that watches the change once it is accepted, if one could be made."""


@dataclass(frozen=True, kw_only=True)
class ScriptWithoutBug(_Finding):
    """The user's script showed no bug. It is saved, so that the user can give it a symptom."""

    draft: Draft


@dataclass(frozen=True, kw_only=True)
class NothingFound(_Finding):
    """Nothing is claimed, and nothing is saved."""

    no_claim: NoClaim | None = None
    """What was tried and what is missing. None if the investigation was stopped before it could say that."""


InvestigationResult = RecipeFound | ChangeFound | ScriptWithoutBug | NothingFound
