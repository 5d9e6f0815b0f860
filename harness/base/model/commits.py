"""What a search among commits found."""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import Field

from .cell import Cell
from .values import value

Hash = Annotated[str, Field(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})$")]
Turn = Literal["introduced", "fixed"]
# Why a search names no commit.
Hindrance = Literal["no-tag", "ends-disagree", "other-branch", "hidden", "too-rare"]


@value
class Commit:
    hash: Hash
    title: str
    date: str
    link: str | None = None


@value
class CommitSearch:
    turn: Turn
    series: Cell
    old: str
    new: str
    """The two ends: releases, or the refs that the user gave."""
    recipe_part: str
    """The search stands for as long as the recipe's part of the series' fingerprint is this."""
    fingerprints: tuple[str, str] | None = None
    """The fingerprints of the clean and the affected release, if the ends are releases."""
    commit: Commit | None = None
    """Only if it and its parents were run, and disagree."""
    hindrance: Hindrance | None = None
    detail: str = ""
    suspects: tuple[Commit, ...] = ()
    """The first and the last of those that it may be, where commits without an answer hide it."""
    suspect_count: int = 0
    changed: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    """Dependencies that could not be held equal across the commit, since it requires others."""
    commit_count: int = 0
    tried: int = 0
