"""What `triage` knows about each open issue of a repository."""

from dataclasses import field, replace

from .record import SpanEnds
from .state import State
from .values import value


@value
class Basis:
    """Everything that an answer depends on. The issue is answered again when any of it changes."""

    repository: str = ""
    listing: str = ""
    """A digest of the issue as the list of issues gives it. Its comments are fetched only when this changes."""
    report: str = ""
    """A digest of the issue's text with its comments, and of the settings that affect how it is read."""
    recipe: str = ""
    """A digest of the issue's recipe."""
    drafted: str = ""
    """Not used. It is kept so that stored rows open whole."""
    code: str = ""
    """A digest of the issue's code. A ruling expires when it changes."""
    results: str = ""
    """The same for the results that the issue pastes and expects."""
    ruling: str = ""
    """A digest of the issue's ruling."""
    subject: str = ""
    releases: str = ""
    """A digest of the subject's releases."""
    head: str = ""
    """The head commit of the default branch."""
    is_forward: bool = False
    """Whether the search for the release that introduced the bug was skipped."""
    is_cut_short: bool = False
    """Whether the work on the issue was interrupted."""


@value
class IssueAnswer:
    """The answer to one issue: a row of the tracker's page."""

    number: int
    title: str
    labels: tuple[str, ...] = ()
    state: State
    introduced_in: str | None = None
    fixed_in: str | None = None
    changed_in: str | None = None
    same_as: int | None = None
    """The number of another issue with the same `place` and `spans`, which may be a duplicate."""
    said: str = ""
    """The answer in words, or why there is none."""
    lacks: str | None = None
    """What is missing, if there is no answer."""
    spans: tuple[SpanEnds, ...] = ()
    place: str | None = None
    """The exception, and where in a package it is raised."""
    verdicts: dict[str, str] = field(default_factory=dict)
    """The verdict of each release."""
    record: str | None = None
    """The name of its folder in the results."""
    answer: str | None = None
    """A digest of what there is to tell the reporter. Our comment is edited when this changes."""
    commented: str | None = None
    """The value of `answer` that our comment was last seen to have."""
    comment_id: int | None = None
    basis: Basis = Basis()

    def stands(self, today: Basis) -> bool:
        """Say whether the answer still applies, given today's basis. An infrastructure error is always retried."""
        if self.state is State.TROUBLE:
            return False
        # The listing only decides whether the comments are fetched.
        comparable = replace(today, listing=self.basis.listing)
        # An issue with nothing to run has no subject, so a new head does not matter to it.
        if not self.basis.subject:
            comparable = replace(comparable, head=self.basis.head)
        # A complete answer also serves a call with --forward. Without a record, there was no search to skip.
        needs_skipped_search = self.basis.is_forward and not today.is_forward and bool(self.record)
        if needs_skipped_search:
            return False
        return replace(comparable, is_forward=self.basis.is_forward) == self.basis


@value
class Tracker:
    """The answers to a repository's open issues."""

    address: str
    """The repository's URL."""
    name: str
    checked: str
    """When it was last triaged."""
    rows: tuple[IssueAnswer, ...]
