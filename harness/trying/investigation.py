"""Try a report's readings on the reporter's release and around it, until one stands."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from ..pipeline.head import Unreleased
from ..reading import obstacles
from ..reading.modules import undefined_names
from ..reading.obstacles import Declined
from ..reading.reading import Reading
from ..reading.starts import release_of
from ..reading.versions import listed_versions, python_of
from ..recipe.spelling import bare
from ..text import listed
from .bench import Bench, OutOfRuns, Place, Program
from .case import Case
from .completing import completed, has_proof
from .drafting import described
from .findings import Attempt, Confirmed, Finding, NotShown
from .suspects import suspects_in
from .turns import NeedsSetuptools
from .weighing import Weighing


def _name(place: Place) -> str:
    return f"commit {place.commit[:10]}" if isinstance(place, Unreleased) else str(place)


class Investigation:
    def __init__(self, case: Case, bench: Bench, commits: Sequence[Unreleased] = ()) -> None:
        """`commits` are tried where no release shows what the report does."""
        self._case, self._bench, self._commits = case, bench, commits
        self._attempts: list[Attempt] = []
        self._programs: list[Program] = []

    def _note(self, program: Program, place: Place, setting: str = "") -> None:
        """Keep what the likeliest step did, for the answer to a miss."""
        watched = self._bench.watch(program, place)
        where = f"{self._case.subject} {_name(place)}{setting}"
        dids = dict(watched.dids[0]) if watched.dids else {}
        own = [
            at for at in dids if program.reading.steps[at].kind != "added" and self._case.is_core(program.reading, at)
        ]
        if not own:
            self._attempts.append(Attempt(where, obstacle=watched.entry.detail or "nothing ran"))
            return

        def merit(at: int) -> tuple[bool, bool, bool, int]:
            did, is_typed = dids[at], program.reading.steps[at].kind != "inline"
            return is_typed, did.kind != "value", did.text not in ("", "None"), -at if did.error else at

        best = max(own, key=merit)
        self._attempts.append(Attempt(where, program.reading.steps[best].code, dids[best]))

    def _first_runnable(self, readings: Sequence[Reading]) -> Place | None:
        """The first start on which the subject can be installed and imported, and the programs as completed there."""
        places: list[Place] = [*self._case.starts, *self._commits]
        for place in places:
            self._programs = [completed(self._case, self._bench, self._case.program(one), place) for one in readings]
            self._note(self._programs[0], place)
            if any(self._runs_there(program, place) for program in self._programs):
                return place
        return None

    def _runs_there(self, program: Program, place: Place) -> bool:
        watched = self._bench.watch(program, place)
        if not watched.dids or not watched.dids[0]:
            return False
        steps = program.reading.steps
        imports = [did for at, did in watched.dids[0].items() if self._case.imports_subject(steps[at].code)]
        fails_to_load = imports and all(did.raised_by == "package" for did in imports)
        return not fails_to_load or has_proof(self._case, program, watched)

    def _settings(self, program: Program, start: Place) -> Iterator[tuple[Program, str]]:
        """Ever closer to the reporter's machine."""
        case, setting, entry = self._case, program.setting, self._bench.watch(program, start).entry
        if not entry.was_run:
            return
        if (python := python_of(case.parsed.own_text)) and python != entry.python and not case.wishes.python:
            yield replace(program, setting=replace(setting, python=(python,))), f"Python {python}"
        installed = self._bench.lock(program.draft, entry).versions
        listing = listed_versions(case.parsed.own_text)
        theirs = {name: listing[name] for name in installed if listing.get(name, installed[name]) != installed[name]}
        theirs.pop(case.subject, None)
        if theirs and not case.wishes.pins:
            pins = {name: pin for name, pin in setting.pins.items() if bare(name) not in theirs} | theirs
            yield replace(program, setting=replace(setting, pins=pins)), f"the reporter's {listed(theirs)}"
        if len(installed) > 1 and not case.wishes.as_of:
            day = f"{case.parsed.report.day:%Y-%m-%d}" if case.parsed.report.day else "latest"
            yield replace(program, setting=replace(setting, as_of=(day,))), f"the dependencies as of {day}"

    def _around(self, start: Place) -> Iterator[tuple[Program, Place]]:
        """The neighbours of the start, then the reporter's Python and pins, then unreleased code."""
        case, bench = self._case, self._bench
        alive = [one for one in self._programs if any(suspects_in(case, one, bench.watch(one, start)))][:2]
        later = [one for one in case.starts if one != start]
        for program, place in ((program, place) for place in later for program in alive):
            self._note(program, place)
            yield program, place
        for program, words in self._settings(alive[0], start) if alive and self._is_lively(alive[0], start) else ():
            self._note(program, start, f" with {words}")
            yield replace(program, setting=replace(program.setting, notes=(f"It shows with {words}.",))), start
        for program, commit in ((program, commit) for commit in self._commits for program in alive):
            self._note(program, commit)
            yield program, commit

    def _is_lively(self, program: Program, start: Place) -> bool:
        """Whether the report's own code ran. If it lacks a name, no other Python or pin will mend that."""
        dids, steps = self._bench.watch(program, start).dids[0], program.reading.steps
        own = [did for at, did in dids.items() if steps[at].kind == "typed" and self._case.is_core(program.reading, at)]
        return bool(own) and not any(did.is_broken for did in own)

    def _shown(self, program: Program, place: Place, of_failure: bool) -> Finding | None:
        if not has_proof(self._case, program, self._bench.watch(program, place), of_failure):
            return None
        return Weighing(self._case, self._bench, program, place, next(iter(self._commits), None)).with_evidence()

    def _was_for_contrast(self, program: Program, start: Place, place: Place) -> bool:
        """Whether a failure that the reporter's release lacks is that of an older one which the report names too."""
        older = self._case.earlier_named(start) if isinstance(start, Version) and place != start else None
        return bool(older and has_proof(self._case, program, self._bench.watch(program, older)))

    def _with_evidence(self, start: Place) -> Finding | None:
        """A value counts only on the reporter's release: elsewhere it may be the right one, pasted for contrast."""
        case = self._case
        for program in self._programs:
            # A second run gives a flaky failure another chance.
            self._bench.watch(program, start, 2)
            if found := self._shown(program, start, of_failure=True):
                return found
        for program, place in self._around(start) if case.evidence.errors or case.wishes.symptom else ():
            is_shown = has_proof(case, program, self._bench.watch(program, place), not case.wishes.symptom)
            if is_shown and self._was_for_contrast(program, start, place):
                return None
            if found := self._shown(program, place, of_failure=not case.wishes.symptom):
                return found
        is_anchored = case.said.named or case.parsed.report.day
        for place in (*self._of_its_day(start), start, *(() if is_anchored else case.starts), *self._commits):
            for program in self._programs:
                if found := self._shown(program, place, of_failure=False):
                    return found
        return None

    def _of_its_day(self, start: Place) -> list[Version]:
        """What was open on the report's day is cured after it, if at all, so a change is sought from there first."""
        current = release_of(self._case.parsed.report.day, self._case.releases)
        is_later = current and isinstance(start, Version) and current > start and not self._case.wishes.packages
        return [current] if current and is_later else []

    def _without_evidence(self, start: Version) -> Finding | None:
        """An earlier change is of interest only if the report names an earlier release, or tells no release at all."""
        case, ways = self._case, [(base, 1) for base in (*self._of_its_day(start), start)]
        looks_back = case.earlier_named(start) or not (case.said.named or case.parsed.report.day)
        for base, direction in ways + [(start, -1)] * bool(looks_back):
            for program in (one for one in self._programs if self._bench.watch(one, base).runs):
                if found := Weighing(self._case, self._bench, program, base).without_evidence(direction):
                    return found
        return None

    def _compared(self, start: Place) -> Finding:
        """For --slower, --more-memory and --differs: the whole program, against the report's good release."""
        case = self._case
        if not (than := case.wishes.symptom.get("than") or next(iter(case.said.good), None)):
            raise Declined("it names no release that was fine", "Name one to compare with: --than VERSION")
        draft = replace(described(case, self._programs[0]), kind="script", timeout=case.wishes.timeout)
        draft = replace(draft, symptom={**case.wishes.symptom, "than": str(than)})
        return Confirmed(draft, start) if self._bench.run(draft, start).has_sighting else NotShown(())

    def _decline_a_fragment(self, start: Place) -> None:
        """Raises Declined if none of the report's own statements got as far as doing anything."""
        for program in self._programs:
            found = suspects_in(self._case, program, self._bench.watch(program, start))
            has_result = any(one.did.text not in ("", "None") and one.step.kind != "inline" for one in found)
            if has_result or program.reading.is_shell:
                return
        reading = self._programs[0].reading
        typed = [step for step in reading.steps if step.kind == "typed"]
        if not typed:
            raise Declined(obstacles.lacks_code(self._case.parsed))
        dids = self._bench.watch(self._programs[0], start).dids
        names = list(undefined_names([step.code for step in reading.steps if step.kind != "inline"]))
        if names and dids and any(did.is_broken for did in dids[0].values()):
            raise Declined(obstacles.uses_undefined(names))

    def _find(self, readings: Sequence[Reading]) -> Finding | None:
        if not (start := self._first_runnable(readings)):
            return None
        if self._case.wishes.compares:
            return self._compared(start)
        if found := self._with_evidence(start):
            return found
        if isinstance(start, Version) and not self._case.wishes.symptom and (found := self._without_evidence(start)):
            return found
        for head in self._commits[:1]:
            if found := Weighing(self._case, self._bench, self._programs[0], start, head).on_main():
                return found
        self._decline_a_fragment(start)
        return None

    def conclude(self) -> Finding:
        """Raises Declined if there is nothing to run."""
        if not self._case.readings:
            raise Declined(obstacles.lacks_code(self._case.parsed))
        lacks = [obstacles.needs_a_machine(one) for one in self._case.readings]
        if not (readings := [one for one, lack in zip(self._case.readings, lacks, strict=True) if not lack]):
            raise Declined(str(lacks[0]))
        try:
            found = self._find(readings) or NotShown(())
        except NeedsSetuptools:
            wishes = replace(self._case.wishes, pins=(*self._case.wishes.pins, "setuptools"))
            return Investigation(replace(self._case, wishes=wishes), self._bench, self._commits).conclude()
        except OutOfRuns:
            found = NotShown((), is_cut_short=True)
        if not isinstance(found, NotShown):
            return found
        attempts = {one.where: one for one in reversed(self._attempts)}
        read = self._programs[0].reading.in_words() if self._programs else []
        return replace(found, attempts=tuple(reversed(attempts.values())), read=tuple(read))
