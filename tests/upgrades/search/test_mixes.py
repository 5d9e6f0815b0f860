import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement

from harness.base.model.lock import Wheel
from harness.upgrades.search.mixes import Mixes, is_met


def side(versions):
    return {
        name: Wheel(name=name, version=version, filename=f"{name}-{version}.whl", sha256=f"{name}{version}")
        for name, version in versions.items()
    }


def needs(**lines):
    return {name: [Requirement(line) for line in some] for name, some in lines.items()}


@pytest.mark.parametrize(
    ("good_needs", "bad_needs", "with_a", "with_b"),
    [
        ({}, {}, "a", "b"),
        ({}, {"a": ["b>=2"]}, "ab", "b"),
        ({"a": ["b<2"]}, {}, "a", "ab"),
        ({"a": ["b==1"]}, {"a": ["b==2"]}, "ab", "ab"),
    ],
    ids=["free", "a floor", "a cap", "an exact pin"],
)
def test_a_package_takes_along_what_must_move_with_it(good_needs, bad_needs, with_a, with_b):
    mixes = Mixes(
        side({"a": "1", "b": "1"}),
        side({"a": "2", "b": "2"}),
        good_requirements=needs(**good_needs),
        bad_requirements=needs(**bad_needs),
    )
    assert (mixes.forced_by("a"), mixes.forced_by("b")) == (set(with_a), set(with_b))


def test_a_new_dependency_comes_with_its_user_and_a_dropped_one_stays_for_its_user():
    mixes = Mixes(
        side({"a": "1", "old": "1"}),
        side({"a": "2", "new": "1"}),
        good_requirements=needs(a=["old"]),
        bad_requirements=needs(a=["new"]),
    )
    assert set(mixes.wheels(["a"])) == {"a", "old", "new"}
    assert set(mixes.wheels(["old"])) == {"a", "new"}


PAIRS = st.sets(st.tuples(st.sampled_from("abcdef"), st.sampled_from("abcdef")))


@given(PAIRS, PAIRS, st.sets(st.sampled_from("abcdef")))
def test_no_mix_is_one_that_its_packages_forbid(caps, floors, moved):
    old = needs(**{name: [f"{other}<2" for one, other in caps if one == name] for name in "abcdef"})
    new = needs(**{name: [f"{other}>=2" for one, other in floors if one == name] for name in "abcdef"})
    wheels = Mixes(
        side(dict.fromkeys("abcdef", "1")),
        side(dict.fromkeys("abcdef", "2")),
        good_requirements=old,
        bad_requirements=new,
    ).wheels(moved)
    for name, wheel in wheels.items():
        assert all(is_met(need, wheels) for need in (old if wheel.version == "1" else new)[name])
