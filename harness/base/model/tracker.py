"""What is known of each open issue of a repository."""

from dataclasses import field, replace

from .record import SpanEnds
from .state import State
from .values import value


@value
class Basis:
    """What an answer was made from."""

    repository: str = ""
    listing: str = ""
    """A digest of the issue as the list gives it. While that is the same, its comments are not fetched."""
    report: str = ""
    recipe: str = ""
    drafted: str = ""
    """In a stored row of 0.2, a digest of the recipe as the harness wrote it. A draft now says so itself."""
    code: str = ""
    """A digest of the issue's code, by which a ruling stands or lapses."""
    results: str = ""
    """The same for the results that it pastes and expects."""
    ruling: str = ""
    subject: str = ""
    releases: str = ""
    head: str = ""
    is_forward: bool = False
    """Whether the search for the origin was left out."""
    is_cut_short: bool = False
    """Whether the work on it began, and did not end."""


@value
class IssueAnswer:
    number: int
    title: str
    labels: tuple[str, ...] = ()
    state: State
    introduced_in: str | None = None
    fixed_in: str | None = None
    changed_in: str | None = None
    same_as: int | None = None
    said: str = ""
    """The answer, or why there is none."""
    lacks: str | None = None
    """What is missing, where there is no answer."""
    spans: tuple[SpanEnds, ...] = ()
    place: str | None = None
    """The exception, and where in a package it is raised."""
    verdicts: dict[str, str] = field(default_factory=dict)
    """By release."""
    record: str | None = None
    """The name of its folder in the results."""
    answer: str | None = None
    """A digest of what there is to tell the reporter. Its comment is edited when this changes."""
    commented: str | None = None
    """The `answer` that its comment was last seen to give."""
    comment_id: int | None = None
    basis: Basis = Basis()

    def stands(self, today: Basis) -> bool:
        """Say whether the answer would be made from the same today. Trouble never stands."""
        # An issue with nothing to run has no subject, and so no head matters to it.
        same = replace(today, listing=self.basis.listing, head=today.head if self.basis.subject else self.basis.head)
        # An answer with its origin will do for a call that asks for none.
        same = replace(same, is_forward=self.basis.is_forward and (today.is_forward or not self.record))
        return self.state is not State.TROUBLE and same == self.basis


@value
class Tracker:
    address: str
    name: str
    checked: str
    rows: tuple[IssueAnswer, ...]
