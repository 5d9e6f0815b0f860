"""The record of a recipe: all its results. Every table and page is made from it. See also docs/record.md."""

import re
from dataclasses import field
from typing import Literal

from .cell import Cell
from .collectives import Desync
from .commits import CommitSearch, Hash
from .observation import Run
from .ruling import Ruling
from .sandbox import Sandbox
from .training import Divergence, ErrorCurve
from .trial import Trial
from .values import value
from .verdict import AFFECTED, Effect, Verdict

FORMAT = 1
# Raise this when runs are observed or judged in a new way. Cells that older rules judged then become stale.
RULES = 4

# For example https://github.com/huggingface/accelerate/issues/1.
_ISSUE_URL = re.compile(r"https?://[^/@\s]+/[\w.-]+/[\w.-]+/issues/\d+", re.ASCII)


@value
class Outcome:
    """How the runs of a cell ended, if there is more to say than the verdict."""

    kind: Literal["right", "value", "restyled", "error", "partial", "unchecked"]
    """What the runs gave.

    right: the result that `instead_of` names.
    value: another value than the symptom's.
    restyled: the symptom's values in another order or format.
    error: another error than the symptom's.
    partial: some statements of a session show their symptom, and others do not.
    unchecked: the run is clean, but the recipe says that its probe does not check the whole report.
    """
    text: str


@value
class Control:
    """The result of a control: a variation of the probe that must pass for the cell's verdict to count."""

    name: str
    passed: bool
    detail: str = ""
    run: Run | None = None


@value
class Ratio:
    """A cell's time or memory divided by its baseline's: the median over the pairs of runs, and its interval."""

    median: float
    low: float
    high: float


@value
class Baseline:
    """What a cell was compared with: another release, or its own release in another setting."""

    version: str
    lock: str
    runs: tuple[Run, ...]


@value
class Evidence:
    """The runs behind a verdict, and the environment that they ran in."""

    lock: str
    """The name of a file in the locks folder."""
    base: str
    """The name of the base image."""
    base_digest: str
    image: str
    mounted: bool = False
    """Whether the lock's packages were mounted read-only over the image, and so are not in it."""
    torch: str | None = None
    """Which build of torch was installed, in words."""
    engine: str
    engine_version: str
    platform: str
    isolation: tuple[str, ...]
    limits: Sandbox
    unenforced: tuple[str, ...] = ()
    """The limits that the engine could not enforce."""
    harness: str
    """The version of repro-harness."""
    trial: Trial
    notes: tuple[str, ...] = ()
    """The lock's notes."""
    forks_disagreed: bool = False
    """Whether forked runs of this series gave another result than normal launches. It is then never forked."""
    runs: tuple[Run, ...]
    controls: tuple[Control, ...] = ()
    baseline: Baseline | None = None
    rules: int = 1
    """The value of RULES when the runs were judged."""
    dependencies: str | None = None
    """A digest of the versions of all packages except the subject."""


@value
class Entry(Cell):
    """A cell and its result."""

    verdict: Verdict | None = None
    """None while the cell is unfinished."""
    reproduced: int = 0
    """How many runs showed the symptom."""
    total: int = 0
    """How many runs there were."""
    reason: str | None = None
    """A keyword that says why the verdict is `other-failure` or `untestable`, such as "no-wheel"."""
    detail: str | None = None
    """What happened, in words."""
    effect: Effect | None = None
    """Whether the cell's workaround or candidate helps."""
    ratio: Ratio | None = None
    difference: tuple[str, ...] = ()
    """For `differs`: the first lines that differ. The baseline's start with a minus, and the cell's with a plus."""
    desync: Desync | None = None
    """The first collective on which the ranks disagreed, in a run that was not clean."""
    divergence: Divergence | None = None
    """For `differs: training` and `differs: ranks`: the first optimizer step that differs."""
    errors: ErrorCurve | None = None
    """For those two symptoms: the errors by step."""
    seen: str | None = None
    """The symptom, as a run showed it."""
    outcome: Outcome | None = None
    remarks: tuple[str, ...] = ()
    """What the runs showed besides the symptom, such as an error in a thread."""
    predates_bug: bool = False
    """Whether this clean candidate is older than the first affected release, and so is not a fix."""
    crashed_at_exit: bool = False
    """Whether every run died of the symptom's signal after its function had returned. Such a cell shows no fix."""
    stale: bool = False
    """Whether the recipe, the lock or the rules have changed since the runs. A stale cell supports no claim."""
    yanked: bool = False
    planned: bool = True
    """False if the recipe does not have this series, such as a day that a search between dates tried."""
    when: str
    fingerprint: str
    """Identifies what was run: a digest of the recipe, a dot, and the lock's part."""
    evidence: Evidence | None = None

    @property
    def recipe_part(self) -> str:
        """The part of the fingerprint that comes from the recipe."""
        return self.fingerprint.partition(".")[0]

    @property
    def has_sighting(self) -> bool:
        """Whether some run showed the bug. If a control failed, no run counts."""
        return self.reproduced > 0 and self.reason != "control"

    @property
    def is_partial(self) -> bool:
        """Whether the runs show only some of the recipe's failures."""
        return self.outcome is not None and self.outcome.kind == "partial"

    @property
    def was_run(self) -> bool:
        return self.verdict not in (None, Verdict.UNTESTABLE)


