"""Run drafts in a scratch folder while a report is investigated. Nothing here reaches the user's results."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from harness.base.errors import InputError, MachineError, Untestable
from harness.base.host.threads import Once
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock
from harness.base.model.observation import Run
from harness.base.model.record import Entry
from harness.base.text import listed
from harness.environments.inputs.hub import HubClient
from harness.pipeline.head import UnreleasedCommit, run_commit
from harness.pipeline.runner import Runner, open_runner
from harness.pipeline.search.releases import recent_releases
from harness.pipeline.session import Session
from harness.pipeline.tasks import CellTask
from harness.recipes.normalise import without_extras
from harness.reports.parsing.draft import Draft
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.outcomes import StatementOutcome, step_outcomes
from harness.results.storage.records import delete_record

from .table import Revision

MOST_RUNS = 200
_LAST_SERIES = -1
# A model may take half. Every rank loads its own copy, and a data set may come with it.
_MODELS_SHARE_OF_INPUTS = 2


class OutOfRuns(Exception):
    """The investigation of one report has used all the runs that it may make."""


@dataclass(frozen=True)
class Program:
    """An interpretation of a report, and the packages and settings that it runs with."""

    interpretation: Interpretation
    settings: Draft
    """The packages and settings. Its probe is empty, unless the program is a file that is run byte for byte."""
    series: int = _LAST_SERIES
    """The number of the series that it runs in. The user's flags may make several."""

    @property
    def draft(self) -> Draft:
        """The program as a draft recipe."""
        interpretation = self.interpretation
        return replace(
            self.settings,
            probe=self.settings.probe or interpretation.source.encode(errors="replace"),
            kind=interpretation.kind,
            imports=interpretation.imports,
            inline_files=interpretation.files,
            written_by=interpretation.written_by,
            supplied=bool(interpretation.supplied_probe_name and not interpretation.written_by),
        )

    def with_steps(self, positions: Sequence[int]) -> "Program":
        """Return the program with only the steps at these positions."""
        return replace(self, interpretation=self.interpretation.with_only_steps(positions))

    def with_pins(self, new_pins: Mapping[str, str]) -> "Program":
        """Return the program with these pins too. A package that is in the matrix, or has a version, is left alone."""
        old_pins = self.settings.pins
        left_alone = {without_extras(name) for name in self.settings.matrix}
        left_alone |= {without_extras(name) for name, pin in old_pins.items() if pin != "*"}
        names_with_extras = {without_extras(name): name for name in old_pins}
        pins = dict(old_pins)
        for name, pin in new_pins.items():
            if without_extras(name) not in left_alone:
                pins[names_with_extras.get(without_extras(name), name)] = pin
        return replace(self, settings=replace(self.settings, pins=pins))


@dataclass(frozen=True)
class ProgramRuns:
    """A program's runs on one revision."""

    entry: Entry
    runs: tuple[Run, ...]
    """Empty if the revision cannot be installed."""
    outcomes_by_run: tuple[Mapping[int, StatementOutcome], ...]
    """For each run, what each step did, by its position."""
    versions: frozenset[str]
    """The versions of its Python and its packages, in the forms in which they may be printed."""

    @property
    def first_outcomes(self) -> Mapping[int, StatementOutcome]:
        """What each step did in the first run. Empty if there was no run."""
        return self.outcomes_by_run[0] if self.outcomes_by_run else {}

    def stable_outcome(self, position: int) -> StatementOutcome | None:
        """Return what a step did, unless it was not reached or differed between the runs."""
        first = self.first_outcomes.get(position)
        if not first:
            return None
        for run_outcomes in self.outcomes_by_run[1:]:
            other = run_outcomes.get(position)
            if not other or other.lines != first.lines:
                return None
        return first


