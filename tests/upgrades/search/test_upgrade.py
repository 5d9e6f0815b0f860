"""`culprit`'s whole search, on scripted packages and tests."""

import random

import pytest
from packaging.requirements import Requirement
from support.upgrades import CRASH, SKIP, FakeSuite, answer, open_search

from harness.base.errors import Stopped
from harness.base.model.upgrade import Upgrade
from harness.results.pages.upgrade import terminal_lines
from harness.upgrades.search.answer import with_findings
from harness.upgrades.search.results import Failure

BOTH = {"widget": "1 2", "gadget": "1 2"}
OLD = "widget==1 gadget==1"
NEW = "widget==2 gadget==2"


def fails_on(name, versions, error="ValueError: boom"):
    """Return a test that gives this error on these versions of a package."""

    def test(installed, earlier):
        return error if installed.get(name) in versions.split() else None

    return test


def passes(installed, earlier):
    return None


def blamed(upgrade):
    return sorted((package.package, package.first_bad) for cause in upgrade.causes for package in cause.packages)


def verified_advice(upgrade):
    assert upgrade.fix.verified
    return list(upgrade.fix.requirements)


@pytest.mark.parametrize(
    ("failing", "requirement", "pin"),
    [("3 4 5 6 7", "widget<3", "2"), ("3 4", "widget>=5", "7"), ("3 4 7", "widget>=5,<7", "6")],
    ids=["no fix", "a fix", "a fix that did not last"],
)
def test_the_advice_is_the_newest_release_that_passes(failing, requirement, pin):
    upgrade = answer({"widget": "1 2 3 4 5 6 7"}, "widget==1", "widget==4", {"f": fails_on("widget", failing)})
    assert (blamed(upgrade), verified_advice(upgrade), upgrade.fix.pins) == (
        [("widget", "3")],
        [requirement],
        {"widget": pin},
    )


def test_the_first_bad_release_is_the_first_that_fails_whatever_its_error():
    errors = {"2": "DeprecationWarning: it will go", "3": "AttributeError: it is gone"}
    upgrade = answer(
        {"widget": "1 2 3"}, "widget==1", "widget==3", {"f": lambda installed, _: errors.get(installed["widget"])}
    )
    assert (blamed(upgrade), upgrade.causes[0].first_error) == ([("widget", "2")], errors["2"])


def test_a_release_is_not_said_to_break_the_tests_that_a_later_one_broke():
    tests = {"f": fails_on("widget", "2 3"), "g": fails_on("widget", "3")}
    upgrade = answer({"widget": "1 2 3"}, "widget==1", "widget==3", tests)
    assert next(terminal_lines(upgrade)).startswith("widget 2 broke 1 test, and 3 breaks 2.")


def test_a_release_that_the_advice_would_bring_and_that_breaks_another_test_is_avoided():
    tests = {"f": fails_on("widget", "4"), "g": fails_on("widget", "3")}
    upgrade = answer({"widget": "1 2 3 4"}, "widget==1", "widget==4", tests)
    assert (blamed(upgrade), verified_advice(upgrade)) == ([("widget", "4")], ["widget<3"])
    assert upgrade.fix.avoids[0].tests == ("g",)


def test_a_fix_that_fails_with_the_other_upgrades_is_not_advised():
    def f(installed, earlier):
        if installed["widget"] == "2":
            return "ValueError"
        if installed == {"widget": "3", "gadget": "2"}:
            return "TypeError"
        return None

    upgrade = answer({"widget": "1 2 3", "gadget": "1 2"}, OLD, NEW, {"f": f})
    assert (verified_advice(upgrade), upgrade.fix.pins) == (["widget<2"], {"widget": "1", "gadget": "2"})


def test_a_fix_that_the_project_forbids_is_not_advised():
    upgrade = answer({"widget": "1 2 3"}, "widget==1", "widget==2", {"f": fails_on("widget", "2")}, {"": "widget<3"})
    assert (upgrade.causes[0].packages[0].fixed_in, verified_advice(upgrade)) == ("3", ["widget<2"])


def test_advice_that_the_projects_own_requirement_forbids_is_not_verified():
    upgrade = answer({"widget": "1 2"}, "widget==1", "widget==2", {"f": fails_on("widget", "2")}, {"": "widget>=2"})
    assert (upgrade.fix.verified, upgrade.fix.conflicts, upgrade.fix.passed) == (False, ("widget>=2",), 1)


def test_holding_a_package_back_holds_back_what_requires_it():
    upgrade = answer(BOTH, OLD, NEW, {"f": fails_on("widget", "2")}, {"gadget==2": "widget>=2"})
    assert (blamed(upgrade), upgrade.fix.pins) == ([("widget", "2")], {"widget": "1", "gadget": "1"})


