"""Which releases `culprit` names and advises, on scripted packages and tests."""

from support.upgrades import answer


def fails_with(error="KeyError: 'zone'", **failing):
    """Return a test that gives this error if every named package is at one of the given versions."""

    def test(installed, earlier):
        if all(installed[name] in versions.split() for name, versions in failing.items()):
            return error
        return None

    return test


def passes(installed, earlier):
    return None


def test_a_cause_has_the_releases_around_the_break_and_the_first_fix():
    upgrade = answer({"clock": "1 2 3 4 5 6 7 8"}, "clock==1", "clock==5", {"parse": fails_with(clock="4 5 6")})
    (blamed,) = upgrade.causes[0].packages
    assert (blamed.last_good, blamed.first_bad, blamed.fixed_in) == ("3", "4", "7")


def test_a_fix_that_breaks_another_test_is_not_advised():
    tests = {"parse": fails_with(clock="2"), "format": fails_with(clock="3")}
    upgrade = answer({"clock": "1 2 3"}, "clock==1", "clock==2", tests)
    assert (upgrade.fix.requirements, upgrade.fix.verified) == (("clock<2",), True)


def test_packages_that_break_a_test_only_together_each_get_their_first_bad_release():
    versions = dict.fromkeys(("clock", "zones", "colours"), "1 2 3")
    tests = {"parse": fails_with(clock="2 3", zones="3")}
    (cause,) = answer(versions, "clock==1 zones==1 colours==1", "clock==3 zones==3 colours==3", tests).causes
    assert {blamed.package: blamed.first_bad for blamed in cause.packages} == {"clock": "2", "zones": "3"}


def test_nothing_broke_if_a_test_would_fail_only_without_the_tests_before_it():
    def parse(installed, earlier):
        if installed["clock"] == "2" and "configure" not in earlier:
            return "RuntimeError: not configured"
        return None

    upgrade = answer({"clock": "1 2"}, "clock==1", "clock==2", {"configure": passes, "parse": parse})
    assert (upgrade.nothing_broke, upgrade.causes) == (True, ())
