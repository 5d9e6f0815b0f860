"""The sets of packages between the two sides that can be installed together. Pure.

A mix is the good side with some packages taken from the bad side. We say that these are "upgraded", although a
package may also be downgraded, added or removed. A mix that breaks a package's own requirements could fail for that
reason alone, so upgrading one package may force others to be upgraded too. For example:

    package   good side            bad side
    clock     1                    2
    core      1                    2
    web       1, requires core<2   2, requires core>=2
    plugin    1                    2, requires web>=2

    upgrading   gives the mix
    clock       clock 2, core 1, web 1, plugin 1
    web         clock 1, core 2, web 2, plugin 1   since web 2 requires core>=2
    core        clock 1, core 2, web 2, plugin 1   since web 1 does not allow core 2
    plugin      clock 1, core 2, web 2, plugin 2   since plugin 2 requires web>=2, which forces core

web and core force each other, so they are inseparable. The search upgrades the packages in the order clock, core, web,
plugin. Since plugin comes after web, it is not blamed for a failure that web causes.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from packaging.requirements import Requirement

from harness.base.model.lock import Wheel

from .interfaces import Packages, Wheels, is_met, required_names

# The requirements of each package of one side.
RequirementsByPackage = Mapping[str, Sequence[Requirement]]


def changed_packages(good: Wheels, bad: Wheels) -> set[str]:
    """Return the packages that differ between two sides: upgraded, downgraded, added or removed."""
    on_both = good.keys() & bad.keys()
    unchanged = {name for name in on_both if good[name].key == bad[name].key}
    return {*good, *bad} - unchanged


def _met_only_by(side: Wheels, requirements: Iterable[Requirement], other_side: Wheels) -> set[str]:
    """Return the names in those requirements that one side meets and the other side does not."""
    return required_names(
        requirement for requirement in requirements if is_met(requirement, side) and not is_met(requirement, other_side)
    )


class Mixes:
    """Builds the mixes between a good and a bad side. The module's docstring has an example."""

    def __init__(
        self,
        good: Wheels,
        bad: Wheels,
        *,
        good_requirements: RequirementsByPackage,
        bad_requirements: RequirementsByPackage,
    ) -> None:
        self.good = good
        self.bad = bad
        changed = changed_packages(good, bad)
        self._forces: defaultdict[str, set[str]] = defaultdict(set)
        """For each package, the packages that its upgrade forces directly."""
        for name in changed:
            # The new version of this package requires the new versions of these.
            self._forces[name] |= _met_only_by(bad, bad_requirements.get(name, ()), good)
            # The old version of this package does not allow the new versions of these.
            for dependency in _met_only_by(good, good_requirements.get(name, ()), bad):
                self._forces[dependency].add(name)
        self.changed = sorted(changed, key=lambda name: (len(self.forced_by([name])), name))
        """The changed packages. Each comes after those that it forces, so it is not blamed for what they break."""

    def forced_by(self, names: Collection[str]) -> frozenset[str]:
        """Return these packages, and all that must be upgraded with them."""
        forced = set(names)
        to_visit = list(names)
        while to_visit:
            new = self._forces[to_visit.pop()] - forced
            forced |= new
            to_visit += new
        return frozenset(forced)

    def not_forcing(self, name: str, *, among: Iterable[str]) -> list[str]:
        """Return those of some packages that can be upgraded while `name` stays as on the good side."""
        return [other for other in among if name not in self.forced_by([other])]

    def inseparable_from(self, name: str) -> list[str]:
        """Return the packages that force this one and are forced by it, as pydantic-core is with pydantic."""
        forced = sorted(self.forced_by([name]) - {name})
        return [other for other in forced if name in self.forced_by([other])]

    def wheels(self, names: Collection[str]) -> dict[str, Wheel]:
        """Return the mix in which these packages, and those that they force, are upgraded."""
        upgraded = self.forced_by(names)
        kept = {name: wheel for name, wheel in self.good.items() if name not in upgraded}
        taken = {name: wheel for name, wheel in self.bad.items() if name in upgraded}
        return kept | taken


def mixes_between(packages: Packages, *, good: Wheels, bad: Wheels) -> Mixes:
    """Look up the requirements of both sides, and return the mixes between them."""
    return Mixes(good, bad, good_requirements=packages.needs(good), bad_requirements=packages.needs(bad))
