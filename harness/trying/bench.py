"""Runs drafts in a scratch folder, while a report is being made sense of. Nothing here reaches the user's results."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from ..errors import InputError, RecipeError
from ..ledger.records import RECORD_FILE
from ..model.cell import Cell
from ..model.lock import Lock
from ..model.observation import Run
from ..model.record import Entry
from ..pipeline.head import Unreleased, run_commit
from ..pipeline.order import Order
from ..pipeline.runner import Runner, open_runner
from ..pipeline.session import Session
from ..reading.draft import Draft
from ..reading.outcomes import Did, outcomes
from ..reading.reading import Reading

MOST_RUNS = 150
# Where a program is run: on a release, or on a commit.
Place = Version | Unreleased


class OutOfRuns(Exception):
    """The readings of one report have used their budget."""


@dataclass(frozen=True)
class Program:
    """A reading, and the packages and settings that it runs with."""

    reading: Reading
    setting: Draft

    @property
    def draft(self) -> Draft:
        reading = self.reading
        return replace(
            self.setting,
            probe=reading.source.encode(errors="replace"),
            kind="shell" if reading.is_shell else "session",
            imports=reading.imports,
            texts=reading.files,
            written_by=reading.written_by,
        )


@dataclass(frozen=True)
class Watched:
    """A program's runs in one place."""

    entry: Entry
    runs: tuple[Run, ...]
    dids: tuple[Mapping[int, Did], ...]
    """For each run, what each step did."""

    def steady(self, place: int) -> Did | None:
        """What a step did, unless it was not reached or differed between the runs."""
        first, *others = [dids.get(place) for dids in self.dids] or [None]
        return first if first and all(one and one.lines == first.lines for one in others) else None


class Bench:
    def __init__(self, session: Session, folder: Path) -> None:
        self._session, self._folder, self._runs = session, folder, 0
        self._current: tuple[Hashable, Runner] | None = None
        self._watched: dict[Hashable, Watched] = {}

    def _runner(self, draft: Draft) -> Runner:
        """Drafts share the folder's locks, and each starts with an empty record."""
        key = draft.text(draft.name), draft.probe
        if not self._current or self._current[0] != key:
            for record in self._folder.rglob(RECORD_FILE.replace(".json", ".*")):
                record.unlink()
            self._current = key, open_runner(self._session, draft.recipe(), self._folder)
        return self._current[1]

    def accepts(self, draft: Draft) -> bool:
        """A report's text may make a recipe that is not valid, such as a script that only defines things."""
        try:
            draft.recipe()
        except RecipeError:
            return False
        return True

    def run(self, draft: Draft, place: Place | Cell, runs: int = 1) -> Entry:
        self._runs += runs
        if self._runs > MOST_RUNS:
            raise OutOfRuns
        runner = self._runner(draft)
        if isinstance(place, Unreleased):
            return run_commit(runner, place, runs, quiet=True)[-1]
        cell = place if isinstance(place, Cell) else runner.plan.cells[-1].at(runner.plan.release(str(place)))
        return runner.run_all([Order(cell, runs, quiet=True)])[0]

    def watch(self, program: Program, place: Place | Cell, runs: int = 1) -> Watched:
        """At least that many runs. Those made earlier are not made again."""
        draft = program.draft
        key = draft.text(draft.name), draft.probe, place.key if isinstance(place, Cell) else place
        known = self._watched.get(key)
        if known and (len(known.runs) >= runs or not known.runs):
            return known
        earlier = known.runs if known else ()
        entry = self.run(draft, place, runs - len(earlier))
        new = entry.evidence.runs[len(earlier) - runs :] if entry.evidence and entry.was_run else ()
        every = (*earlier, *new)
        self._watched[key] = Watched(entry, every, tuple(outcomes(program.reading, run) for run in every))
        return self._watched[key]

    def can_run(self, program: Program, place: Place) -> bool:
        """An input that the user has not allowed is told, and the other readings go on without it."""
        try:
            return bool(self.watch(program, place).runs)
        except InputError as refusal:
            self._session.progress.notice(str(refusal))
            return False

    def lock(self, draft: Draft, entry: Entry) -> Lock:
        return self._runner(draft).lock(entry)
