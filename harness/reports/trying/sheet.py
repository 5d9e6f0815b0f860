"""Fills a report's table: it knows which step each row is, and makes the runs that the gate asks for."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from packaging.version import Version

from harness.reports.reading.needs import missing_modules
from harness.reports.reading.outcomes import Did
from harness.reports.reading.starts import horizon, minor_before
from harness.reports.reading.steps import Step

from .bench import Bench, Program
from .case import Case
from .columns import NextRun
from .rows import errors_not_shown, rows_of, topic_of
from .table import Column, Result, Revision, Table

T = TypeVar("T")
_log = logging.getLogger(__name__)


class Sheet:
    def __init__(self, case: Case, bench: Bench, programs: Sequence[Program], start: Revision) -> None:
        """Run the programs at the start. The rows are their steps, one program after the other."""
        self.case, self.bench, self.programs = case, bench, list(programs)
        self._steps = [(number, at) for number, one in enumerate(programs) for at in range(len(one.reading.steps))]
        self._live = set(range(len(programs)))
        first, topic = self._column(start, 1), topic_of(case)
        steps = [(programs[number].reading, at, first.results.get(row)) for row, (number, at) in enumerate(self._steps)]
        later = [one for one in case.releases if isinstance(start, Version) and one > start and not one.is_prerelease]
        before = next(iter(case.said.good), case.earlier_named)
        if not before and (case.said.is_regression or programs[0].reading.given):
            before = minor_before(case.starts[0], case.releases)
        self.table = Table(
            rows=rows_of(case, steps, topic),
            topic=topic,
            start=start,
            later=tuple(sorted(later)),
            before=before if before != start else None,
            is_before_good=bool(case.said.good),
            last_seen=case.last_seen,
            horizon=horizon(start, case.releases, case.parsed.report.day) if isinstance(start, Version) else None,
            head=bench.head if bench.head != start else None,
            columns={start: first},
        )
        self.table = replace(self.table, errors_not_shown=errors_not_shown(case, self.table))
        self._live = {self._steps[row][0] for row in self.table.tried} or {0}

    @property
    def live(self) -> list[Program]:
        """The programs that tried something at the start, and so are worth running elsewhere."""
        return [self.programs[number] for number in sorted(self._live)]

    def step_of(self, row: int) -> tuple[Program, int]:
        number, position = self._steps[row]
        return self.programs[number], position

    def are_together(self, row: int, other: int) -> bool:
        """Say whether two rows are steps of the same program."""
        return self._steps[row][0] == self._steps[other][0]

    def step(self, row: int) -> Step:
        program, position = self.step_of(row)
        return program.reading.steps[position]

    def result(self, row: int, did: Did, versions: frozenset[str]) -> Result:
        """Hold an outcome of a row against the report."""
        program, position = self.step_of(row)
        reading, proof = program.reading, self.case.proof(program.reading, position, did)
        is_wished = self.case.testimony.is_wished(reading, position, did)
        meets = self.case.testimony.wished_lines_met(reading, position, did) if is_wished else frozenset()
        return Result(did, None if is_wished and proof and proof.lines else proof, is_wished, versions, meets)

    def _column(self, revision: Revision, runs: int) -> Column:
        """Run the programs on one revision.

        An outcome must be that of every run. One run is enough for what was pasted, unless that may be chance.
        """
        watched = {number: self.bench.watch(self.programs[number], revision, runs) for number in sorted(self._live)}
        results: dict[int, Result] = {}
        for row, (number, at) in enumerate(self._steps):
            if one := watched.get(number):
                found = [self.result(row, dids[at], one.versions) for dids in one.dids if at in dids]
                shown = [result for result in found if result.has_failed or (result.pasted and result.did.is_telling)]
                if shown or one.steady(at):
                    results[row] = (shown or found)[0]
        return Column(runs if any(one.runs for one in watched.values()) else 0, results)

    def fill(self, revision: Revision, runs: int = 1) -> None:
        # Many releases imported setuptools without requiring it, while every environment had it.
        made = (run for one in self.live for run in self.bench.watch(one, revision).runs)
        if any({"pkg_resources", "setuptools"}.intersection(missing_modules(run)) for run in made):
            self.programs = [one.pinning({"setuptools": "*"}) for one in self.programs]
        self.table = replace(self.table, columns={**self.table.columns, revision: self._column(revision, runs)})
        if revision == self.table.start:
            self.table = replace(self.table, errors_not_shown=errors_not_shown(self.case, self.table))

    def ask(self, question: Callable[[Table], T | NextRun]) -> T:
        """Make the runs that the gate names, until it answers."""
        while isinstance(answer := question(self.table), NextRun):
            _log.debug("The gate asks for %s", answer)
            self.fill(answer.revision, answer.runs)
        return answer
