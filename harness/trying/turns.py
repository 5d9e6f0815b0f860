"""Find the nearest release at which a step's outcome turns, going from the reporter's toward newer or older ones."""

from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version

from ..model.release import ReleaseMap
from ..reading.needs import missing_modules
from ..reading.outcomes import Did
from ..search.bracket import Mark, bracket, next_place
from .bench import Bench, Program
from .suspects import Suspect

# A value that depends on the hash seed may be the same in two runs by chance.
_RUNS_AT_A_TURN = 4


class NeedsSetuptools(Exception):
    """A release that hides a turn imports it without requiring it, as many did while every environment had it."""


@dataclass(frozen=True)
class Turn:
    last_same: Version
    first_other: Version
    is_exact: bool
    changed: tuple[tuple[Suspect, Did], ...]
    """Each step that changed, and what it does on `first_other`."""


def line_from(start: Version, releases: ReleaseMap, direction: int) -> list[Version]:
    """The start, and the final releases beyond it, going outward."""
    beyond = (one for one in releases if not one.is_prerelease and (one > start if direction > 0 else one < start))
    return [start, *sorted(beyond, reverse=direction < 0)]


def milestones(line: Sequence[Version]) -> list[int]:
    """The places where the line enters another minor release, and its end."""
    entering = (place for place in range(1, len(line)) if line[place].release[:2] != line[place - 1].release[:2])
    return list(dict.fromkeys([0, *entering, len(line) - 1]))


class _Search:
    def __init__(self, bench: Bench, program: Program, suspects: Sequence[Suspect], line: Sequence[Version]) -> None:
        self._bench, self._program, self._suspects, self._line = bench, program, suspects, line
        self.marks: list[Mark | None] = [Mark.BAD, *[None] * (len(line) - 1)]

    def test(self, place: int) -> None:
        """GOOD stands for "changed"."""
        watched = self._bench.watch(self._program, self._line[place])
        found = {one.compared_with(watched.steady(one.place)) for one in self._suspects}
        known = Mark.GOOD if "changed" in found else Mark.BAD if "same" in found else Mark.UNKNOWN
        self.marks[place] = known if watched.runs else Mark.ABSENT

    def narrow(self, places: Sequence[int], first: Sequence[int] = ()) -> None:
        for place in first:
            if Mark.GOOD not in self.marks[:place] and not self.marks[place]:
                self.test(place)
        while (step := next_place([self.marks[place] for place in places], 0, 1)) is not None:
            if [self.marks[place] for place in places].count(Mark.UNKNOWN) >= 3:
                return
            self.test(places[step])


def find_turn(bench: Bench, program: Program, suspects: Sequence[Suspect], line: Sequence[Version]) -> Turn | None:
    """Most changes come with a minor release, so those are tried first, and then the release just before."""
    if not suspects or len(line) < 2:
        return None
    search, stones = _Search(bench, program, suspects, line), milestones(line)
    search.narrow(stones, stones[1:3])
    if (found := bracket(search.marks, 0, 1)).good is None:
        return None
    search.narrow(range(found.bad, found.good + 1), [found.good - 1])
    found = bracket(search.marks, 0, 1)
    assert found.good is not None
    between = [place for place in range(found.bad, found.good) if search.marks[place] is Mark.UNKNOWN]
    for run in (run for place in between for run in bench.watch(program, line[place]).runs):
        if "pkg_resources" in missing_modules(run) and "setuptools" not in program.setting.pins:
            raise NeedsSetuptools
    # What the report shows becomes a recipe, whose own runs confirm it.
    runs = 1 if all(one.is_failure for one in suspects) else _RUNS_AT_A_TURN
    old, new = (bench.watch(program, line[place], runs) for place in (found.bad, found.good))
    changed, unsteady = [], []
    for one in suspects:
        before, after = old.steady(one.place), new.steady(one.place)
        if not after or not (before or one.is_failure):
            unsteady.append(one)
        elif one.compared_with(after) == "changed" and (one.is_failure or one.compared_with(before) == "same"):
            changed.append((one, after))
    if not changed:
        steady = [one for one in suspects if one not in unsteady]
        return find_turn(bench, program, steady, line) if unsteady else None
    return Turn(line[found.bad], line[found.good], found.exact, tuple(changed))