def test_a_package_that_breaks_only_a_mix_is_no_cause():
    def f(installed, earlier):
        is_odd_pair = installed["widget"] == "1" and installed["gadget"] == "2"
        if is_odd_pair or installed["widget"] == "3":
            return "ImportError: no such name"
        return None

    upgrade = answer({"widget": "1 2 3", "gadget": "1 2"}, OLD, "widget==3 gadget==2", {"f": f})
    assert (blamed(upgrade), verified_advice(upgrade)) == ([("widget", "3")], ["widget<3"])


def test_a_package_that_only_ends_the_error_of_a_mix_is_no_part_of_the_cause():
    def f(installed, earlier):
        if installed["a"] > installed["c"]:
            return "ImportError: an odd pair"
        if installed["b"] == "2":
            return "TypeError: no"
        return None

    upgrade = answer(dict.fromkeys("abc", "1 2"), "a==1 b==1 c==1", "a==2 b==2 c==2", {"f": f})
    assert (blamed(upgrade), verified_advice(upgrade)) == ([("b", "2")], ["b<2"])


def test_two_packages_that_break_one_test_in_two_ways_are_both_held():
    def f(installed, earlier):
        if installed["gadget"] == "2":
            return "ImportError: gone"
        if installed["widget"] == "2":
            return "TypeError: no"
        return None

    assert verified_advice(answer(BOTH, OLD, NEW, {"f": f})) == ["gadget<2", "widget<2"]


def test_a_crash_does_not_hide_a_second_cause():
    upgrade = answer(BOTH, OLD, NEW, {"g": fails_on("gadget", "2", CRASH), "f": fails_on("widget", "2")})
    assert (blamed(upgrade), len(verified_advice(upgrade))) == ([("gadget", "2"), ("widget", "2")], 2)


def test_a_package_that_breaks_a_test_only_when_it_runs_alone_is_no_cause():
    def f(installed, earlier):
        fails_when_alone = installed["gadget"] == "2" and not earlier
        if installed["widget"] == "2" or fails_when_alone:
            return "assert 1 == 2"
        return None

    assert blamed(answer(BOTH, OLD, NEW, {"setup": passes, "f": f})) == [("widget", "2")]


def test_a_release_is_not_blamed_for_a_later_release_of_a_dependency_that_it_added():
    def f(installed, earlier):
        if installed["widget"] == "2" and installed["gadget"] == "2":
            return "assert 7 == 1"
        return None

    upgrade = answer(BOTH, "widget==1", NEW, {"f": f}, {"widget==2": "gadget"})
    assert (blamed(upgrade), upgrade.fix.pins) == ([("gadget", "2")], {"widget": "2", "gadget": "1"})


def test_a_new_package_goes_with_the_upgrade_that_brought_it():
    tests = {"f": fails_on("gadget", "1")}
    upgrade = answer(BOTH, "widget==1", "widget==2 gadget==1", tests, {"widget==2": "gadget"})
    assert (verified_advice(upgrade), upgrade.fix.pins) == (["widget==1"], {"widget": "1"})


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("count", [1, 300])
def test_tests_that_fail_at_random_blame_no_package(seed, count):
    chance = random.Random(seed)

    def coin_toss(installed, earlier):
        return "assert 0" if chance.random() < 0.5 else None

    tests = {f"dice{number}": coin_toss for number in range(count)}
    assert answer({"widget": "1 2"}, "widget==1", "widget==2", tests | {"stable": passes}).causes == ()


@pytest.mark.parametrize(
    ("tests", "reason"),
    [
        ({"f": fails_on("widget", "1 2", "ModuleNotFoundError: No module named 'yaml'")}, "provides yaml; add"),
        ({"f": lambda *_: SKIP}, "no test passes on the good side"),
        ({"f": passes, "g": fails_on("widget", "1 2", CRASH), "h": fails_on("widget", "2")}, "did not run to its end"),
        (
            {"f": passes, "g": lambda *_: "no", "h": lambda installed, _: SKIP if installed["widget"] == "1" else "no"},
            "fails h",
        ),
        ({"f": fails_on("widget", "2", Failure(error="no git", missing="add --system git"))}, "--system git"),
        ({"f": fails_on("widget", "2", Failure(error="it did not end", timeout=12))}, "raise --timeout"),
        ({"f": passes, "g": fails_on("widget", "2", SKIP)}, "the bad side skips 1 test"),
        ({"f": passes, "g": lambda installed, _: Failure(error="no", cases=int(installed["widget"]))}, "fails g"),
    ],
    ids=[
        "no test passes",
        "all are skipped",
        "both crash",
        "skipped before",
        "the sandbox",
        "a tight limit",
        "skipped now",
        "a further subtest",
    ],
)
def test_nothing_broke_is_said_only_where_it_was_seen(tests, reason):
    upgrade = answer({"widget": "1 2"}, "widget==1", "widget==2", tests)
    assert (upgrade.nothing_broke, upgrade.causes) == (False, ())
    assert reason in upgrade.stopped


