"""Fills a report's table: it knows which step each row is, and makes the runs that the gate asks for."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from packaging.version import Version

from harness.reports.parsing.missing_dependencies import missing_modules
from harness.reports.parsing.outcomes import StatementOutcome
from harness.reports.parsing.start_releases import horizon, minor_before
from harness.reports.parsing.steps import Step

from .columns import NextRun
from .context import ReportContext
from .probe_runner import ProbeRunner, Program
from .rows import errors_not_shown, rows_of, topic_of
from .table import Column, Result, Revision, Table

T = TypeVar("T")
_log = logging.getLogger(__name__)


class TableBuilder:
    def __init__(
        self, context: ReportContext, probe_runner: ProbeRunner, programs: Sequence[Program], start: Revision
    ) -> None:
        """Run the programs at the start. The rows are their steps, one program after the other."""
        self.context, self.probe_runner, self.programs = context, probe_runner, list(programs)
        self._steps = [
            (number, at) for number, one in enumerate(programs) for at in range(len(one.interpretation.steps))
        ]
        self._live = set(range(len(programs)))
        first, topic = self._column(start, 1), topic_of(context)
        steps = [
            (programs[number].interpretation, at, first.results.get(row))
            for row, (number, at) in enumerate(self._steps)
        ]
        later = [
            one for one in context.releases if isinstance(start, Version) and one > start and not one.is_prerelease
        ]
        before = next(iter(context.said.good), context.earlier_named)
        if not before and (context.said.is_regression or programs[0].interpretation.given):
            before = minor_before(context.starts[0], context.releases)
        self.table = Table(
            rows=rows_of(context, steps, topic),
            topic=topic,
            start=start,
            later=tuple(sorted(later)),
            before=before if before != start else None,
            is_before_good=bool(context.said.good),
            last_seen=context.last_seen,
            horizon=horizon(start, context.releases, context.parsed.report.day) if isinstance(start, Version) else None,
            head=probe_runner.head if probe_runner.head != start else None,
            columns={start: first},
        )
        self.table = replace(self.table, errors_not_shown=errors_not_shown(context, self.table))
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
        return program.interpretation.steps[position]

    def result(self, row: int, did: StatementOutcome, versions: frozenset[str]) -> Result:
        """Hold an outcome of a row against the report."""
        program, position = self.step_of(row)
        interpretation, proof = program.interpretation, self.context.proof(program.interpretation, position, did)
        is_wished = self.context.matcher.is_wished(interpretation, position, did)
        meets = self.context.matcher.wished_lines_met(interpretation, position, did) if is_wished else frozenset()
        return Result(did, None if is_wished and proof and proof.lines else proof, is_wished, versions, meets)

    def _column(self, revision: Revision, runs: int) -> Column:
        """Run the programs on one revision.

        An outcome must be that of every run. One run is enough for what was pasted, unless that may be chance.
        """
        watched = {
            number: self.probe_runner.watch(self.programs[number], revision, runs) for number in sorted(self._live)
        }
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
        made = (run for one in self.live for run in self.probe_runner.watch(one, revision).runs)
        if any({"pkg_resources", "setuptools"}.intersection(missing_modules(run)) for run in made):
            self.programs = [one.pinning({"setuptools": "*"}) for one in self.programs]
        self.table = replace(self.table, columns={**self.table.columns, revision: self._column(revision, runs)})
        if revision == self.table.start:
            self.table = replace(self.table, errors_not_shown=errors_not_shown(self.context, self.table))

    def ask(self, question: Callable[[Table], T | NextRun]) -> T:
        """Make the runs that the gate names, until it answers."""
        while isinstance(answer := question(self.table), NextRun):
            _log.debug("The gate asks for %s", answer)
            self.fill(answer.revision, answer.runs)
        return answer
