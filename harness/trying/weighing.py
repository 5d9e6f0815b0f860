"""Given a program that runs on the reporter's release, find the step that is the bug, or one that changes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from packaging.version import Version

from ..reading.outcomes import Did
from .bench import Bench, Place, Program
from .case import Case
from .changes import changes_at, follows_dependencies
from .drafting import Contrast, confirmed_draft, described, shortened
from .findings import Changed, Confirmed, Finding, NotShown
from .suspects import ASKS_FOR_SETTING, Suspect, suspects_in
from .turns import Turn, find_turn, line_from, milestones

# How many minor releases a search goes on where it is only a second opinion.
_NEAR = 2


class Weighing:
    def __init__(self, case: Case, bench: Bench, program: Program, place: Place, head: Place | None = None) -> None:
        self._head = head if head != place else None
        self._case, self._bench, self._program, self._place = case, bench, program, place
        self._watched = bench.watch(program, place, 2)
        self._suspects = list(suspects_in(case, program, self._watched))

    def _turn(self, suspects: Sequence[Suspect], direction: int = 1, is_near: bool = False) -> Turn | None:
        if not isinstance(self._place, Version):
            return None
        line = line_from(self._place, self._case.releases, direction)
        if is_near:
            named = self._case.earlier_named(self._place) if direction < 0 else None
            line = line[: line.index(named) + 1 if named in line else milestones(line)[: _NEAR + 1][-1] + 1]
        turn = find_turn(self._bench, self._program, suspects, line)
        if not turn or any(one.is_failure for one, _ in turn.changed):
            # A recipe's own experiments say whose doing a failure is.
            return turn
        innocent = follows_dependencies(self._bench, self._program, turn)
        if own := tuple(change for change in turn.changed if change[0] not in innocent):
            return replace(turn, changed=own)
        return self._turn([one for one in suspects if one not in innocent], direction, is_near)

    def _is_right(self, suspect: Suspect, other: Did) -> bool:
        passes_check = suspect.did.raised_by == "check" and other.kind == "value" and not other.fails_on_purpose
        lacks = suspect.proof.lacks if suspect.proof else ()
        is_complete = bool(lacks) and len(suspect.gained_lines(other)) == len(lacks)
        return passes_check or is_complete or self._case.evidence.is_expected(suspect.step, other)

    def _confirmed(self, target: Suspect, contrast: Contrast | None, hints: Sequence[Version] = ()) -> Confirmed | None:
        draft = confirmed_draft(self._case, self._bench, self._program, self._place, target, contrast)
        return Confirmed(draft, self._place, tuple(hints)) if draft else None

    def _at(self, turn: Turn, may_confirm: bool = True) -> Confirmed | Changed:
        """A step is the bug if the report shows its outcome, or gives the other side's as the right one."""

        def merit(change: tuple[Suspect, Did]) -> tuple[bool, ...]:
            one, other = change
            is_real = not one.is_restyled_in(other)
            return self._is_right(one, other), bool(one.proof), one.is_core, is_real, one.step.kind != "inline"

        turn = replace(turn, changed=tuple(sorted(turn.changed, key=merit, reverse=True)))
        target, other = turn.changed[0]
        contrast = Contrast(turn.first_other, other, self._is_right(target, other))
        is_restyled, changes = target.is_restyled_in(other), tuple(changes_at(self._bench, self._program, turn))
        # A recipe would call a release clean that only rewords its warning.
        is_shown = target.proof and not (is_restyled and target.proof.warning)
        is_bug = may_confirm and (is_shown or contrast.is_right) and not target.did.fails_on_purpose
        if is_bug and (found := self._confirmed(target, contrast, (turn.last_same, turn.first_other))):
            return replace(found, changes=changes if is_restyled else ())
        return Changed(
            described(self._case, self._shortest(turn)),
            changes,
            target.did,
            any(one.is_failure for one in self._suspects),
        )

    def on_main(self, suspects: Sequence[Suspect] = ()) -> Confirmed | None:
        """Where no release differs, the head may do what the report expects."""
        if not self._head:
            return None
        for one in suspects or self._suspects:
            did = self._bench.watch(self._program, self._head).steady(one.place)
            if did and one.compared_with(did) == "changed" and self._is_right(one, did):
                return self._confirmed(one, Contrast(self._head, did, is_right=True))
        return None

    def _shortest(self, turn: Turn) -> Program:
        """The shortest program whose last step does on both sides what the whole did."""
        target, other = turn.changed[0]
        *shorter, (whole, _) = shortened(self._program, self._watched, target)
        for program, _ in shorter:
            last = len(program.reading.steps) - 1
            dids = [self._bench.watch(program, one).steady(last) for one in (turn.last_same, turn.first_other)]
            if [did and did.lines for did in dids] == [target.did.lines, other.lines]:
                return program
        return whole

    def _apart_from_good(self, proven: Sequence[Suspect]) -> tuple[list[Suspect], dict[int, Contrast]]:
        """What the report's good release does too is not the bug. Of the rest, what that release does instead."""
        for good in self._case.said.good[:1] if proven else ():
            watched = self._bench.watch(self._program, good)
            dids = {one.place: watched.steady(one.place) for one in proven}
            kept = [one for one in proven if one.compared_with(dids[one.place]) != "same"]
            pairs = [(one, did) for one in kept if (did := dids[one.place]) and one.compared_with(did) == "changed"]
            return kept, {one.place: Contrast(good, did, self._is_right(one, did)) for one, did in pairs}
        return list(proven), {}

    def _unmatched(self, after: int = -1) -> bool:
        """Whether a step of the report's own has a pasted result, and steadily did something else."""
        reading, proven = self._program.reading, {one.place for one in self._suspects if one.proof}
        pasted = (place for place, step in enumerate(reading.steps) if self._case.evidence.has_result(step))
        own = (place for place in pasted if place > after and self._case.is_core(reading, place))
        watched = (place for place in own if not ASKS_FOR_SETTING.search(reading.steps[place].code))
        return any(place not in proven and self._watched.steady(place) for place in watched)

    def _all_results_match(self) -> bool:
        """Whether the run did all that the report shows. Otherwise what matches may be just what works."""
        if self._program.reading.is_shell:
            return any(self._case.evidence.is_all_shown(one.did) for one in self._suspects)
        return not (self._unmatched() or self._case.evidence.errors)

    def _grows(self, suspect: Suspect) -> bool:
        """Whether a command prints more on the newest release. The bug may then be a line that was missing."""
        if not (self._program.reading.is_shell and isinstance(self._place, Version)):
            return False
        newest = line_from(self._place, self._case.releases, 1)[-1]
        did = self._bench.watch(self._program, newest).steady(suspect.place)
        return bool(did and len(did.lines) > len(suspect.did.lines))

    def _of_failures(self, failures: Sequence[Suspect], contrasts: dict[int, Contrast]) -> Finding | None:
        """Of several, the one that lasts longest. If only some ever go, the others may be there for contrast."""
        last, lasting = None, list(failures)
        while turn := self._turn(lasting, is_near=len(failures) == 1):
            last, lasting = turn, [one for one in lasting if all(one is not gone for gone, _ in turn.changed)]
        if last:
            return self._at(last, may_confirm=not lasting)
        later_values = [one for one in self._suspects if one.proof and one.is_core and one.place > failures[-1].place]
        turn = None if contrasts else self._turn(later_values, is_near=True)
        if turn and not all(one.is_restyled_in(did) for one, did in turn.changed):
            return self._at(turn, may_confirm=False)
        if not contrasts and self._unmatched(after=failures[-1].place):
            # The report goes on to something that no run did, and that may be its point.
            return None
        target = next((one for one in failures if one.place in contrasts), failures[0])
        return self.on_main([target]) or self._confirmed(target, contrasts.get(target.place))

    def _of_values(self, values: Sequence[Suspect], contrasts: dict[int, Contrast]) -> Finding | None:
        """Right values are pasted beside the wrong one, so the one that some release changes is taken."""
        # A report that also names a later release may have pasted this one's values to show what was right.
        is_outdated = isinstance(self._place, Version) and any(one > self._place for one in self._case.said.named)
        if turn := self._turn(values):
            return self._at(turn, may_confirm=not is_outdated)
        if is_outdated:
            return None
        if found := self.on_main(values):
            return found
        for target in (one for one in values if one.place in contrasts):
            return self._confirmed(target, contrasts[target.place])
        others = [one for one in self._suspects if not one.proof and one.is_core]
        if not self._all_results_match() or self._turn(others, is_near=True) or any(map(self._grows, values)):
            return None
        earlier = self._turn(values, -1, is_near=True) if len(values) > 1 else None
        return self._confirmed(earlier.changed[0][0] if earlier else values[-1], None)

    def with_evidence(self) -> Finding | None:
        """None if no step does what the report shows, or those that do may well be right."""
        # What a comment pastes is mostly from somebody's search for the cause, unless the report has that error too.
        reported = {error.partition(":")[0] for error in self._case.evidence.errors}
        failures = [
            one
            for one in self._suspects
            if one.is_failure and (one.is_core or one.did.text.partition(":")[0] in reported)
        ]
        proven, contrasts = self._apart_from_good(
            failures or [one for one in self._suspects if one.proof and one.is_core]
        )
        if not proven:
            return NotShown((), contradicted_by=self._case.said.good[0]) if failures else None
        proven = [one for one in proven if one.is_core] or proven
        return self._of_failures(proven, contrasts) if failures else self._of_values(proven, contrasts)

    def without_evidence(self, direction: int) -> Confirmed | Changed | None:
        """Looking back, only as far as a release that the report names, or two minor releases."""
        # Of a command's output, the lines that the report does not show may change too.
        whole = [replace(one, proof=None) if one.proof and one.proof.lines else one for one in self._suspects]
        core = [one for one in whole if one.is_core and not one.proof]
        others = [one for one in self._suspects if not one.is_core]
        turn = self._turn(core + others, direction, is_near=True)
        if turn and core and not any(one.is_core for one, _ in turn.changed):
            turn = self._turn(core, direction, is_near=True) or turn
        turn = turn or (self._turn(core + others, direction) if direction > 0 else None)
        return self._at(turn) if turn else None

    def keep(self, is_wanted: Callable[[Suspect], bool]) -> None:
        self._suspects = list(filter(is_wanted, self._suspects))
