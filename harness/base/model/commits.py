"""The result of bisecting a repository's commits."""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import Field

from .cell import Cell
from .values import value

# A commit's full hash, in SHA-1 or SHA-256.
Hash = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
# What the commit that is searched for did to the bug.
CommitEffect = Literal["introduced", "fixed"]
# Why a search names no commit:
#   no-tag: the repository has no tag for one of the two releases.
#   ends-disagree: built from source, the two ends do not give the verdicts that the search expects.
#   other-branch: a commit that does not descend from the old end already gives the new end's verdict.
#   hidden: it is one of several commits, and some of those give no verdict.
#   too-rare: the bug is so rare that clean runs cannot rule it out.
NoCommitReason = Literal["no-tag", "ends-disagree", "other-branch", "hidden", "too-rare"]


@value
class Commit:
    """A git commit, as the pages show it."""

    hash: Hash
    title: str
    date: str
    link: str | None = None
    """The URL of its web page."""


@value
class CommitSearch:
    """One search for the commit that introduced or fixed a bug, in one series."""

    turn: CommitEffect
    """Whether it looked for the commit that introduced the bug, or for the one that fixed it."""
    series: Cell
    """A cell of the series that was searched."""
    old: str
    new: str
    """The two ends: releases, or the refs that the user gave."""
    recipe_part: str
    """The recipe's part of the series' fingerprint. The search expires when that changes."""
    fingerprints: tuple[str, str] | None = None
    """The fingerprints of the clean and the affected release, if the ends are releases."""
    commit: Commit | None = None
    """The commit that was found. It is set only if the commit and its parents were run, with different verdicts."""
    hindrance: NoCommitReason | None = None
    """Why no commit was found."""
    detail: str = ""
    """More about the hindrance, such as the release that has no tag."""
    suspects: tuple[Commit, ...] = ()
    """The first and the last of the commits that it may be, if commits without a verdict hide it."""
    suspect_count: int = 0
    changed: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    """The dependencies of which the commit requires another version than its parent, with both versions."""
    commit_count: int = 0
    """How many commits lie between the two ends."""
    tried: int = 0
    """How many commits were run."""