def test_a_downgrade_that_breaks_a_test_is_undone_with_a_floor():
    upgrade = answer({"widget": "1 2 3 4"}, "widget==4", "widget==1", {"f": fails_on("widget", "1 2")})
    assert blamed(upgrade) == [("widget", "2")]
    assert verified_advice(upgrade) == ["widget>=3"]


def test_packages_that_pin_each_other_are_one_cause_led_by_the_one_that_requires():
    requires = {"widget==1": "gadget==1", "widget==2": "gadget==2"}
    upgrade = answer(BOTH, OLD, NEW, {"f": fails_on("gadget", "2")}, requires)
    assert [package.package for package in upgrade.causes[0].packages] == ["widget", "gadget"]
    assert verified_advice(upgrade) == ["widget<2"]


def test_a_fix_that_needs_a_newer_dependency_names_it():
    versions = dict.fromkeys(("widget", "gadget"), "1 2 3")
    upgrade = answer(versions, OLD, NEW, {"f": fails_on("widget", "2")}, {"widget==3": "gadget>=3"})
    assert upgrade.causes[0].packages[0].cure_moves == {"gadget": ("2", "3")}


def test_a_failure_that_the_sandbox_caused_is_noted_beside_a_cause():
    no_git = Failure(error="no git", missing="add --system git")
    upgrade = answer(BOTH, OLD, NEW, {"f": fails_on("widget", "2"), "g": fails_on("gadget", "2", no_git)})
    assert blamed(upgrade) == [("widget", "2")]
    assert upgrade.notes == ("No package is blamed for a failure that the sandbox caused: add --system git.",)


def test_a_failure_that_remains_with_verified_advice_is_named():
    tests = {
        "f": fails_on("widget", "2"),
        "g": lambda installed, _: SKIP if installed["gadget"] == "1" else "no",
        "h": lambda *_: "no",
    }
    assert answer(BOTH, OLD, NEW, tests).unexplained == ("g",)


def test_a_test_that_fails_on_both_sides_does_not_keep_the_rest_from_being_clean():
    upgrade = answer({"widget": "1 2"}, "widget==1", "widget==2", {"f": passes, "g": lambda *_: "assert False"})
    assert (upgrade.nothing_broke, upgrade.failing_on_both) == (True, ("g",))


def test_a_hang_far_beyond_the_good_sides_time_is_a_break():
    tests = {"f": fails_on("widget", "2", Failure(error="it did not end", timeout=600))}
    assert blamed(answer({"widget": "1 2"}, "widget==1", "widget==2", tests)) == [("widget", "2")]


def test_the_whole_command_is_run_only_four_times_for_one_cause():
    suite = FakeSuite({"slow": passes, "f": fails_on("widget", "2")})
    open_search(BOTH, OLD, NEW, suite).run()
    assert suite.selections.count(None) == 4


def test_a_search_that_is_stopped_keeps_its_confirmed_package():
    def f(installed, earlier):
        if installed["widget"] == "2":
            raise Stopped("interrupted")
        return "ValueError" if installed["widget"] == "3" else None

    search = open_search({"widget": "1 2 3"}, "widget==1", "widget==3", FakeSuite({"f": f}))
    with pytest.raises(Stopped):
        search.run()
    upgrade = with_findings(Upgrade(good="good", bad="bad"), search, is_cut_short=True)
    assert (blamed(upgrade), upgrade.fix) == ([("widget", None)], None)


@pytest.mark.parametrize("seed", range(40))
def test_verified_advice_passes_and_allows_no_release_that_was_blamed(seed):
    chance = random.Random(seed)
    versions = dict.fromkeys("abc", "1 2 3 4 5 6")
    tests = {"stable": passes}
    for number in range(chance.randint(1, 4)):
        first = chance.randint(2, 6)
        failing = " ".join(map(str, range(first, chance.randint(first, 6) + 1)))
        tests[f"t{number}"] = fails_on(chance.choice("abc"), failing)
    upgrade = answer(versions, "a==1 b==1 c==1", "a==4 b==4 c==4", tests)
    is_broken = any(test(dict.fromkeys("abc", "4"), []) for test in tests.values())
    assert upgrade.nothing_broke is not is_broken
    if is_broken:
        requirements = {line.name: line for line in map(Requirement, verified_advice(upgrade))}
        assert not any(test(upgrade.fix.pins, []) for test in tests.values())
        assert not any(version in requirements[name].specifier for name, version in blamed(upgrade))
