"""For one package of a cause: the release that broke the tests, the one that cures them, and the commit."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.version import Version

from harness.base.errors import InputError, Untestable
from harness.base.host.threads import Once
from harness.base.model.commits import Commit
from harness.base.model.culprit import Changes
from harness.base.model.lock import Lock
from harness.base.model.upgrade import Blamed
from harness.environments.builds.project import Project, folder_of
from harness.pipeline.search import tags
from harness.pipeline.search.bracket import Mark, bracket
from harness.pipeline.search.causes import close_in
from harness.pipeline.search.history import MOST_COMMITS, CommitSide, History
from harness.sources.git import Repository
from harness.sources.metadata import repository_in
from harness.sources.wiring import Sources

from .inquest import Breakage, Inquest, mark_of
from .mixes import Mixes, Wheels, is_met
from .shelf import Shelf
from .suite import Suite

_SIDES = {Mark.GOOD: CommitSide.OLD, Mark.BAD: CommitSide.NEW}
_WORDS = {
    Mark.GOOD: "passes",
    Mark.BAD: "breaks it",
    Mark.UNKNOWN: "fails in another way",
    Mark.ABSENT: "cannot be installed",
}


@dataclass(frozen=True)
class Setting:
    """What the searches of one call share."""

    sources: Sources
    shelf: Shelf
    suite: Suite
    mixes: Mixes
    inquest: Inquest
    roots: Sequence[Requirement]
    runs: int
    width: int


class Narrowing:
    def __init__(self, setting: Setting, breakage: Breakage, name: str) -> None:
        """Search one package's releases, with the rest of its cause moved and all else as on the good side."""
        self._setting, self._errors, self._name = setting, breakage.errors, name
        self._shelf, self._mixes = setting.shelf, setting.mixes
        forced = self._mixes.forced_by(breakage.packages)
        self._passing = self._mixes.wheels([one for one in forced if name not in self._mixes.forced_by([one])])
        self._failing = self._mixes.wheels(forced)
        ends = self._mixes.good.get(name), self._mixes.bad.get(name)
        self.has_releases = all(one and one.source != "candidate" for one in ends)
        """Whether both sides have a release of the index, and so there is a line of releases to search."""
        self._with: Once[Wheels | None] = Once()

    def _label(self, wheels: Wheels, name: str) -> str | None:
        return self._shelf.label(wheels.get(name))

    def _is_allowed(self, wheels: Wheels, like: Wheels) -> bool:
        """Say whether every requirement is met, but for those that are not met in `like` either."""
        needs, known = (self._shelf.needs(one, self._setting.roots) for one in (wheels, like))
        unmet = {str(need) for some in known.values() for need in some if not is_met(need, like)}
        return all(is_met(need, wheels) or str(need) in unmet for name, some in needs.items() if name for need in some)

    def _around(self, version: str) -> Wheels | None:
        """Return the packages with that release among them, and as few others moved as it allows."""
        for known in (self._failing, self._passing):
            if self._name in known and Version(Version(known[self._name].version).public) == Version(version):
                return known
        with suppress(Untestable):
            wheel = self._shelf.pinned({self._name: version}, build=False)
            for like in (self._failing, self._passing):
                if self._is_allowed(mix := {**like, **wheel}, like):
                    return mix
            held = {name: one.version for name, one in self._failing.items() if one.source != "candidate"}
            wanted = [
                Requirement(f"{self._name}=={version}"),
                *(Requirement(name) for name in held if name != self._name),
            ]
            return {**self._failing, **self._shelf.resolved(wanted, held)}
        return None

    def wheels(self, version: str) -> Wheels | None:
        return self._with.get(version, lambda: self._around(version))

    def lock(self, version: str | None) -> Lock:
        """Return the packages with that release. With none, the package is as on the good side."""
        return self._shelf.lock(((version and self.wheels(version)) or self._passing).values())

    def _mark(self, wheels: Wheels | None, runs: int) -> Mark:
        if not wheels:
            return Mark.ABSENT
        setting = self._setting
        return mark_of(
            setting.suite.run(self._shelf.lock(wheels.values()), setting.inquest.selection, runs), self._errors
        )

    def _marks(self, versions: Sequence[str], runs: int = 1) -> list[Mark]:
        with ThreadPoolExecutor(len(versions)) as pool:
            marks = list(pool.map(lambda version: self._mark(self.wheels(version), runs), versions))
        for version, mark in zip(versions, marks, strict=True):
            self._setting.sources.progress.notice(f"{self._name} {version} {_WORDS[mark]}.")
        return marks

    def _boundary(self, line: Sequence[str], marks: list[Mark | None]) -> tuple[int, int | None]:
        """Go along releases from a bad one, and return the last bad and the first good position, both confirmed."""
        while True:
            close_in(marks, 0, 1, lambda some: self._marks([line[one] for one in some]), self._setting.width)
            found = bracket(marks, 0, 1)
            ends = [one for one in (found.bad, found.good) if one]
            again = self._marks([line[one] for one in ends], self._setting.runs) if ends else []
            if again == [marks[one] for one in ends]:
                return found.bad, found.good
            for position, mark in zip(ends, again, strict=True):
                marks[position] = mark

    def _moved_by(self, version: str) -> Changes:
        """Return the other packages that a release needs in a version which neither side has."""
        wheels, sides = self.wheels(version) or {}, (self._mixes.good, self._mixes.bad)
        return {
            name: (self._label(self._mixes.bad, name), self._label(wheels, name))
            for name in sorted(wheels.keys() & self._mixes.bad.keys() - {self._name})
            if self._label(wheels, name) not in [self._label(side, name) for side in sides]
        }

    def blamed(self) -> Blamed:
        name, old, new = self._name, self._mixes.good.get(self._name), self._mixes.bad.get(self._name)
        good, bad = self._label(self._mixes.good, name), self._label(self._mixes.bad, name)
        found = Blamed(package=name, good=good, bad=bad, last_good=good, first_bad=bad)
        if not (old and new and self.has_releases):
            return replace(found, requirement=f"{name}=={old.version}" if old and old.source != "candidate" else None)
        first, last = (Version(Version(one.version).public) for one in (old, new))
        known = self._setting.sources.index.releases(name)
        finals = [one for one in known if not one.is_prerelease]
        between = sorted((one for one in finals if min(first, last) < one < max(first, last)), reverse=first < last)
        back = [str(one) for one in (last, *between, first)]
        at_bad, at_good = self._boundary(back, [Mark.BAD, *[None] * len(between), Mark.GOOD])
        at_good = at_good or len(back) - 1
        found = replace(
            found, last_good=back[at_good], first_bad=back[at_bad], undecided=tuple(back[at_bad + 1 : at_good][::-1])
        )
        if first > last:
            return replace(found, requirement=f"{name}>={found.last_good}")
        later = [str(one) for one in (last, *(one for one in finals if one > last and not known[one].yanked))]
        at_bad, at_cure = self._boundary(later, [Mark.BAD, *[None] * (len(later) - 1)])
        if at_cure:
            cure = later[at_cure]
            return replace(found, fixed_in=cure, cure_moves=self._moved_by(cure), requirement=f"{name}>={cure}")
        bound = f"<={found.last_good}" if found.undecided else f"<{found.first_bad}"
        return replace(found, newest_bad=later[at_bad], requirement=name + bound)

    def companion(self, name: str, lead: Blamed) -> Blamed:
        """Describe a package that can only move together with this one, by its versions at this one's boundaries."""
        ends = (lead.last_good, lead.first_bad, lead.fixed_in)
        old, new, cure = (self.wheels(one) if one and self.has_releases else None for one in ends)
        good, bad = self._label(self._mixes.good, name), self._label(self._mixes.bad, name)
        return Blamed(
            package=name,
            good=good,
            bad=bad,
            last_good=self._label(old, name) if old else good,
            first_bad=self._label(new, name) if new else bad,
            fixed_in=self._label(cure, name) if cure else None,
        )

    def commit(self, blamed: Blamed, address: str) -> Commit:
        """Find the commit between the two releases' tags. Raises InputError, with the reason, if none can be named."""
        sources, name = self._setting.sources, self._name
        around = self.wheels(blamed.first_bad) if blamed.first_bad and self.has_releases else None
        if not around or not (address := address or repository_in(sources.store.metadata(around[name])) or ""):
            raise InputError("it has no two releases, or its metadata names no repository; give one after --commits")
        sources.progress.notice(f"Searching the commits of {name} in {address}.")
        repository = Repository(sources, address.removeprefix("git+"))
        repository.update()
        found = [tags.tag_of(name, str(one), repository.tags()) for one in (blamed.last_good, blamed.first_bad)]
        if not (found[0] and found[1]):
            raise InputError(f"{repository.name} has no tag for {blamed.first_bad if found[0] else blamed.last_good}")
        old, new = (str(repository.find("refs/tags/" + tag)) for tag, _ in (found[0], found[1]))
        parents, prefix = repository.parents_between(old, new), found[1][1]

        def side(commit: str, runs: int = 1) -> CommitSide:
            files = repository.files(commit)
            project = Project(
                f"commit {commit[:10]}", files, folder=folder_of(name, files), lineage=repository.key, tag_prefix=prefix
            )
            with suppress(InputError):
                wheel = self._shelf.own.keep(self._shelf.own.build(project, around[name].version))
                return _SIDES.get(self._mark({**around, name: wheel}, runs), CommitSide.SKIPPED)
            return CommitSide.SKIPPED

        sides = {old: side(old), new: side(new)}
        if list(sides.values()) != [CommitSide.OLD, CommitSide.NEW] or not 0 < len(parents) <= MOST_COMMITS:
            raise InputError("built from their tags, the two releases do not fare as their wheels did")
        history = History(parents)
        while middle := history.next_commit(sides):
            sides[middle] = side(middle)
        *others, last = history.suspects(sides)
        runs = self._setting.runs
        if (
            others
            or side(last, runs) is not CommitSide.NEW
            or any(side(one, runs) is not CommitSide.OLD for one in parents[last])
        ):
            raise InputError(f"it is {last[:10]}, or a commit before it that gave no answer")
        return repository.linked(last)
