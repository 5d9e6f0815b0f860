"""Look for a release and a setting on which a report's program does what the report says. That only guesses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from harness.base.model.python import release_day, released
from harness.base.text import listed
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.start_releases import release_of
from harness.reports.parsing.versions import listed_versions, python_of

from .completion import completed, has_proof, with_their_pins
from .context import ReportContext
from .equivalence import compare
from .probe_runner import ProbeRunner, Program
from .table import Revision, Table
from .table_builder import TableBuilder

# How a release fails that is simply too old for a script.
_TOO_OLD = ("unexpected keyword argument", "positional argument", "AttributeError: module")


def _is_all_shown(table: Table) -> bool:
    """Say whether every pasted result shows at the start, and what the report asks for is not done there already."""
    is_met = any(one.is_wished or table.rows[row].code.startswith("assert") for row, one in table.tried.items())
    return not table.unmatched and (bool(table.shown) or not is_met)


class ReproductionSearch:
    def __init__(self, context: ReportContext, probe_runner: ProbeRunner) -> None:
        self._case, self._bench = context, probe_runner
        self.tried: dict[str, TableBuilder] = {}
        """Each revision and setting that was tried, in words."""

    def _try(self, programs: Sequence[Program], revision: Revision, setting: str = "") -> TableBuilder:
        if setting:
            programs = [
                replace(one, setting=replace(one.setting, notes=(f"It shows with {setting}.",))) for one in programs
            ]
        builder = TableBuilder(self._case, self._bench, programs, revision)
        name = revision if isinstance(revision, Version) else f"commit {revision[:10]}"
        self.tried.setdefault(f"{self._case.subject} {name}{f' with {setting}' * bool(setting)}", builder)
        return builder

    def _runs_there(self, program: Program, revision: Revision) -> bool:
        """Say whether the subject can be installed and imported."""
        watched = self._bench.watch(program, revision)
        if not watched.dids or not watched.dids[0]:
            return False
        steps = program.interpretation.steps
        imports = [did for at, did in watched.dids[0].items() if self._case.imports_subject(steps[at].code)]
        fails_to_load = imports and all(did.lacks and did.raised_by == "package" for did in imports)
        return not fails_to_load or has_proof(self._case, program, watched)

    def _settings(self, program: Program, start: Revision) -> Iterator[tuple[Program, str]]:
        """Yield the program in its other series, then with the reporter's Python, pins and day's dependencies."""
        context, setting, watched = self._case, program.setting, self._bench.watch(program, start)
        yield from ((replace(program, series=number), "") for number in range(self._bench.series(program) - 1))
        own = (
            [did for at, did in watched.dids[0].items() if context.is_core(program.interpretation, at)]
            if watched.dids
            else []
        )
        # If the report's own code lacks something, no other Python or pin will mend that.
        if not own or any(did.lacks for did in own):
            return
        day = context.parsed.report.day or (
            context.releases[context.said.named[0]].published if context.said.named else None
        )
        of_its_day = [one for one in released() if day and release_day(one) <= day][-1:]
        python = python_of(context.parsed.own_text) or next(iter(of_its_day), None)
        if python and python != watched.entry.python and not context.flags.python:
            yield replace(program, setting=replace(setting, python=(python,))), f"Python {python}"
        theirs = with_their_pins(self._bench, program, start, listed_versions(context.parsed.own_text))
        if moved := [name for name, pin in theirs.setting.pins.items() if pin not in watched.versions and pin != "*"]:
            yield theirs, f"the reporter's {listed(moved)}"
        if len(self._bench.lock(program, watched.entry).wheels) > 1 and not context.flags.as_of:
            as_of = f"{context.parsed.report.day:%Y-%m-%d}" if context.parsed.report.day else "latest"
            yield replace(program, setting=replace(setting, as_of=(as_of,))), f"the dependencies as of {as_of}"

    def _on_the_oldest_python(self, first: TableBuilder) -> Iterator[TableBuilder]:
        program = first.live[0]
        start = first.table.start
        if not self._case.matcher.errors or self._case.flags.python or not first.table.tried:
            return
        entry = self._bench.watch(program, start).entry
        python = self._bench.oldest_python(program, entry) if isinstance(start, Version) else None
        if python and python != entry.python:
            yield self._try(
                [replace(program, setting=replace(program.setting, python=(python,)))], start, f"Python {python}"
            )

    def _other_settings(self, first: TableBuilder) -> Iterator[TableBuilder]:
        start = first.table.start
        return (self._try([one], start, words) for one, words in self._settings(first.live[0], start))

    def _is_only_old(self, builder: TableBuilder, first: TableBuilder) -> bool:
        """Say whether a failure is that of an older release, which lacks what a script uses or is shown for
        contrast.
        """
        older = self._case.earlier_named
        if self._case.script:
            results = builder.table.columns[builder.table.start].results.values()
            return any(one.did.raised_by == "probe" and mark in one.did.text for one in results for mark in _TOO_OLD)
        return bool(
            older and builder.table.start != first.table.start and self._try(first.live, older).table.has_failed
        )

    def _with_the_failure(self, first: TableBuilder) -> TableBuilder | None:
        """Look for the pasted failure: on the newest release on which somebody saw it, the reporter's, its neighbours,
        other settings, then commits.
        """
        context, start = self._case, first.table.start
        is_seen_later = isinstance(start, Version) and context.last_seen and context.last_seen > start
        later = (
            self._try(first.programs, context.last_seen or start)
            if is_seen_later and not context.flags.packages
            else None
        )
        if later and later.table.has_failed:
            return later
        # A second run gives a flaky failure another chance.
        first.fill(start, 2)
        if first.table.has_failed:
            return first
        if not (context.matcher.errors or context.flags.symptom or context.script or first.table.topic.is_time):
            return None
        neighbours = (
            self._try(first.live, revision) for revision in context.starts if revision != start and first.table.tried
        )
        commits = (self._try(first.live, commit) for commit in self._bench.commits)
        searches = [neighbours, self._other_settings(first), commits]
        # Where the release is a guess, an old one would show the error merely because it gets an old Python.
        searches.insert(2 if context.is_dated else 0, self._on_the_oldest_python(first))
        for sheets in searches:
            for builder in (
                one for one in sheets if one.table.has_failed or (context.flags.symptom and one.table.shown)
            ):
                if not self._is_only_old(builder, first):
                    return builder
        return None

    def _with_the_values(self, first: TableBuilder) -> TableBuilder:
        """Look for the pasted values.

        A value counts only on the reporter's release: elsewhere it may be the right one, pasted for contrast.
        """
        context, start = self._case, first.table.start
        # What was open on the report's day is cured after it, if at all.
        current = release_of(context.parsed.report.day, context.releases)
        is_later = current and isinstance(start, Version) and current > start and not context.flags.packages
        of_its_day = self._try(first.programs, current) if current and is_later else first
        best = of_its_day if of_its_day.table.tried and len(of_its_day.table.shown) >= len(first.table.shown) else first
        if _is_all_shown(best.table) or context.script:
            return best
        revisions: list[Revision] = [*(() if context.is_dated else context.starts), *self._bench.commits]
        for sheets in ((self._try(first.live, revision) for revision in revisions), self._other_settings(first)):
            for builder in sheets:
                if len(builder.table.shown) > len(best.table.shown) and _is_all_shown(builder.table):
                    return builder
        return best

    def _before_a_change(self, newest: TableBuilder) -> TableBuilder:
        """For a report without a release or a date, go back to one on which its code does something else.

        That is only needed if the newest release shows nothing that the report pastes or objects to. An `assert` that
        fails there may well hold the wrong value, which its reporter saw.
        """
        context = self._case
        table = newest.table
        is_shown = any(table.result(row).pasted or table.rows[row].is_called_wrong for row in table.shown)
        if (
            context.is_dated
            or context.script
            or context.matcher.errors
            or is_shown
            or (context.flags.probe and table.shown)
        ):
            return newest
        for revision in sorted((release for release in context.starts if release != table.start), reverse=True):
            older = self._try(newest.programs, revision)
            for row, result in older.table.tried.items():
                is_too_old = result.did.error and result.did.raised_by != "check" and not context.flags.probe
                is_typed = older.table.rows[row].is_typed
                if is_typed and not is_too_old and compare(result, table.tried.get(row), table.topic) == "changed":
                    return older
        return newest

    def builder(self, interpretations: Sequence[Interpretation], *, is_quick: bool = False) -> TableBuilder:
        """Return the table with its first column. `is_quick` takes the first release on which anything runs."""
        context, probe_runner = self._case, self._bench
        revisions: list[Revision] = [*context.starts, *probe_runner.commits]
        for revision in revisions:
            programs = [completed(context, probe_runner, context.program(one), revision) for one in interpretations]
            first = self._try(programs, revision)
            if any(self._runs_there(program, revision) for program in programs):
                if is_quick:
                    return first
                return self._with_the_failure(first) or self._before_a_change(self._with_the_values(first))
        return next(iter(self.tried.values()))
