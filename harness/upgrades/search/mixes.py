"""The sets of packages between two sides that the packages' own requirements allow. Pure."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from harness.base.model.lock import Wheel

from .interfaces import Wheels, is_met

# What each package of one side requires.
Needs = Mapping[str, Sequence[Requirement]]


def upgraded(good: Wheels, bad: Wheels) -> set[str]:
    """Return the packages that differ between two sides: upgraded, downgraded, added or removed."""
    return {name for name in {*good, *bad} if name not in good or name not in bad or good[name].key != bad[name].key}


class Mixes:
    """A mix is the good side with some packages moved to the bad side: upgraded, downgraded, added or removed."""

    def __init__(self, good: Wheels, bad: Wheels, good_needs: Needs, bad_needs: Needs) -> None:
        self.good = good
        self.bad = bad
        moved = upgraded(good, bad)
        self._forces: defaultdict[str, set[str]] = defaultdict(set)
        for name in moved:
            for need in (one for one in bad_needs.get(name, ()) if is_met(one, bad) and not is_met(one, good)):
                self._forces[name].add(canonicalize_name(need.name))
            for need in (one for one in good_needs.get(name, ()) if is_met(one, good) and not is_met(one, bad)):
                self._forces[canonicalize_name(need.name)].add(name)
        self.moved = sorted(moved, key=lambda name: (len(self.forced_by([name])), name))
        """Each comes after those that it forces to move, so that the first to break something is not blamed for
        them.
        """

    def forced_by(self, names: Iterable[str]) -> frozenset[str]:
        """Return these packages, and all that must move if they do."""
        found, left = set(names), list(names)
        while left:
            new = self._forces[left.pop()] - found
            found |= new
            left += new
        return frozenset(found)

    def inseparable_from(self, name: str) -> list[str]:
        """List the other packages that can only move together with this one, as pydantic-core with pydantic."""
        return [one for one in sorted(self.forced_by([name]) - {name}) if name in self.forced_by([one])]

    def wheels(self, names: Collection[str]) -> dict[str, Wheel]:
        moved = self.forced_by(names)
        sides = ((name, self.bad if name in moved else self.good) for name in {*self.good, *self.bad})
        return {name: side[name] for name, side in sides if name in side}