@value
class Blame:
    """Which package causes the difference between a clean cell and an affected one."""

    series: Cell
    """The axes of the affected cell."""
    good: str
    bad: str
    """The clean and the affected release of the subject. In a search between dates, they are days."""
    changed: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    """The dependencies that differ, each with its version on the good and on the bad side."""
    package: str | None = None
    """The cause: the subject, a dependency, "Python", or None if the experiments could not tell."""
    package_good: str | None = None
    package_bad: str | None = None
    """That package's version without and with the bug. None if it is not installed there."""
    needs_subject: bool = False
    """Whether the dependency causes the bug only together with the affected release of the subject."""
    detail: str
    """What the experiments showed, in words."""
    fingerprints: tuple[str, str]
    """The fingerprints of the good and the bad cell. The blame expires when either changes."""
    rules: int = 1
    """The value of RULES when the experiments were judged."""


@value
class About:
    """A copy of what the pages need from the recipe, so that they can be made from the record alone."""

    title: str | None = None
    source: str | None = None
    """Where the bug was reported."""
    cause: str | None = None
    notes: tuple[str, ...] = ()
    unconfirmed: tuple[str, ...] = ()
    """The open questions of the recipe's author."""
    unchecked: tuple[str, ...] = ()
    """The parts of the report that the probe does not check."""
    supplied: bool = False
    """Whether somebody supplied the probe in place of the report's own code."""
    probe_digest: str | None = None
    """Identifies the probe and its symptom, for rulings."""
    symptoms: tuple[str, ...] = ()
    statements: tuple[str, ...] = ()
    """The first line of each statement that the recipe judges separately."""
    failing_statements: tuple[int, ...] = ()
    """In the record of a change, the numbers of the probe's statements that raise an error on either side."""
    hangs: bool = False
    """Whether one of the symptoms is a hang."""
    warns: bool = False
    """Whether one of the symptoms is a warning."""
    workarounds: tuple[str, ...] = ()
    launchers: tuple[str, ...] = ()
    threshold: float | None = None
    """The factor of `slower` or `more_memory`."""
    prepares: bool = False
    """Whether the recipe has a `prepare` step."""
    probe: str | None = None
    """The name of the probe's file."""
    original: str | None = None
    """The probe as it was before `repro shrink`."""
    recipe_text: str | None = None
    """The recipe itself, if only the harness can rerun it: it needs resources, simulated GPUs or a comparison."""
    only_needs_simulation: bool = False
    """Whether it has simulated GPUs, and needs no resources."""
    only_needs_comparison: bool = False
    """Whether it needs no resources, but its symptom shows only when ranks or two settings are compared."""
    stand_ins: tuple[str, ...] = ()
    """The models that were replaced by small ones."""
    devices: str = ""
    """In the record of a change, which has no cells: what the ranks ran on."""
    path: str | None = None
    """The recipe's relative path, if it is inside the working folder."""
    home: str | None = None
    """Otherwise a hash of its path, to tell it from another recipe of the same name."""
    pins: tuple[str, ...] = ()
    files: dict[str, str | None] = field(default_factory=dict)
    """The text of each file. It is None for a large or binary file."""

    @property
    def needs_resources(self) -> bool:
        """Whether the probe needs servers, inputs, system packages or `prepare`."""
        return bool(self.recipe_text) and not self.only_needs_simulation and not self.only_needs_comparison

    @property
    def issue(self) -> str | None:
        """The URL of the issue that the recipe answers, if its source is an issue."""
        url = (self.source or "").partition("#")[0]
        if _ISSUE_URL.fullmatch(url):
            return url
        return None


