"""Fills a report's table: it knows which step each row is, and makes the runs that the gate asks for."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from packaging.version import Version

from ..reading.evidence import HANG
from ..reading.needs import missing_modules
from ..reading.outcomes import Did
from ..reading.statements import is_literal
from .bench import Bench, Program
from .case import Case
from .gate import NextRun
from .table import Column, Place, Result, Row, Table, Topic

T = TypeVar("T")
_ASKS_FOR_SETTING = re.compile(
    r"__version__|show_versions|version_info|get_version|\.VERSION\b|\bversion\(|\.version\b|get_backend|\bplatform\."
)
_SLOW = re.compile(r"(?i)\b(slow(er|ly|down|ness)?|takes (\w+ ){1,3}(seconds|minutes|hours|long(er)?)|stuck|freezes)\b")
_OF_WORDS = re.compile(
    r"(?i)\b(confusing|misleading|unclear|unhelpful|cryptic|obscure|better|clearer|helpful|informative|improve\w*|wrong"
    r"|incorrect|typo)\b.{0,40}\b(message|wording)|\b(message|wording)s?\b.{0,30}\b(should|confusing|misleading|unclear)"
)
_SHOULD = re.compile(r"(?i)\b(expect(ed)?|should|ought|supposed)\b")
_REGRESSION = re.compile(r"(?i)\b(regress|upgrad|no longer|used to)|\b(since|after)\b.{0,40}\d\.\d")


def _prose(case: Case) -> str:
    own = (one.text for one in case.parsed.blocks if not one.number and one.post in case.parsed.first_posts)
    return "\n".join([case.parsed.report.title, *own])


def _topic(case: Case) -> Topic:
    prose, is_given = _prose(case), bool(case.flags.symptom)
    return Topic(
        words=frozenset(re.findall(r"\w+", case.parsed.own_text if is_given else prose)),
        errors=frozenset(() if is_given else (error.partition(":")[0] for error in case.evidence.errors)),
        has_loose_wish=bool(case.evidence.wishes),
        is_time=not is_given and bool(HANG.search(prose) or _SLOW.search(prose)),
        is_wording=bool(_OF_WORDS.search(prose)),
    )


def _before(case: Case, programs: Sequence[Program]) -> Version | None:
    """The release that the report sets against its own. For a regression that names none, the minor release before."""
    if named := next(iter(case.said.good), case.earlier_named):
        return named
    older = (one for one in case.releases if one.release[:2] < case.starts[0].release[:2] and not one.is_prerelease)
    is_regression = _REGRESSION.search(_prose(case)) or programs[0].reading.written_by
    return max(older, default=None) if is_regression else None


class Sheet:
    def __init__(self, case: Case, bench: Bench, programs: Sequence[Program], start: Place) -> None:
        self.case, self.bench, self.programs = case, bench, list(programs)
        self._steps = [(number, at) for number, one in enumerate(programs) for at in range(len(one.reading.steps))]
        self._live = set(range(len(programs)))
        first, topic = self._column(start, 1), _topic(case)
        later = [one for one in case.releases if isinstance(start, Version) and one > start and not one.is_prerelease]
        self.table = Table(
            rows=self._rows(first, topic),
            topic=topic,
            start=start,
            later=tuple(sorted(later)),
            before=before if (before := _before(case, programs)) != start else None,
            is_before_good=bool(case.said.good),
            last_seen=case.last_seen,
            head=bench.head if bench.head != start else None,
            columns={start: first},
        )
        own = (
            row
            for row, one in first.results.items()
            if self.table.rows[row].author != "helper" and (one.pasted or not one.did.lacks)
        )
        self._live = {self._steps[row][0] for row in own} or {0}

    def step_of(self, row: int) -> tuple[Program, int]:
        number, place = self._steps[row]
        return self.programs[number], place

    def result(self, row: int, did: Did, versions: frozenset[str]) -> Result:
        program, place = self.step_of(row)
        reading = program.reading
        is_wished = self.case.evidence.is_wished(reading.steps[place], did, reading.is_shell)
        proof = self.case.proof(reading, place, did)
        return Result(did, None if is_wished and proof and proof.lines else proof, is_wished, versions)

    def _column(self, place: Place, runs: int) -> Column:
        """A failure that the report shows counts if one run has it. Any other outcome must be that of every run."""
        watched = {number: self.bench.watch(self.programs[number], place, runs) for number in sorted(self._live)}
        results: dict[int, Result] = {}
        for row, (number, at) in enumerate(self._steps):
            if one := watched.get(number):
                found = [self.result(row, dids[at], one.versions) for dids in one.dids if at in dids]
                failures = [result for result in found if result.pasted and result.pasted.is_failure]
                if failures or one.steady(at):
                    results[row] = (failures or found)[0]
        return Column(runs if any(one.runs for one in watched.values()) else 0, results)

    def _row(self, row: int, result: Result | None, topic: Topic) -> Row:
        program, place = self.step_of(row)
        step, case, did = program.reading.steps[place], self.case, result.did if result else None
        said = case.evidence.said_of(step)
        wish = next((one for one in said if one.label == "wished"), None)
        pasted = step.result if step.label == "happened" and not case.flags.symptom else ""
        is_shown = bool(result and result.pasted)
        # A wish in another notation than the output's, such as 1/2 for 0.5, is not known to differ from it.
        differs = (
            wish
            and did
            and (wish.is_error or (is_literal(wish.text) and (is_literal(did.text) or did.raised_by == "package")))
        )
        is_wrong = bool(differs or (is_shown and (case.flags.symptom or _SHOULD.search(step.comment) or wish)))
        own = Row(
            step.code,
            "reporter",
            pasted,
            wish.in_words() if wish else "",
            is_wrong,
            step.kind == "typed" or program.reading.is_shell,
        )
        is_setting = _ASKS_FOR_SETTING.search(step.code) and (
            "\n" not in step.code or (did and did.raised_by == "check")
        )
        if (step.kind == "added" or is_setting) and not case.script:
            return replace(own, author="helper")
        if not program.reading.written_by and (not step.block or step.block.post in case.parsed.first_posts):
            return own
        # What a comment pastes is mostly from somebody's search for the cause, unless the report has that error too.
        is_reported = bool(did and is_shown and any(seen.name in topic.errors for seen in did.errors))
        is_first = case.is_core(program.reading, place) and did and did.fails
        is_witness = is_reported or is_first or (did and did.raised_by == "check") or (is_wrong and case.flags.symptom)
        return replace(own, author="witness" if is_witness else "helper")

    def _rows(self, first: Column, topic: Topic) -> tuple[Row, ...]:
        """Where a report pastes one result and says what it should be, in whatever words, that result is the wrong one."""
        rows = [self._row(row, first.results.get(row), topic) for row in range(len(self._steps))]
        shown = [row for row, one in first.results.items() if one.pasted and rows[row].author == "reporter"]
        if len({rows[row].code for row in shown}) == 1 and _SHOULD.search(_prose(self.case)) and not topic.is_time:
            rows[shown[0]] = replace(rows[shown[0]], is_called_wrong=True)
        return tuple(rows)

    def fill(self, place: Place, runs: int = 1) -> None:
        self.table = replace(self.table, columns={**self.table.columns, place: self._column(place, runs)})
        # Many releases imported setuptools without requiring it, while every environment had it.
        runs_made = (run for number in self._live for run in self.bench.watch(self.programs[number], place).runs)
        if (
            any("pkg_resources" in missing_modules(run) for run in runs_made)
            and not self.programs[0].reading.written_by
        ):
            if (pinned := [one.pinning({"setuptools": "*"}) for one in self.programs]) != self.programs:
                self.programs, self.table = pinned, replace(self.table, columns={})

    def ask(self, question: Callable[[Table], T | NextRun]) -> T:
        """Make the runs that the gate names, until it answers."""
        while isinstance(answer := question(self.table), NextRun):
            self.fill(answer.place, answer.runs)
        return answer

    @property
    def shown(self) -> tuple[bool, int]:
        """How much of the report shows at the start: whether a failure does, and how many results."""
        rows, results = self.table.rows, self.table.columns[self.table.start].results
        own = {
            row: one
            for row, one in results.items()
            if rows[row].author != "helper" and one.did.lacks in (None, "a name")
        }
        found = [
            row
            for row, one in own.items()
            if not one.is_wished and (one.pasted or rows[row].is_called_wrong or one.did.raised_by == "check")
        ]
        return any(one.pasted and one.pasted.is_failure for one in own.values()), len(found)

    @property
    def is_all_shown(self) -> bool:
        """False if a pasted result is missing at the start, or if all that the report asks for is done there already."""
        rows, results = self.table.rows, self.table.columns[self.table.start].results
        own = {row: one for row, one in results.items() if rows[row].author == "reporter"}
        is_met = any(
            one.is_wished or (rows[row].code.startswith("assert") and not one.did.fails) for row, one in own.items()
        )
        is_missing = any(rows[row].pasted and not (one.pasted or one.is_wished) for row, one in own.items())
        return not is_missing and (any(self.shown) or not is_met)

    @property
    def has_run(self) -> bool:
        """Whether a statement of the report's own got as far as doing anything."""
        results = self.table.columns[self.table.start].results
        return any(self.table.rows[row].author != "helper" and not one.did.lacks for row, one in results.items())

    @property
    def live(self) -> list[Program]:
        """The programs that are worth running elsewhere."""
        return [self.programs[number] for number in sorted(self._live)]
