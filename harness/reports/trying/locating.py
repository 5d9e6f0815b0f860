"""Look for a release and a setting on which a report's program does what the report says. That only guesses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from harness.base.model.python import release_day, released
from harness.base.text import listed
from harness.reports.reading.reading import Reading
from harness.reports.reading.starts import release_of
from harness.reports.reading.versions import listed_versions, python_of

from .bench import Bench, Program
from .case import Case
from .completing import completed, has_proof, with_their_pins
from .likeness import compare
from .sheet import Sheet
from .table import Revision, Table

# How a release fails that is simply too old for a script.
_TOO_OLD = ("unexpected keyword argument", "positional argument", "AttributeError: module")


def _is_all_shown(table: Table) -> bool:
    """Say whether every pasted result shows at the start, and what the report asks for is not done there already."""
    is_met = any(one.is_wished or table.rows[row].code.startswith("assert") for row, one in table.tried.items())
    return not table.unmatched and (bool(table.shown) or not is_met)


class Locating:
    def __init__(self, case: Case, bench: Bench) -> None:
        self._case, self._bench = case, bench
        self.tried: dict[str, Sheet] = {}
        """Each revision and setting that was tried, in words."""

    def _try(self, programs: Sequence[Program], revision: Revision, setting: str = "") -> Sheet:
        if setting:
            programs = [
                replace(one, setting=replace(one.setting, notes=(f"It shows with {setting}.",))) for one in programs
            ]
        sheet = Sheet(self._case, self._bench, programs, revision)
        name = revision if isinstance(revision, Version) else f"commit {revision[:10]}"
        self.tried.setdefault(f"{self._case.subject} {name}{f' with {setting}' * bool(setting)}", sheet)
        return sheet

    def _runs_there(self, program: Program, revision: Revision) -> bool:
        """Say whether the subject can be installed and imported."""
        watched = self._bench.watch(program, revision)
        if not watched.dids or not watched.dids[0]:
            return False
        steps = program.reading.steps
        imports = [did for at, did in watched.dids[0].items() if self._case.imports_subject(steps[at].code)]
        fails_to_load = imports and all(did.lacks and did.raised_by == "package" for did in imports)
        return not fails_to_load or has_proof(self._case, program, watched)

    def _settings(self, program: Program, start: Revision) -> Iterator[tuple[Program, str]]:
        """Yield the program in its other series, then with the reporter's Python, pins and day's dependencies."""
        case, setting, watched = self._case, program.setting, self._bench.watch(program, start)
        yield from ((replace(program, series=number), "") for number in range(self._bench.series(program) - 1))
        own = [did for at, did in watched.dids[0].items() if case.is_core(program.reading, at)] if watched.dids else []
        # If the report's own code lacks something, no other Python or pin will mend that.
        if not own or any(did.lacks for did in own):
            return
        day = case.parsed.report.day or (case.releases[case.said.named[0]].published if case.said.named else None)
        of_its_day = [one for one in released() if day and release_day(one) <= day][-1:]
        python = python_of(case.parsed.own_text) or next(iter(of_its_day), None)
        if python and python != watched.entry.python and not case.flags.python:
            yield replace(program, setting=replace(setting, python=(python,))), f"Python {python}"
        theirs = with_their_pins(self._bench, program, start, listed_versions(case.parsed.own_text))
        if moved := [name for name, pin in theirs.setting.pins.items() if pin not in watched.versions and pin != "*"]:
            yield theirs, f"the reporter's {listed(moved)}"
        if len(self._bench.lock(program, watched.entry).wheels) > 1 and not case.flags.as_of:
            as_of = f"{case.parsed.report.day:%Y-%m-%d}" if case.parsed.report.day else "latest"
            yield replace(program, setting=replace(setting, as_of=(as_of,))), f"the dependencies as of {as_of}"

    def _on_the_oldest_python(self, first: Sheet) -> Iterator[Sheet]:
        program = first.live[0]
        start = first.table.start
        if not self._case.testimony.errors or self._case.flags.python or not first.table.tried:
            return
        entry = self._bench.watch(program, start).entry
        python = self._bench.oldest_python(program, entry) if isinstance(start, Version) else None
        if python and python != entry.python:
            yield self._try(
                [replace(program, setting=replace(program.setting, python=(python,)))], start, f"Python {python}"
            )

    def _other_settings(self, first: Sheet) -> Iterator[Sheet]:
        start = first.table.start
        return (self._try([one], start, words) for one, words in self._settings(first.live[0], start))

    def _is_only_old(self, sheet: Sheet, first: Sheet) -> bool:
        """Say whether a failure is that of an older release, which lacks what a script uses or is shown for
        contrast.
        """
        older = self._case.earlier_named
        if self._case.script:
            results = sheet.table.columns[sheet.table.start].results.values()
            return any(one.did.raised_by == "probe" and mark in one.did.text for one in results for mark in _TOO_OLD)
        return bool(older and sheet.table.start != first.table.start and self._try(first.live, older).table.has_failed)

    def _with_the_failure(self, first: Sheet) -> Sheet | None:
        """Look for the pasted failure: on the newest release on which somebody saw it, the reporter's, its neighbours,
        other settings, then commits.
        """
        case, start = self._case, first.table.start
        is_seen_later = isinstance(start, Version) and case.last_seen and case.last_seen > start
        later = (
            self._try(first.programs, case.last_seen or start) if is_seen_later and not case.flags.packages else None
        )
        if later and later.table.has_failed:
            return later
        # A second run gives a flaky failure another chance.
        first.fill(start, 2)
        if first.table.has_failed:
            return first
        if not (case.testimony.errors or case.flags.symptom or case.script or first.table.topic.is_time):
            return None
        neighbours = (
            self._try(first.live, revision) for revision in case.starts if revision != start and first.table.tried
        )
        commits = (self._try(first.live, commit) for commit in self._bench.commits)
        searches = [neighbours, self._other_settings(first), commits]
        # Where the release is a guess, an old one would show the error merely because it gets an old Python.
        searches.insert(2 if case.is_dated else 0, self._on_the_oldest_python(first))
        for sheets in searches:
            for sheet in (one for one in sheets if one.table.has_failed or (case.flags.symptom and one.table.shown)):
                if not self._is_only_old(sheet, first):
                    return sheet
        return None

    def _with_the_values(self, first: Sheet) -> Sheet:
        """Look for the pasted values.

        A value counts only on the reporter's release: elsewhere it may be the right one, pasted for contrast.
        """
        case, start = self._case, first.table.start
        # What was open on the report's day is cured after it, if at all.
        current = release_of(case.parsed.report.day, case.releases)
        is_later = current and isinstance(start, Version) and current > start and not case.flags.packages
        of_its_day = self._try(first.programs, current) if current and is_later else first
        best = of_its_day if of_its_day.table.tried and len(of_its_day.table.shown) >= len(first.table.shown) else first
        if _is_all_shown(best.table) or case.script:
            return best
        revisions: list[Revision] = [*(() if case.is_dated else case.starts), *self._bench.commits]
        for sheets in ((self._try(first.live, revision) for revision in revisions), self._other_settings(first)):
            for sheet in sheets:
                if len(sheet.table.shown) > len(best.table.shown) and _is_all_shown(sheet.table):
                    return sheet
        return best

    def _before_a_change(self, newest: Sheet) -> Sheet:
        """For a report without a release or a date, go back to one on which its code does something else.

        That is only needed if the newest release shows nothing that the report pastes or objects to. An `assert` that
        fails there may well hold the wrong value, which its reporter saw.
        """
        case = self._case
        table = newest.table
        is_shown = any(table.result(row).pasted or table.rows[row].is_called_wrong for row in table.shown)
        if case.is_dated or case.script or case.testimony.errors or is_shown or (case.flags.probe and table.shown):
            return newest
        for revision in sorted((release for release in case.starts if release != table.start), reverse=True):
            older = self._try(newest.programs, revision)
            for row, result in older.table.tried.items():
                is_too_old = result.did.error and result.did.raised_by != "check" and not case.flags.probe
                is_typed = older.table.rows[row].is_typed
                if is_typed and not is_too_old and compare(result, table.tried.get(row), table.topic) == "changed":
                    return older
        return newest

    def sheet(self, readings: Sequence[Reading], is_quick: bool = False) -> Sheet:
        """Return the table with its first column. `is_quick` takes the first release on which anything runs."""
        case, bench = self._case, self._bench
        revisions: list[Revision] = [*case.starts, *bench.commits]
        for revision in revisions:
            programs = [completed(case, bench, case.program(one), revision) for one in readings]
            first = self._try(programs, revision)
            if any(self._runs_there(program, revision) for program in programs):
                if is_quick:
                    return first
                return self._with_the_failure(first) or self._before_a_change(self._with_the_values(first))
        return next(iter(self.tried.values()))
