"""Test doubles for `culprit`'s search: an index of made-up releases, and tests that are functions of the versions."""

from itertools import product

from packaging.requirements import Requirement
from packaging.version import Version

from harness.base.model.lock import Wheel
from harness.base.model.release import Download, Release
from harness.base.model.upgrade import COMMAND, Upgrade
from harness.base.progress import Progress
from harness.upgrades.search.advice import Adviser
from harness.upgrades.search.answer import with_findings
from harness.upgrades.search.causes import CauseSearch
from harness.upgrades.search.interfaces import PROJECT, is_met, key_of
from harness.upgrades.search.results import Failure, SuiteResult
from harness.upgrades.search.runs import Runs
from harness.upgrades.search.upgrade import UpgradeSearch

SKIP, CRASH = "skip", "it died of SIGABRT"


def wheel(name, version):
    return Wheel(name=name, version=version, filename=f"{name}.whl", sha256=f"{name}-{version}")


def wheels(pins):
    return {name: wheel(name, version) for name, version in (pin.split("==") for pin in pins.split())}


class FakePackages:
    """`versions` has each package's releases. `requires` has the requirements of "name==version", and of PROJECT."""

    def __init__(self, versions, requires):
        self._versions = {name: text.split() for name, text in versions.items()}
        self._requires = {owner: list(map(Requirement, text.split())) for owner, text in requires.items()}

    def releases(self, name):
        file = Download(
            filename=f"{name}.whl", url="", sha256=None, size=None, uploaded=None, requires_python=None, yanked=False
        )
        return {Version(version): Release(version=version, files=(file,)) for version in self._versions[name]}

    def release(self, name, version):
        return wheel(name, version)

    def needs(self, some):
        own = {name: self._requires.get(f"{name}=={item.version}", []) for name, item in some.items()}
        return {PROJECT: self._requires.get(PROJECT, []), **own}

    def resolve(self, needs, like):
        def choices(name):
            preferred = [like[name]] if name in like else []
            return [*preferred, *(wheel(name, version) for version in reversed(self._versions[name]))]

        for chosen in product(*map(choices, self._versions)):
            some = {item.name: item for item in chosen}
            own = (need for name, lines in self.needs(some).items() if name != PROJECT for need in lines)
            if all(is_met(need, some) for need in (*needs, *own)):
                return some
        return None

    def label(self, item):
        return item.version

    def changelog(self, item):
        return None


class FakeSuite:
    """Each test takes the versions and the tests that ran before it. It returns nothing, SKIP, CRASH or its error."""

    def __init__(self, tests):
        self._tests = tests
        self._results = {}
        self.selections = []

    def _run(self, some, selected):
        self.selections.append(selected)
        versions = {name: item.version for name, item in some.items()}
        outcomes = {}
        for name, test in self._tests.items():
            if (selected is None or name in selected) and CRASH not in outcomes.values():
                outcomes[name] = test(versions, list(outcomes))
        errors = {name: outcome for name, outcome in outcomes.items() if outcome and outcome != SKIP}
        failed = {name: error if isinstance(error, Failure) else Failure(error=error) for name, error in errors.items()}
        passed = {name for name, outcome in outcomes.items() if not outcome}
        return SuiteResult(
            passed=frozenset(passed if failed else passed | {COMMAND}),
            skipped=frozenset(name for name, outcome in outcomes.items() if outcome == SKIP),
            failed=failed | ({COMMAND: Failure(error="status 1")} if failed else {}),
            has_runner=True,
            is_complete=CRASH not in outcomes.values(),
            seconds=10,
            durations=dict.fromkeys(outcomes, 1),
        )

    def results(self, some, tests, runs):
        known = self._results.setdefault((key_of(some), tests), [])
        while len(known) < runs:
            known.append(self._run(some, tests))
        return list(known)

    def warnings(self, some, tests):
        return []


def open_search(versions, good, bad, suite, requires=None):
    packages = FakePackages(versions, requires or {})
    runs = Runs.of_both_sides(suite, wheels(good), wheels(bad), 3)
    adviser = Adviser(packages, wheels(good), wheels(bad))
    return UpgradeSearch(packages, runs, CauseSearch(runs, Progress(), 1), adviser, {}, Progress())


def answer(versions, good, bad, tests, requires=None):
    search = open_search(versions, good, bad, FakeSuite(tests), requires)
    search.run()
    return with_findings(Upgrade(good="good", bad="bad"), search)
