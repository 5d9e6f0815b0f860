"""Runs drafts in a scratch folder, while a report is being made sense of. Nothing here reaches the user's results."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from harness.base.errors import InputError, MachineError, RecipeError
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock
from harness.base.model.observation import Run
from harness.base.model.record import Entry
from harness.base.text import listed
from harness.pipeline.head import UnreleasedCommit, run_commit
from harness.pipeline.runner import Runner, open_runner
from harness.pipeline.search.releases import recent_releases
from harness.pipeline.session import Session
from harness.pipeline.tasks import CellTask
from harness.recipes.normalise import bare
from harness.reports.parsing.draft import Draft
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.outcomes import StatementOutcome, outcomes
from harness.results.storage.records import forget_record

from .table import Revision

MOST_RUNS = 200


class OutOfRuns(Exception):
    """The readings of one report have used their budget."""


@dataclass(frozen=True)
class Program:
    """A reading, and the packages and settings that it runs with."""

    interpretation: Interpretation
    setting: Draft
    series: int = -1
    """Which one it runs in, if the user's flags make several."""

    @property
    def draft(self) -> Draft:
        """The program as a draft recipe.

        A setting has a probe of its own if that is a file, which is then run byte for byte.
        """
        interpretation = self.interpretation
        return replace(
            self.setting,
            probe=self.setting.probe or interpretation.source.encode(errors="replace"),
            kind=interpretation.kind,
            imports=interpretation.imports,
            texts=interpretation.files,
            written_by=interpretation.written_by,
            supplied=bool(interpretation.given and not interpretation.written_by),
        )

    def pinning(self, pins: Mapping[str, str]) -> "Program":
        """Return the program with those of the pins that are for no package of the matrix, nor for one that is pinned
        already.
        """
        own = self.setting.pins
        taken = {*map(bare, self.setting.matrix), *(bare(name) for name in own if own[name] != "*")}
        spelled = {bare(name): name for name in own}
        new = {spelled.get(bare(name), name): pin for name, pin in pins.items() if bare(name) not in taken}
        return replace(self, setting=replace(self.setting, pins={**own, **new}))


@dataclass(frozen=True)
class ProgramRuns:
    """A program's runs on one revision."""

    entry: Entry
    runs: tuple[Run, ...]
    dids: tuple[Mapping[int, StatementOutcome], ...]
    """For each run, what each step did."""
    versions: frozenset[str]
    """Those of its Python and packages, as they may be printed. A dependency's "1.0" would hide that very number."""

    def steady(self, position: int) -> StatementOutcome | None:
        """Return what a step did, unless it was not reached or differed between the runs."""
        first, *others = [dids.get(position) for dids in self.dids] or [None]
        return first if first and all(one and one.lines == first.lines for one in others) else None


class ProbeRunner:
    def __init__(self, session: Session, folder: Path, commits: Sequence[UnreleasedCommit] = ()) -> None:
        """Open a scratch folder for one report's runs.

        `commits` are tried where no release shows what the report does. The first is the head.
        """
        self._session, self._folder, self._runs = session, folder, 0
        self.notice = session.progress.notice
        self.commits = {one.commit: one for one in commits}
        self.head = next(iter(self.commits), None)
        self._current: tuple[Hashable, Runner] | None = None
        self._watched: dict[Hashable, ProgramRuns] = {}

    def runner(self, draft: Draft) -> Runner:
        """Return the runner of a draft. Drafts share the folder's locks, and each starts with an empty record."""
        key = draft.text(draft.name), draft.probe
        if not self._current or self._current[0] != key:
            for folder in (self._folder, self._folder / "commits"):
                forget_record(folder)
            self._current = key, open_runner(self._session, draft.recipe(), self._folder)
        return self._current[1]

    def accepts(self, draft: Draft) -> bool:
        """Say whether a draft is a valid recipe.

        A report's text may make a recipe that is not valid, such as a script that only defines things.
        """
        try:
            draft.recipe()
        except RecipeError:
            return False
        return True

    def series(self, program: Program) -> int:
        return len(self.runner(program.draft).plan.series)

    def cell(self, draft: Draft, release: Version, series: int = -1) -> Cell:
        plan = self.runner(draft).plan
        return list(plan.series.values())[series].at(plan.release(str(release)))

    def oldest_python(self, program: Program, cell: Cell) -> str | None:
        """Return the oldest Python that the cell's release allows."""
        return next(iter(self.runner(program.draft).likely_pythons(cell)), None)

    def older(self, program: Program, start: Revision, oldest: Version | None) -> list[Version]:
        """Return the releases that a search for the origin goes through, newest first."""
        if not isinstance(start, Version):
            return []
        known = recent_releases(self.runner(program.draft), self.cell(program.draft, start), oldest)
        return sorted((one for one in map(Version, known) if one < start), reverse=True)

    def run(self, draft: Draft, revision: Revision | Cell, series: int = -1, runs: int = 1) -> Entry:
        if self._runs + runs > MOST_RUNS:
            raise OutOfRuns
        runner = self.runner(draft)
        if isinstance(revision, str):
            entry = run_commit(runner, self.commits[revision], runs, quiet=True)[series]
        else:
            cell = revision if isinstance(revision, Cell) else self.cell(draft, revision, series)
            entry = runner.run_all([CellTask(cell, runs, quiet=True)])[0]
        self._runs += runs * entry.was_run
        for run in entry.evidence.runs if entry.evidence and entry.reason == "limit" else ():
            if run.conditions and run.conditions.inherited:
                raise MachineError(
                    f"a run failed under your shell's {listed(run.conditions.inherited)}; lift that, or use Docker"
                )
        return entry

    def _versions(self, program: Program, entry: Entry) -> frozenset[str]:
        installed = self.lock(program, entry).versions.values() if entry.was_run and not entry.candidate else ()
        own = (entry.version, ".".join(entry.version.split(".")[:2]), entry.python)
        return frozenset((*own, *(one for one in installed if one.count(".") > 1)))

    def watch(self, program: Program, revision: Revision | Cell, runs: int = 1) -> ProgramRuns:
        """Run a program at least that many times, and return what it did.

        Runs that were made earlier are not made again.
        """
        draft = replace(program.draft, notes=())
        key = (
            draft.text(draft.name),
            draft.probe,
            program.series,
            revision.key if isinstance(revision, Cell) else revision,
        )
        known = self._watched.get(key)
        if known and (len(known.runs) >= runs or not known.runs):
            return known
        earlier = known.runs if known else ()
        entry = self.run(draft, revision, program.series, runs - len(earlier))
        new = entry.evidence.runs[len(earlier) - runs :] if entry.evidence and entry.was_run else ()
        dids = tuple(outcomes(program.interpretation, run) for run in (*earlier, *new))
        self._watched[key] = ProgramRuns(entry, (*earlier, *new), dids, self._versions(program, entry))
        return self._watched[key]

    def can_run(self, program: Program, revision: Revision) -> bool:
        """Say whether a program runs on a revision.

        An input that the user has not allowed is told, and the other readings go on without it.
        """
        try:
            return bool(self.watch(program, revision).runs)
        except InputError as refusal:
            self.notice(str(refusal))
            return False

    def lock(self, program: Program, cell: Cell) -> Lock:
        return self.runner(replace(program.draft, notes=())).lock(cell)
