from support.upgrades import FakePackages, FakeSuite, wheels

from harness.base.progress import Progress
from harness.upgrades.search.causes import CauseSearch
from harness.upgrades.search.mixes import mixes_between
from harness.upgrades.search.runs import Runs

GOOD = wheels(" ".join(f"{name}==1" for name in "abcdefgh"))
BAD = wheels(" ".join(f"{name}==2" for name in "abcdefgh"))


def search_for(culprits):
    """Return the cause that is found if these packages break a test together, and the upgrades of each run."""
    upgrades = []

    def test(versions, earlier):
        upgraded = {name for name, version in versions.items() if version == "2"}
        upgrades.append("".join(sorted(upgraded)))
        return "ValueError: boom" if upgraded >= set(culprits) else None

    runs = Runs.of_both_sides(FakeSuite({"test": test}), GOOD, BAD, 3)
    upgrades.clear()
    mixes = mixes_between(FakePackages({}, {}), good=GOOD, bad=BAD)
    breakage = CauseSearch(runs, Progress(), parallel_runs=1).find(mixes, runs.broken_in(runs.bad))
    return breakage.packages, upgrades


def test_the_search_runs_the_mixes_of_the_docstrings_example():
    cause, upgrades = search_for("e")
    assert cause == ("e",)
    assert upgrades[:4] == ["abcd", "abcdef", "abcde", "e"]


def test_two_packages_that_break_a_test_only_together_are_one_cause():
    cause, _ = search_for("be")
    assert cause == ("e", "b")