class ProbeRunner:
    """Makes all the runs for one report, remembers them, and raises OutOfRuns after MOST_RUNS.

    `commits` are tried where no release shows what the report says. The first of them is the head.
    """

    def __init__(self, session: Session, folder: Path, commits: Sequence[UnreleasedCommit] = ()) -> None:
        self._session = session
        self._folder = folder
        self._runs_made = 0
        self._current_key: Hashable = None
        self._current_runner: Runner | None = None
        self._observed: dict[Hashable, ProgramRuns] = {}
        self._model_sizes: Once[int] = Once()
        self.notice = session.progress.notice
        self.commits = {unreleased.commit: unreleased for unreleased in commits}
        self.head = next(iter(self.commits), None)
        self.purposes: dict[Version, str] = {}
        """Why some releases are run, in words for the user. Any other is run to compare it with those."""

    def runner(self, draft: Draft) -> Runner:
        """Return the runner of a draft. Drafts share the folder's locks, and each starts with an empty record."""
        key = (draft.text(draft.name), draft.probe)
        if not self._current_runner or self._current_key != key:
            delete_record(self._folder)
            delete_record(self._folder / "commits")
            self._current_runner = open_runner(self._session, draft.recipe(), self._folder)
            self._current_key = key
        return self._current_runner

    def has_gpus(self, count: int) -> bool:
        return not self._session.executor.lacks_gpus(count)

    def cached_versions(self, package: str) -> list[Version]:
        """Return the releases of a package that need no download, the newest first."""
        return self._session.sources.store.cached_versions(package)

    def is_too_large(self, model: str) -> bool:
        """Say whether the weights of a model on the Hub would take more than their share of --max-input."""
        sources = self._session.sources
        if model.startswith("datasets/"):
            return False
        size = self._model_sizes.get(model, lambda: HubClient(sources.web, sources.consent).weights_size(model))
        return size > sources.consent.max_bytes // _MODELS_SHARE_OF_INPUTS

    def count_series(self, program: Program) -> int:
        return len(self.runner(program.draft).plan.series)

    def cell(self, draft: Draft, release: Version, series: int = _LAST_SERIES) -> Cell:
        plan = self.runner(draft).plan
        series_cell = list(plan.series.values())[series]
        return series_cell.at(plan.find_release(str(release)))

    def lock(self, program: Program, cell: Cell) -> Lock:
        return self.runner(_without_notes(program)).lock(cell)

    def installed_packages(self, program: Program, release: Version) -> set[str]:
        """Return the packages that a program gets on a release. There are none if it cannot be installed."""
        try:
            return set(self.lock(program, self.cell(program.draft, release, program.series)).versions)
        except Untestable:
            return set()

    def oldest_python(self, program: Program, cell: Cell) -> str | None:
        """Return the oldest Python that the cell's release allows."""
        pythons = self.runner(program.draft).likely_pythons(cell)
        return pythons[0] if pythons else None

    def older_releases(self, program: Program, start: Revision, oldest: Version | None) -> list[Version]:
        """Return the releases that a search for the bug's origin goes through, newest first."""
        if not isinstance(start, Version):
            return []
        runner = self.runner(program.draft)
        cell = self.cell(program.draft, start)
        releases = [Version(release) for release in recent_releases(runner, cell, oldest)]
        return sorted((release for release in releases if release < start), reverse=True)

    def run(self, draft: Draft, revision: Revision | Cell, *, series: int = _LAST_SERIES, runs: int = 1) -> Entry:
        """Run a draft, and return the entry that its symptom gives."""
        if self._runs_made + runs > MOST_RUNS:
            raise OutOfRuns
        runner = self.runner(draft)
        if isinstance(revision, str):
            entry = run_commit(runner, self.commits[revision], runs, quiet=True)[series]
        else:
            cell = revision if isinstance(revision, Cell) else self.cell(draft, revision, series)
            purpose = self.purposes.get(cell.order, "to compare")
            # Each distinct notice is shown once, and this one comes before the release is downloaded.
            self.notice(f"Running the code on {cell.subject} {cell.version}, {purpose}.")
            entry = runner.run_or_raise([CellTask(cell, runs, quiet=True)])[0]
        if entry.was_run:
            self._runs_made += runs
        _raise_if_limited_by_shell(entry)
        return entry

    def observe(self, program: Program, revision: Revision | Cell, runs: int = 1) -> ProgramRuns:
        """Return what a program does in at least that many runs. Runs that were made earlier are not made again."""
        draft = _without_notes(program)
        where = revision.key if isinstance(revision, Cell) else revision
        key = (draft.text(draft.name), draft.probe, program.series, where)
        all_runs: tuple[Run, ...] = ()
        known = self._observed.get(key)
        if known:
            if len(known.runs) >= runs or not known.runs:
                return known
            all_runs = known.runs

        missing_runs = runs - len(all_runs)
        entry = self.run(draft, revision, series=program.series, runs=missing_runs)
        if entry.evidence and entry.was_run:
            all_runs += tuple(entry.evidence.runs[-missing_runs:])
        outcomes_by_run = tuple(step_outcomes(program.interpretation, run) for run in all_runs)
        self._observed[key] = ProgramRuns(entry, all_runs, outcomes_by_run, self._printable_versions(program, entry))
        return self._observed[key]

    def can_run(self, program: Program, revision: Revision) -> bool:
        """Run a program, and say whether that was possible.

        If it needs an input that the user has not allowed, the user is told, and the investigation goes on without it.
        """
        try:
            return bool(self.observe(program, revision).runs)
        except InputError as refusal:
            self.notice(str(refusal))
            return False

    def _printable_versions(self, program: Program, entry: Entry) -> frozenset[str]:
        minor_version = ".".join(entry.version.split(".")[:2])
        versions = {entry.version, minor_version, entry.python}
        if entry.was_run and not entry.candidate:
            installed = self.lock(program, entry).versions.values()
            # Versions are masked in outputs. A dependency's "1.0" is left out, because it would hide the number 1.0.
            versions.update(version for version in installed if version.count(".") > 1)
        return frozenset(versions)


def _without_notes(program: Program) -> Draft:
    """Return a program's draft without its notes, which change no run."""
    return replace(program.draft, notes=())


def _raise_if_limited_by_shell(entry: Entry) -> None:
    """Raise MachineError if a run failed under a resource limit that it inherited from the user's shell."""
    if not entry.evidence or entry.reason != "limit":
        return
    for run in entry.evidence.runs:
        if run.conditions and run.conditions.inherited:
            limits = listed(run.conditions.inherited)
            raise MachineError(f"a run failed under your shell's {limits}; raise that limit, or use Docker")
