"""Fill a report's table, by making the runs that the gate asks for."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self, TypeVar

from packaging.version import Version

from harness.reports.parsing.missing_dependencies import missing_modules
from harness.reports.parsing.outcomes import StatementOutcome
from harness.reports.parsing.start_releases import horizon, minor_before
from harness.reports.parsing.steps import Step

from .columns import NextRun
from .context import ReportContext
from .errors_not_shown import errors_not_shown
from .probe_runner import ProbeRunner, Program, ProgramRuns
from .rows import StepAtStart, rows_of
from .table import Column, Result, Revision, Table
from .topic import topic_of

T = TypeVar("T")
_log = logging.getLogger(__name__)


class _StepIndex(NamedTuple):
    """Which step a row is."""

    program: int
    position: int


class TableBuilder:
    """Holds a report's table and the programs that fill it. The rows are their steps, one program after the other.

    For example:

        builder = TableBuilder.run_start(context, probe_runner, programs, Version("1.0"))
        conclusion = builder.ask(gate.read)
    """

    def __init__(
        self, context: ReportContext, probe_runner: ProbeRunner, programs: Sequence[Program], start: Revision
    ) -> None:
        """Make a builder whose table is still empty. `run_start` makes one that is ready for the gate."""
        self.context = context
        self.probe_runner = probe_runner
        self.programs = list(programs)
        self.table = Table(rows=(), start=start)
        self._active = set(range(len(programs)))
        self._steps: list[_StepIndex] = []
        for number, program in enumerate(programs):
            self._steps += [_StepIndex(number, position) for position in range(len(program.interpretation.steps))]

    @classmethod
    def run_start(
        cls, context: ReportContext, probe_runner: ProbeRunner, programs: Sequence[Program], start: Revision
    ) -> Self:
        """Run the programs once on `start`, and return a builder whose table has its rows and that column."""
        builder = cls(context, probe_runner, programs, start)
        builder._begin_table(builder._run_column(start, runs=1))
        return builder

    @property
    def active_programs(self) -> list[Program]:
        """The programs that attempted something at the start, and so are worth running on other releases."""
        return [self.programs[number] for number in sorted(self._active)]

    def program_of(self, row: int) -> Program:
        return self.programs[self._steps[row].program]

    def position_of(self, row: int) -> int:
        """Return the position of a row's step in its program."""
        return self._steps[row].position

    def step_of(self, row: int) -> Step:
        return self.program_of(row).interpretation.steps[self.position_of(row)]

    def in_same_program(self, row: int, other: int) -> bool:
        return self._steps[row].program == self._steps[other].program

    def ask(self, question: Callable[[Table], T | NextRun]) -> T:
        """Put a question to the gate, and make the runs that it asks for until it answers."""
        while True:
            answer = question(self.table)
            if not isinstance(answer, NextRun):
                return answer
            _log.debug("The gate asks for %s", answer)
            self.fill(answer.revision, answer.runs)

    def fill(self, revision: Revision, runs: int = 1) -> None:
        """Run the programs on a revision, and put that column into the table."""
        # Many releases imported setuptools without requiring it, because every environment had it at the time.
        if self._lacks_setuptools(revision):
            self.programs = [program.with_pins({"setuptools": "*"}) for program in self.programs]
        column = self._run_column(revision, runs)
        self.table = replace(self.table, columns={**self.table.columns, revision: column})
        if revision == self.table.start:
            self._update_errors_not_shown()

    def ignore_row(self, row: int) -> None:
        """Have the gate ignore a row whose change is not caused by the subject."""
        self.table = replace(self.table, ignored_rows=self.table.ignored_rows | {row})

    def compare_with_report(self, row: int, outcome: StatementOutcome, versions: frozenset[str]) -> Result:
        """Return an outcome of a row, with whether the report pastes or expects it."""
        interpretation = self.program_of(row).interpretation
        position = self.position_of(row)
        matcher = self.context.matcher
        pasted = self.context.match_outcome(interpretation, position, outcome)
        if not matcher.is_expected(interpretation, position, outcome):
            return Result(outcome, pasted, versions=versions)
        # A command's expected output may share lines with the pasted one. They are then no sign of the bug.
        if pasted and pasted.lines:
            pasted = None
        lines_met = matcher.expected_lines_met(interpretation, position, outcome)
        return Result(outcome, pasted, is_expected=True, versions=versions, loose_lines_met=lines_met)

    def _begin_table(self, start_column: Column) -> None:
        context = self.context
        start = self.table.start
        topic = topic_of(context)
        steps = [
            StepAtStart(self.programs[number].interpretation, position, start_column.results.get(row))
            for row, (number, position) in enumerate(self._steps)
        ]
        later = []
        last_related_release = None
        if isinstance(start, Version):
            later = [release for release in context.releases if release > start and not release.is_prerelease]
            if context.newest:
                later = [release for release in later if release <= context.newest]
            last_related_release = horizon(start, context.releases, context.parsed.report.day)
        before = self._release_to_compare_with()
        if before == start:
            before = None
        head = self.probe_runner.head
        if head == start:
            head = None
        self.table = Table(
            rows=rows_of(context, steps, topic),
            topic=topic,
            start=start,
            later=tuple(sorted(later)),
            before=before,
            is_before_good=bool(context.mentioned.good),
            last_seen=context.last_seen,
            horizon=last_related_release,
            head=head,
            columns={start: start_column},
        )
        self._update_errors_not_shown()
        self._active = {self._steps[row].program for row in self.table.attempted} or {0}

    def _release_to_compare_with(self) -> Version | None:
        """Return an earlier release that may show the right behaviour."""
        context = self.context
        if context.mentioned.good:
            return context.mentioned.good[0]
        if context.earlier_named:
            return context.earlier_named
        if context.mentioned.is_regression or self.programs[0].interpretation.supplied_probe_name:
            return minor_before(context.starts[0], context.releases)
        return None

    def _update_errors_not_shown(self) -> None:
        self.table = replace(self.table, errors_not_shown=errors_not_shown(self.context, self.table))

    def _lacks_setuptools(self, revision: Revision) -> bool:
        for program in self.active_programs:
            for run in self.probe_runner.observe(program, revision).runs:
                if {"pkg_resources", "setuptools"}.intersection(missing_modules(run)):
                    return True
        return False

    def _run_column(self, revision: Revision, runs: int) -> Column:
        runs_by_program = {
            number: self.probe_runner.observe(self.programs[number], revision, runs) for number in sorted(self._active)
        }
        results = {}
        for row, step in enumerate(self._steps):
            if step.program not in runs_by_program:
                continue
            result = self._result_of_runs(row, runs_by_program[step.program])
            if result:
                results[row] = result
        is_installable = any(observed.runs for observed in runs_by_program.values())
        if not is_installable:
            return Column(runs=0)
        return Column(runs, results)

    def _result_of_runs(self, row: int, observed: ProgramRuns) -> Result | None:
        """Return a row's result, if every run gave it.

        One run is enough for an outcome that the report pastes, unless that is so short that it may match by accident.
        """
        position = self.position_of(row)
        results = [
            self.compare_with_report(row, run_outcomes[position], observed.versions)
            for run_outcomes in observed.outcomes_by_run
            if position in run_outcomes
        ]
        for result in results:
            if result.fails_as_reported or (result.pasted and result.outcome.is_distinctive):
                return result
        if observed.stable_outcome(position):
            return results[0]
        return None
