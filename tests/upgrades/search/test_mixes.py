import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from support.upgrades import wheels

from harness.upgrades.search.interfaces import is_met
from harness.upgrades.search.mixes import Mixes


def parsed(lines_by_package):
    return {name: [Requirement(line) for line in lines] for name, lines in lines_by_package.items()}


def make_mixes(good, bad, good_requirements, bad_requirements):
    return Mixes(
        wheels(good),
        wheels(bad),
        good_requirements=parsed(good_requirements),
        bad_requirements=parsed(bad_requirements),
    )


@pytest.mark.parametrize(
    ("good_requirements", "bad_requirements", "with_a", "with_b"),
    [
        ({}, {}, {"a"}, {"b"}),
        ({}, {"a": ["b>=2"]}, {"a", "b"}, {"b"}),
        ({"a": ["b<2"]}, {}, {"a"}, {"a", "b"}),
        ({"a": ["b==1"]}, {"a": ["b==2"]}, {"a", "b"}, {"a", "b"}),
    ],
    ids=["free", "a floor", "a cap", "an exact pin"],
)
def test_an_upgrade_forces_what_the_requirements_call_for(good_requirements, bad_requirements, with_a, with_b):
    mixes = make_mixes("a==1 b==1", "a==2 b==2", good_requirements, bad_requirements)
    assert mixes.forced_by(["a"]) == with_a
    assert mixes.forced_by(["b"]) == with_b


def test_the_docstrings_example_holds():
    mixes = make_mixes(
        "plugin==1 web==1 core==1 clock==1",
        "plugin==2 web==2 core==2 clock==2",
        {"web": ["core<2"]},
        {"web": ["core>=2"], "plugin": ["web>=2"]},
    )
    assert mixes.changed == ["clock", "core", "web", "plugin"]
    assert mixes.wheels(["core"]) == wheels("clock==1 core==2 web==2 plugin==1")
    assert mixes.wheels(["plugin"]) == wheels("clock==1 core==2 web==2 plugin==2")
    assert mixes.inseparable_from("web") == ["core"]


def test_a_new_dependency_comes_with_its_user_and_a_dropped_one_stays_for_its_user():
    mixes = make_mixes("a==1 old==1", "a==2 new==1", {"a": ["old"]}, {"a": ["new"]})
    assert set(mixes.wheels(["a"])) == {"a", "old", "new"}
    assert set(mixes.wheels(["old"])) == {"a", "new"}


NAMES = "abcdef"
PAIRS = st.sets(st.tuples(st.sampled_from(NAMES), st.sampled_from(NAMES)))


@given(PAIRS, PAIRS, st.sets(st.sampled_from(NAMES)))
def test_no_mix_is_one_that_its_packages_forbid(caps, floors, upgraded):
    requirements = {
        "1": {name: [f"{other}<2" for owner, other in caps if owner == name] for name in NAMES},
        "2": {name: [f"{other}>=2" for owner, other in floors if owner == name] for name in NAMES},
    }
    good = " ".join(f"{name}==1" for name in NAMES)
    bad = " ".join(f"{name}==2" for name in NAMES)
    mix = make_mixes(good, bad, requirements["1"], requirements["2"]).wheels(upgraded)
    for name, wheel in mix.items():
        assert all(is_met(Requirement(line), mix) for line in requirements[wheel.version][name])
