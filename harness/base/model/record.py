"""The record of a recipe, as values. Every table and page is drawn from it; docs/record.md describes the fields."""

import re
from dataclasses import field
from typing import Literal

from .cell import Cell
from .commits import CommitSearch, Hash
from .observation import Run
from .ruling import Ruling
from .sandbox import Sandbox
from .trial import Trial
from .values import value
from .verdict import AFFECTED, Effect, Verdict

FORMAT = 1
# Raise this when a run is watched or judged in a new way. Cells that older rules judged are then stale.
RULES = 3


@value
class Outcome:
    """How the runs of a cell ended, where that is more than its verdict says."""

    kind: Literal["right", "value", "restyled", "error", "partial", "unchecked"]
    """right: what `instead_of` names.
    value, error: another one.
    restyled: the symptom's values in another order or format.
    partial: some statements of a session show their symptom, and others do not.
    unchecked: the run is clean, but the recipe says that it leaves a part of the report unchecked.
    """
    text: str


@value
class Control:
    name: str
    passed: bool
    detail: str = ""
    run: Run | None = None


@value
class Ratio:
    """A cell's time or memory over its baseline's: the median of the pairs, and an interval for it."""

    median: float
    low: float
    high: float


@value
class Baseline:
    """The release that a cell was compared with."""

    version: str
    lock: str
    runs: tuple[Run, ...]


@value
class Evidence:
    lock: str
    """The name of a file in the locks folder."""
    base: str
    base_digest: str
    image: str
    mounted: bool = False
    """Whether that image lacks the lock's packages, which were mounted over it read-only."""
    torch: str | None = None
    engine: str
    engine_version: str
    platform: str
    isolation: tuple[str, ...]
    limits: Sandbox
    unenforced: tuple[str, ...] = ()
    harness: str
    trial: Trial
    notes: tuple[str, ...] = ()
    runs: tuple[Run, ...]
    controls: tuple[Control, ...] = ()
    baseline: Baseline | None = None
    rules: int = 1
    dependencies: str | None = None
    """Equal in two cells if their packages, apart from the subject, are."""


@value
class Entry(Cell):
    """A cell and its result. The verdict is None while it is unfinished."""

    verdict: Verdict | None = None
    reproduced: int = 0
    total: int = 0
    reason: str | None = None
    detail: str | None = None
    effect: Effect | None = None
    ratio: Ratio | None = None
    difference: tuple[str, ...] = ()
    """For `differs`: the first lines that do, the baseline's after a minus and the cell's after a plus."""
    seen: str | None = None
    """The symptom, as a run showed it."""
    outcome: Outcome | None = None
    remarks: tuple[str, ...] = ()
    """What was seen and is not the symptom, such as an error in a thread."""
    predates_bug: bool = False
    """A clean candidate that is older than the first affected release, and so no fix."""
    crashed_at_exit: bool = False
    """Every run died of the symptom's signal after its function had returned. Such a cell shows no fix."""
    stale: bool = False
    yanked: bool = False
    planned: bool = True
    """False in a series that the recipe does not have, such as a day tried by a search between dates."""
    when: str
    fingerprint: str
    """The recipe's part and, after a dot, the lock's."""
    evidence: Evidence | None = None

    @property
    def recipe_part(self) -> str:
        return self.fingerprint.partition(".")[0]

    @property
    def has_sighting(self) -> bool:
        """Whether some run showed the bug. A symptom beside a failed control is none: the cell means nothing."""
        return self.reproduced > 0 and self.reason != "control"

    @property
    def is_partial(self) -> bool:
        """Whether only some of the recipe's failures show."""
        return bool(self.outcome and self.outcome.kind == "partial")

    @property
    def was_run(self) -> bool:
        return self.verdict not in (None, Verdict.UNTESTABLE)


@value
class Blame:
    """Whose fault a boundary is."""

    series: Cell
    good: str
    bad: str
    """Releases of the subject or, between dates, days."""
    changed: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    """The dependencies that differ, from the good side to the bad."""
    package: str | None = None
    """The subject, a dependency, or None where the experiments could not tell."""
    package_good: str | None = None
    package_bad: str | None = None
    needs_subject: bool = False
    """A dependency is to blame, but only together with the affected release of the subject."""
    detail: str
    fingerprints: tuple[str, str]
    """The good cell's fingerprint, and the bad one's."""
    rules: int = 1