@value
class SpanEnds:
    """The releases that introduced and fixed a bug, for one span of affected releases. None means not known."""

    introduced_in: str | None
    fixed_in: str | None


@value
class Side:
    """One of the two releases of a `Change`, and what the statement gave there."""

    version: str
    python: str
    pins: dict[str, str]
    outcome: str


@value
class Change:
    """A statement of a report gives another outcome in a later release, and nothing says which one is right."""

    statement: str
    old: Side
    new: Side
    exact: bool
    """Whether the two releases are neighbours."""

    @property
    def release(self) -> str | None:
        """The release that made the change, if that is known exactly."""
        return self.new.version if self.exact else None


@value
class Reported:
    """A summary of the report that a record answers. It decides whether a ruling still applies."""

    words: str = ""
    """The start of its first post."""
    code: str
    """A digest of its code."""
    results: str = ""
    """A digest of the results that it pastes and expects."""
    last_seen: str | None = None
    """The newest release on which anybody in its thread saw the bug."""
    origin: str = ""
    """A digest of its URL or path, to tell it from another report of the same name."""
    day: str | None = None
    """When it was filed."""


@value
class Proposal:
    """A recipe that tests for a `Change`. It is saved when a maintainer accepts the change as the fix."""

    recipe: str
    """The text of the recipe."""
    probe_name: str
    probe: str
    """The text of the probe."""


@value
class Head:
    """The result of an unreleased commit, which is run in each series in place of the newest release."""

    commit: Hash
    verdict: Verdict
    title: str
    date: str
    cells: tuple[Entry, ...]
    fetched: str | None = None
    """When a server last confirmed that this is its head. None for a local folder, which may be out of date."""
    was_affected: bool | None = None
    """Whether the bug was in the last earlier head that gave an answer."""

    @property
    def is_affected(self) -> bool | None:
        """Whether the commit has the bug. None if its runs could not tell."""
        if self.verdict in (Verdict.OTHER_FAILURE, Verdict.UNTESTABLE):
            return None
        return self.verdict in AFFECTED


@value
class Record:
    """The content of results.json: the cells of one recipe, and the claims that they support."""

    format: int = FORMAT
    recipe: str
    """The recipe's name."""
    subject: str
    introduced_in: str | None = None
    fixed_in: str | None = None
    changed_in: str | None = None
    """The claims about the newest span. Each is None unless all affected series agree."""
    spans: tuple[SpanEnds, ...] = ()
    """Oldest first. There are several if the bug came back."""
    introduced_by: str | None = None
    fixed_by: str | None = None
    """Commit hashes. Each is None unless all searches among commits agree."""
    written_by: str | None = None
    """The language model that wrote the probe."""
    changes: tuple[Change, ...] = ()
    """Changes that `try` saw and no cell can express: nothing says what is right, or only order or format changed."""
    proposal: Proposal | None = None
    reported: Reported | None = None
    ruling: Ruling | None = None
    """The ruling that was applied when the record was read. It is never stored with the record."""
    main: Head | None = None
    """The head of the default branch."""
    reported_commit: Head | None = None
    """An older commit that shows the bug, for a report about a development version."""
    checked: str | None = None
    """When the recipe was last checked."""
    about: About = field(default_factory=About)
    releases: tuple[str, ...] = ()
    """The subject's releases when the index was last read. They tell whether two cells are neighbours."""
    published: dict[str, str] = field(default_factory=dict)
    """When each release came out, if the index says so."""
    yanked: tuple[str, ...] = ()
    seen_releases: tuple[str, ...] = ()
    """The releases that `recheck` does not treat as new."""
    rechecking_from: int | None = None
    """While a recheck is unfinished, the length of `history` when it began. Later changes are still to be reported."""
    blames: tuple[Blame, ...] = ()
    commits: tuple[CommitSearch, ...] = ()
    cells: tuple[Entry, ...] = ()
    """The current entry of each cell."""
    history: tuple[Entry, ...] = ()
    """The entries that were replaced or removed."""

    @property
    def is_dismissed(self) -> bool:
        return self.ruling is not None and self.ruling.is_dismissal
