"""Find a script, a release and a setting in which a report's own symptom shows. Without those, nothing is claimed."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import yaml
from packaging.version import Version

from ..judge import withheld
from ..judge.symptoms.prints import in_a_line
from ..locks.resolve import python_floor
from ..model.record import Entry
from ..model.release import ReleaseLookup
from ..model.verdict import Verdict
from ..recipe.spelling import bare
from ..text import listed, one_line
from .draft import Draft, Wishes, packages_named
from .endings import WATCHING, steady_part
from .filed.obstacles import CannotRun, other_platform, uses_undefined
from .filed.packages import Packages, distribution_of, packages_of
from .filed.report import Reading, Report
from .filed.seen import symptom_of
from .filed.shell import installs
from .filed.versions import listed_versions, mentions, python_of
from .needs import advised_package, hub_inputs, missing_file, missing_module, needed_by, unfounded_import
from .starts import starts

_MOST_ADDITIONS = 6
_HANG_SECONDS = "10"


@dataclass(frozen=True)
class Confirmed:
    draft: Draft
    version: str
    working: tuple[str, ...]
    """Releases that the reporter says are fine."""
    notes: tuple[str, ...]


@dataclass(frozen=True)
class NotShown:
    subject: str
    why: str
    ran_through: bool = False


class Confirmation:
    def __init__(self, report: Report, wishes: Wishes, releases: ReleaseLookup, run: Callable[[Draft], Entry]) -> None:
        """`run` makes one run of a draft's last cell."""
        self._report, self._wishes, self._releases, self._run = report, wishes, releases, run
        self._given = packages_named(wishes.packages)

    def confirm(self) -> Confirmed | NotShown:
        """Raises CannotRun if every reading lacks something."""
        outcomes: list[NotShown | CannotRun] = []
        for reading in self._report.readings:
            # If the whole ran through and printed something else, a part that agrees may be just what works.
            whole_ran = any(isinstance(one, NotShown) and one.ran_through for one in outcomes)
            if reading.is_part and whole_ran and not reading.reported.errors:
                continue
            try:
                outcome = self._try(reading)
            except CannotRun as obstacle:
                outcomes.append(obstacle)
                continue
            if isinstance(outcome, Confirmed):
                return outcome
            outcomes.append(outcome)
        if isinstance(outcomes[0], CannotRun):
            raise outcomes[0]
        return outcomes[0]

    def _draft(self, reading: Reading, packages: Packages, version: Version, working: Sequence[Version]) -> Draft:
        wishes, taken = self._wishes, set(map(bare, packages_named(self._wishes.pins)))
        pins = [
            *wishes.packages[1:],
            *(name for name in packages.others if bare(name) not in taken and name not in self._given),
        ]
        timeout = wishes.timeout or (_HANG_SECONDS if reading.reported.hangs else None)
        watching = [
            WATCHING,
            *({"warns": name, "message": steady_part(text) or name} for name, text in reading.reported.warnings[:5]),
        ]
        draft = Draft(
            reading.script,
            replace(
                wishes,
                # With the last release that worked beside it, one Python is chosen for both if one suits them.
                packages=[f"{packages.subject}=={one}" for one in (*sorted(working)[-1:], version)],
                pins=[*wishes.pins, *pins],
                timeout=timeout,
                pick=None,
            ),
        )
        draft.keys.setdefault("symptom", watching)
        if inputs := hub_inputs(reading.script.source.decode(errors="replace")):
            draft.keys["inputs"] = inputs
        return draft

    def _settings(self, draft: Draft, entry: Entry) -> Iterator[tuple[dict[str, Any], str]]:
        """Ever closer to the reporter's machine."""
        text = self._report.text
        theirs, python = listed_versions("\n".join([text, *installs(text)])), python_of(text)
        if python and python != entry.python and not self._wishes.python:
            yield {"python": python}, f"It shows on the reporter's Python {python}, and not on {entry.python}."
        if not self._wishes.as_of:
            yield {"as_of": "latest"}, "It shows with today's dependencies, and not with those of the release's day."
        release = self._releases(entry.subject).get(entry.order)
        day = release.published if release and entry.was_run else None
        if day and not self._wishes.as_of and day < python_floor(entry.python):
            yield (
                {"as_of": f"{day:%Y-%m-%d}"},
                f"It shows with the dependencies of {day:%Y-%m-%d}, which every release gets.",
            )
        pins = {name: theirs[bare(name)] for name in draft.keys.get("pins", {}) if bare(name) in theirs}
        if pins:
            yield {"pins": draft.keys["pins"] | pins}, f"It shows with the reporter's {listed(pins)}."

    def _supplied(self, reading: Reading, draft: Draft, notes: list[str]) -> tuple[Entry, dict[str, Any] | None]:
        """Run, and add what the run lacked, until it lacks nothing that can be added."""
        code = reading.script.source.decode(errors="replace")
        for _ in range(_MOST_ADDITIONS):
            entry = self._run(draft)
            if not entry.evidence or not entry.was_run:
                break
            run = entry.evidence.runs[0]
            if entry.reason != "sandbox" and not run.limit and not withheld.absent_server(run):
                given = dict(self._wishes.symptom) if entry.verdict == Verdict.REPRODUCED else None
                if symptom := given if self._wishes.symptom else symptom_of(reading.reported, run):
                    return entry, symptom
            module = missing_module(run)
            name = advised_package(run) or (distribution_of(module, self._report) if module else None)
            if name and bare(name) not in map(bare, (*draft.keys["matrix"], *draft.keys.get("pins", ()))):
                draft.keys.setdefault("pins", {})[name] = "*"
                notes.append(f"Added {name}, which the run needed.")
            elif (need := needed_by(run, code)) and (
                new := [one for one in need[1] if one not in draft.keys.get(need[0], ())]
            ):
                draft.keys.setdefault(need[0], []).extend(new)
                line = yaml.safe_dump({need[0]: new}, default_flow_style=True).strip()[1:-1]
                notes.append(f"Added `{line}`, which the run needed.")
            elif name := unfounded_import(run, reading.script.notes):
                raise CannotRun(uses_undefined([name]))
            elif file := missing_file(run):
                raise CannotRun(f"it reads {one_line(file, 100)}; that file, or code that makes it, is missing")
            elif entry.reason == "sandbox" or withheld.absent_server(run):
                raise CannotRun(one_line(entry.detail or "", 400).partition(". ")[0])
            else:
                break
        return entry, None

    def _try(self, reading: Reading) -> Confirmed | NotShown:
        packages = packages_of(self._report, reading.script, list(self._given))
        subject = bare(packages.subject)
        if not (known := self._releases(subject)):
            raise CannotRun(f'the package index has no package "{subject}"')
        if (
            reading.reported.is_empty
            and not self._wishes.symptom
            and not re.search(rb"\bassert", reading.script.source)
        ):
            shown = (
                "shows its result only in a screenshot"
                if self._report.page.has_image
                else "shows neither an error nor what was printed"
            )
            raise CannotRun(f"it {shown}; the output is missing, as text, or an assert of the right value")
        said, tried = mentions(self._report.page, (subject, *packages.modules), known), []
        if self._wishes.lacks_baseline:
            if not said.working:
                raise CannotRun("it names no release that was fine; one to compare with is missing (--than names it)")
            self._wishes = replace(self._wishes, symptom={**self._wishes.symptom, "than": str(said.working[0])})
        for version in starts(known, self._given.get(packages.subject, "*"), said):
            draft = self._draft(reading, packages, version, [one for one in said.working if one < version])
            notes = list(reading.script.notes)
            entry, symptom = self._supplied(reading, draft, notes)
            tried.append(entry)
            for keys, note in () if symptom or version not in said.affected else self._settings(draft, entry):
                usual, draft.keys = draft.keys, draft.keys | keys
                if symptom := self._supplied(reading, draft, notes)[1]:
                    notes.append(note)
                    break
                draft.keys = usual
            if symptom:
                draft.keys["symptom"] = symptom
                working = (known[one].version for one in said.working if one != version)
                return Confirmed(draft, entry.version, tuple(working), tuple(notes))
        runs = (run for entry in tried if entry.evidence for run in entry.evidence.runs)
        ran_through = any(rank.outcome == "returned" for run in runs for rank in run.ranks)
        return NotShown(subject, self._why_not(reading, tried, bool(said.affected)), ran_through)

    def _why_not(self, reading: Reading, tried: Sequence[Entry], is_theirs: bool) -> str:
        if not tried:
            return "No release is left to try, so nothing is claimed."
        first, seen = tried[0], reading.reported.in_words()
        where = (
            f"{first.subject} {first.version}, the reporter's version,"
            if is_theirs
            else f"{first.subject} {listed(one.version for one in tried)}"
        )
        if not first.evidence or not first.was_run:
            return f"{where} could not be tested ({one_line(first.detail or '')}), so nothing is claimed."
        rank = next(iter(first.evidence.runs[0].ranks), None)
        instead = (
            f"ran through and printed {in_a_line(rank.stdout) or 'nothing'}"
            if rank and rank.outcome == "returned"
            else f"failed in another way, which is not the bug: {first.detail}"
        )
        platform = other_platform(self._report.page)
        elsewhere = f" The reporter's machine has {platform}, and this run did not." if platform else ""
        return (
            f"{where} did not show {seen}, so nothing is claimed. On {first.version} the script {instead}.{elsewhere}"
        )