@value
class About:
    """What reports need of the recipe, so that they can be drawn without it."""

    title: str | None = None
    source: str | None = None
    cause: str | None = None
    notes: tuple[str, ...] = ()
    unconfirmed: tuple[str, ...] = ()
    unchecked: tuple[str, ...] = ()
    supplied: bool = False
    probe_digest: str | None = None
    """Names the probe and its symptom, for rulings."""
    symptoms: tuple[str, ...] = ()
    statements: tuple[str, ...] = ()
    """The first lines of the statements that the recipe judges by name."""
    hangs: bool = False
    warns: bool = False
    workarounds: tuple[str, ...] = ()
    launchers: tuple[str, ...] = ()
    threshold: float | None = None
    """The factor of `slower` or `more_memory`."""
    prepares: bool = False
    probe: str | None = None
    """The name of the probe's file."""
    original: str | None = None
    """The probe as it was before `repro shrink`."""
    recipe_text: str | None = None
    """Kept where only the harness can rerun the recipe, which has servers, inputs, system packages or `prepare`."""
    path: str | None = None
    """Where the recipe lay, if that was below the working folder."""
    home: str | None = None
    """If it lay elsewhere, a hash of its path, which tells it from another recipe of the same name."""
    pins: tuple[str, ...] = ()
    files: dict[str, str | None] = field(default_factory=dict)
    """The text of each file; None for one that is large or binary."""

    @property
    def issue(self) -> str | None:
        """The address of the issue that the recipe answers, if its source is one."""
        address = (self.source or "").partition("#")[0]
        return address if re.fullmatch(r"https?://[^/@\s]+/[\w.-]+/[\w.-]+/issues/\d+", address, re.A) else None


@value
class SpanEnds:
    introduced_in: str | None
    fixed_in: str | None


@value
class Side:
    version: str
    python: str
    pins: dict[str, str]
    outcome: str


@value
class Change:
    """A statement of a report does something else in a later release. Nothing says which of the two is right."""

    statement: str
    old: Side
    new: Side
    exact: bool
    """Whether the two releases are neighbours."""

    @property
    def release(self) -> str | None:
        return self.new.version if self.exact else None


@value
class Reported:
    """What a ruling needs of the report that a record answers."""

    words: str = ""
    """The start of its first post."""
    code: str
    """A digest of its code."""
    results: str = ""
    """A digest of the results that it pastes and expects."""
    last_seen: str | None = None
    """The newest release on which anybody in its thread saw the bug."""
    origin: str = ""
    """A digest of its address or path, which tells it from another report of the same name."""
    day: str | None = None


@value
class Proposal:
    """The recipe that watches a change. It is written out when a maintainer accepts the change."""

    recipe: str
    probe_name: str
    probe: str


@value
class Head:
    """Unreleased code, run in each series in the place of the newest release."""

    commit: Hash
    verdict: Verdict
    title: str
    date: str
    cells: tuple[Entry, ...]
    fetched: str | None = None
    """When a server last said that this is its head. None for a folder, which may not have been updated."""
    was_affected: bool | None = None
    """Whether the last earlier head that gave an answer had the bug."""

    @property
    def is_affected(self) -> bool | None:
        return None if self.verdict in (Verdict.OTHER_FAILURE, Verdict.UNTESTABLE) else self.verdict in AFFECTED


@value
class Record:
    format: int = FORMAT
    recipe: str
    subject: str
    introduced_in: str | None = None
    fixed_in: str | None = None
    changed_in: str | None = None
    spans: tuple[SpanEnds, ...] = ()
    introduced_by: str | None = None
    fixed_by: str | None = None
    written_by: str | None = None
    changes: tuple[Change, ...] = ()
    """What `try` saw change where no cell can say so: without evidence, or only in order or format."""
    proposal: Proposal | None = None
    reported: Reported | None = None
    ruling: Ruling | None = None
    """The ruling that was applied when the record was read. It is never stored with the record."""
    main: Head | None = None
    reported_commit: Head | None = None
    """An older commit that shows the bug of a report against a development version."""
    checked: str | None = None
    about: About = field(default_factory=About)
    releases: tuple[str, ...] = ()
    """The subject's releases when the index was last read. They tell whether two cells are neighbours."""
    published: dict[str, str] = field(default_factory=dict)
    """When each of them came out, as far as the index says."""
    yanked: tuple[str, ...] = ()
    seen_releases: tuple[str, ...] = ()
    """The releases that are no news to `recheck`."""
    rechecking_from: int | None = None
    """While a recheck is unfinished, how long the history was when it began. What changed since is still news."""
    blames: tuple[Blame, ...] = ()
    commits: tuple[CommitSearch, ...] = ()
    cells: tuple[Entry, ...] = ()
    history: tuple[Entry, ...] = ()

    @property
    def is_dismissed(self) -> bool:
        return bool(self.ruling and self.ruling.is_dismissal)
