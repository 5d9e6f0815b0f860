"""Look for a release and settings on which a report's program does what the report says.

This search only picks the table's start. The gate decides what may be claimed from there.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from packaging.version import Version

from harness.base.model.python import release_day, released_pythons
from harness.base.text import listed
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.start_releases import newest_release_on
from harness.reports.parsing.versions import listed_versions, python_of

from .completion import complete_program, shows_reported_failure, with_reporters_pins
from .context import ReportContext
from .equivalence import compare
from .probe_runner import ProbeRunner, Program
from .table import Revision, Table, describe_revision
from .table_builder import TableBuilder
from .torch_settings import other_torch_settings

# Parts of the errors that a release gives if it is simply too old for a script.
_SIGNS_OF_OLD_RELEASE = ("unexpected keyword argument", "positional argument", "AttributeError: module")


class ReproductionSearch:
    """Tries releases, Pythons, pins and commits until one shows the report's bug.

    Each attempt makes runs. The methods that yield attempts do so one at a time, so the search stops at the first hit.
    """

    def __init__(self, context: ReportContext, probe_runner: ProbeRunner) -> None:
        self._context = context
        self._probe_runner = probe_runner
        self.attempts: dict[str, TableBuilder] = {}
        """Each attempt so far, by a description such as "widget 1.0 with Python 3.9"."""

    def find_start(self, interpretations: Sequence[Interpretation], *, is_quick: bool = False) -> TableBuilder:
        """Return a table with its first column. `is_quick` takes the first release on which anything runs."""
        context = self._context
        revisions: list[Revision] = [*context.starts, *self._probe_runner.commits]
        for revision in revisions:
            programs = [
                complete_program(context, self._probe_runner, context.program(interpretation), revision)
                for interpretation in interpretations
            ]
            first = self._attempt(programs, revision)
            if not any(self._subject_loads(program, revision) for program in programs):
                continue
            if is_quick:
                return first
            with_failure = self._find_pasted_failure(first)
            if with_failure:
                return with_failure
            return self._go_back_before_a_change(self._find_pasted_values(first))
        return next(iter(self.attempts.values()))

    def _attempt(self, programs: Sequence[Program], revision: Revision, variation: str = "") -> TableBuilder:
        """Run programs on a revision. `variation` says what is special about their settings, such as "Python 3.9"."""
        description = f"{self._context.subject} {describe_revision(revision)}"
        if variation:
            description += f" with {variation}"
            notes = (f"It shows with {variation}.",)
            programs = [replace(program, settings=replace(program.settings, notes=notes)) for program in programs]
        builder = TableBuilder.run_start(self._context, self._probe_runner, programs, revision)
        self.attempts.setdefault(description, builder)
        return builder

    def _subject_loads(self, program: Program, revision: Revision) -> bool:
        """Say whether the subject can be installed and imported, or else fails to in the way that the report shows."""
        observed = self._probe_runner.observe(program, revision)
        if not observed.first_outcomes:
            return False
        steps = program.interpretation.steps
        imports = [
            outcome
            for position, outcome in observed.first_outcomes.items()
            if self._context.imports_subject(steps[position].code)
        ]
        if imports and all(outcome.lacks and outcome.raised_by == "package" for outcome in imports):
            return shows_reported_failure(self._context, program, observed)
        return True

    def _find_pasted_failure(self, first: TableBuilder) -> TableBuilder | None:
        """Look for a pasted error, crash, warning or hang.

        The order is: the newest release on which somebody saw it, the reporter's release, then `_further_attempts`.
        """
        context = self._context
        start = first.table.start
        last_seen = self._if_worth_moving_to(context.last_seen, start)
        if last_seen:
            on_last_seen = self._attempt(first.programs, last_seen)
            if on_last_seen.table.fails_as_reported:
                return on_last_seen
        # A second run gives a flaky failure another chance.
        first.fill(start, runs=2)
        if first.table.fails_as_reported:
            return first

        user_gives_failure = context.flags.symptom or context.script
        report_has_failure = context.matcher.errors or first.table.topic.is_about_time
        if not user_gives_failure and not report_has_failure:
            return None
        for builder in self._further_attempts(first):
            shows_users_symptom = context.flags.symptom and builder.table.rows_as_reported
            if (builder.table.fails_as_reported or shows_users_symptom) and not self._fails_from_age(builder, first):
                return builder
        return None

    def _find_pasted_values(self, first: TableBuilder) -> TableBuilder:
        """Look for the pasted values.

        A value counts only on the reporter's release: elsewhere it may be the right one, pasted for contrast.
        """
        context = self._context
        best = first
        # A bug that was open when it was reported is fixed after that day, if at all.
        current_when_reported = newest_release_on(context.parsed.report.day, context.releases)
        later = self._if_worth_moving_to(current_when_reported, first.table.start)
        if later:
            on_later = self._attempt(first.programs, later)
            if on_later.table.attempted and len(on_later.table.rows_as_reported) >= len(first.table.rows_as_reported):
                best = on_later
        if _shows_all_that_is_pasted(best.table) or context.script:
            return best

        revisions: list[Revision] = []
        if not context.is_release_known:
            revisions += context.starts
        revisions += self._probe_runner.commits
        for builder in chain(self._on_revisions(first, revisions), self._with_other_settings(first)):
            shows_more = len(builder.table.rows_as_reported) > len(best.table.rows_as_reported)
            if shows_more and _shows_all_that_is_pasted(builder.table):
                return builder
        return best

    def _go_back_before_a_change(self, newest: TableBuilder) -> TableBuilder:
        """For a report without a release or a date, go back to a release on which its code does something else.

        That is only needed if the newest release shows nothing that the report pastes or calls wrong. An `assert` that
        fails there may well hold the wrong value, which its reporter saw.
        """
        context = self._context
        table = newest.table
        if context.is_release_known or context.script or context.matcher.errors:
            return newest
        if any(table.result(row).pasted or table.rows[row].is_called_wrong for row in table.rows_as_reported):
            return newest
        if context.flags.probe and table.rows_as_reported:
            return newest
        older_releases = [release for release in context.starts if release != table.start]
        for release in sorted(older_releases, reverse=True):
            older = self._attempt(newest.programs, release)
            if self._has_changed_statement(older=older.table, newest=table):
                return older
        return newest

    def _has_changed_statement(self, *, older: Table, newest: Table) -> bool:
        for row, result in older.attempted.items():
            has_unasked_error = result.outcome.error and result.outcome.raised_by != "check"
            is_release_too_old = has_unasked_error and not self._context.flags.probe
            if is_release_too_old or not older.rows[row].is_typed:
                continue
            if compare(result, newest.attempted.get(row), newest.topic) == "changed":
                return True
        return False

    def _if_worth_moving_to(self, release: Version | None, start: Revision) -> Version | None:
        """Return the release if it is later than the start, and the user has not chosen the releases."""
        if self._context.flags.packages or not isinstance(start, Version):
            return None
        if release and release > start:
            return release
        return None

    def _fails_from_age(self, builder: TableBuilder, first: TableBuilder) -> bool:
        """Say whether a failure is only that of an old release, which lacks what a script uses or is for contrast."""
        if self._context.script:
            outcomes = [result.outcome for result in builder.table.start_results.values()]
            probe_errors = [outcome.text for outcome in outcomes if outcome.raised_by == "probe"]
            return any(sign in error for error in probe_errors for sign in _SIGNS_OF_OLD_RELEASE)
        earlier = self._context.earlier_named
        if not earlier or builder.table.start == first.table.start:
            return False
        return self._attempt(first.active_programs, earlier).table.fails_as_reported

    def _further_attempts(self, first: TableBuilder) -> Iterator[TableBuilder]:
        """Try the neighbours of the first release, other settings, the oldest Python, and then the commits."""
        context = self._context
        # Where the release is a guess, an old one would show the error merely because it gets an old Python.
        if not context.is_release_known:
            yield from self._on_oldest_python(first)
        if first.table.attempted:
            neighbours = [release for release in context.starts if release != first.table.start]
            yield from self._on_revisions(first, neighbours)
        yield from self._with_other_settings(first)
        if context.is_release_known:
            yield from self._on_oldest_python(first)
        yield from self._on_revisions(first, list(self._probe_runner.commits))

    def _on_revisions(self, first: TableBuilder, revisions: Sequence[Revision]) -> Iterator[TableBuilder]:
        for revision in revisions:
            yield self._attempt(first.active_programs, revision)

    def _on_oldest_python(self, first: TableBuilder) -> Iterator[TableBuilder]:
        if not self._context.matcher.errors or self._context.flags.python or not first.table.attempted:
            return
        program = first.active_programs[0]
        start = first.table.start
        entry = self._probe_runner.observe(program, start).entry
        if not isinstance(start, Version):
            return
        python = self._probe_runner.oldest_python(program, entry)
        if python and python != entry.python:
            yield self._attempt([_with_python(program, python)], start, f"Python {python}")

    def _with_other_settings(self, first: TableBuilder) -> Iterator[TableBuilder]:
        """Try the other series, then the reporter's Python, their pins, and the dependencies at the report's date."""
        context = self._context
        program = first.active_programs[0]
        start = first.table.start
        observed = self._probe_runner.observe(program, start)
        # The last series was tried first.
        for series in range(self._probe_runner.count_series(program) - 1):
            yield self._attempt([replace(program, series=series)], start)

        for changed_program, variation in other_torch_settings(context, self._probe_runner, program):
            yield self._attempt([changed_program], start, variation)

        main_outcomes = [
            outcome
            for position, outcome in observed.first_outcomes.items()
            if context.is_from_main_post(program.interpretation, position)
        ]
        # If the report's own code lacks something, no other Python or pin will supply that.
        if not main_outcomes or any(outcome.lacks for outcome in main_outcomes):
            return

        python = _reporters_python(context)
        if python and python != observed.entry.python and not context.flags.python:
            yield self._attempt([_with_python(program, python)], start, f"Python {python}")

        pinned = with_reporters_pins(self._probe_runner, program, start, listed_versions(context.parsed.main_text))
        changed = [name for name, pin in pinned.settings.pins.items() if pin != "*" and pin not in observed.versions]
        if changed:
            yield self._attempt([pinned], start, f"the reporter's {listed(changed)}")

        has_dependencies = len(self._probe_runner.lock(program, observed.entry).wheels) > 1
        if has_dependencies and not context.flags.as_of:
            day = context.parsed.report.day
            as_of = f"{day:%Y-%m-%d}" if day else "latest"
            dated = replace(program, settings=replace(program.settings, as_of=(as_of,)))
            yield self._attempt([dated], start, f"the dependencies as of {as_of}")


def _shows_all_that_is_pasted(table: Table) -> bool:
    """Say whether every pasted result shows at the start, and what the report asks for is not done there already."""
    if table.unmatched_rows:
        return False
    if table.rows_as_reported:
        return True
    attempted = table.attempted.items()
    return not any(result.is_expected or table.rows[row].code.startswith("assert") for row, result in attempted)


def _with_python(program: Program, python: str) -> Program:
    return replace(program, settings=replace(program.settings, python=(python,)))


def _reporters_python(context: ReportContext) -> str | None:
    """Return the Python that the report names, or else the newest at the date of the report or of its release."""
    named = python_of(context.parsed.main_text)
    if named:
        return named
    day = context.parsed.report.day
    if not day and context.mentioned.named:
        day = context.releases[context.mentioned.named[0]].published
    if not day:
        return None
    available = [python for python in released_pythons() if release_day(python) <= day]
    return available[-1] if available else None
