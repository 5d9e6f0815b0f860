from dataclasses import dataclass, replace
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.made_up import entry, evidence, record

from harness.base.model.record import Blame, Head, Outcome
from harness.judge.claims import Doubt, claims


def claimed(signs, *more):
    made = record(signs)
    found = claims(replace(made, cells=(*made.cells, *more)))
    return found.introduced_in, found.fixed_in


@pytest.mark.parametrize(
    ("signs", "expected"),
    [
        ("GBBG", ("2", "4")),
        ("G.B.G", (None, None)),
        ("G?B-G", (None, None)),
        ("GBGB", ("4", None)),
        ("GG", (None, None)),
        # Three clean runs say little of a bug that shows once in three.
        ("GFG", (None, None)),
    ],
)
def test_a_boundary_is_claimed_only_between_neighbours(signs, expected):
    assert claimed(signs) == expected


@pytest.mark.parametrize("change", [{"stale": True}, {"workaround": "x"}, {"candidate": "x"}])
def test_only_plain_current_cells_support_a_claim(change):
    assert claimed("GB.", entry(3, "G", **change)) == ("2", None)


def test_every_affected_series_must_agree():
    assert claimed("GBG", entry(2, "G", python="3.11")) == ("2", "3")
    assert claimed("GBG", entry(3, "B", python="3.11")) == (None, None)


def test_a_series_that_the_recipe_does_not_have_erases_no_claim():
    assert claimed("GBG", entry(2, "B", as_of="2024-01-01", planned=False)) == ("2", "3")


def test_a_pre_release_has_no_known_neighbour():
    assert claimed("G.", entry("2rc3", "B")) == (None, None)


def dated(signs, days, **more):
    published = {str(version): f"2025-01-{day:02}T00:00:00Z" for version, day in enumerate(days, 1)}
    return record(signs, published=published, **more)


def test_a_yanked_release_is_no_fix_and_the_next_one_is_the_upgrade():
    (finding,) = claims(dated("BGG", [1, 2, 3], yanked=("2",))).findings
    assert (finding.newest.fixed_in, finding.newest.fix.doubt, finding.newest.upgrade.version) == (
        None,
        Doubt.YANKED,
        "3",
    )


def test_a_yanked_relapse_takes_no_fix_away():
    assert claims(dated("BGB", [1, 2, 3], yanked=("3",))).fixed_in == "2"


def test_a_release_from_before_a_backport_is_not_its_fix():
    found = claims(dated("GBG", [1, 3, 2]))
    assert (found.introduced_in, found.fixed_in, found.findings[0].newest.fix.doubt) == ("2", None, Doubt.OLDER)


def test_a_release_that_crashes_at_every_exit_is_no_fix():
    assert claimed("B.", entry(2, "G", crashed_at_exit=True)) == (None, None)


@pytest.mark.parametrize(("signs", "is_open"), [("GB", True), ("B-", True), ("B?", False), ("B.", False)])
def test_open_means_that_the_newest_release_that_can_be_installed_is_affected(signs, is_open):
    assert claims(record(signs)).findings[0].is_open == is_open


def test_a_bug_that_comes_back_has_two_spans():
    spans = claims(record("GBGGB")).spans
    assert [(one.introduced_in, one.fixed_in) for one in spans] == [("2", "3"), ("5", None)]


def test_a_sighting_among_other_failures_forbids_a_fix():
    assert claimed("BG", entry(2, "?", python="3.11", reproduced=1))[1] is None


def test_a_fix_need_not_be_backported():
    assert claims(dated("BBG", [1, 3, 2])).fixed_in == "3"


def printing(version, text, kind="value"):
    return entry(version, "G", outcome=Outcome(kind=kind, text=text))


@pytest.mark.parametrize(
    ("before", "after", "fixed_in", "changed_in"),
    [("4", "4", "3", None), ("4", "7", None, "3"), ("", "", None, "3")],
)
def test_another_value_is_a_fix_only_if_it_is_the_old_one(before, after, fixed_in, changed_in):
    found = claims(replace(record("..."), cells=(printing(1, before), entry(2, "B"), printing(3, after))))
    assert (found.fixed_in, found.changed_in) == (fixed_in, changed_in)


@pytest.mark.parametrize(
    ("signs", "head", "case"),
    [
        ("GB", "B", "open in both"),
        ("GB", "G", "fixed on main"),
        ("GG", "B", "only on main"),
        ("BG", "B", "back on main"),
        ("BG", "G", "clean"),
        ("GB", "-", "unknown"),
    ],
)
def test_the_head_is_told_apart_from_the_releases_and_changes_no_claim(signs, head, case):
    cell = entry(2, head, candidate="commit", effect="works" if head == "G" else None)
    main = Head(commit="a" * 40, verdict=cell.verdict, title="", date="2025-01-01", cells=(cell,))
    found = claims(record(signs, main=main))
    assert found.on_main == case
    assert found.spans == claims(record(signs)).spans


@pytest.mark.parametrize(("signs", "head", "case"), [("GB", "G", "outdated"), ("BG", "B", "outdated")])
def test_a_head_older_than_the_release_has_cured_or_brought_back_nothing(signs, head, case):
    cell = entry(2, head, candidate="commit", effect="works" if head == "G" else None)
    main = Head(commit="a" * 40, verdict=cell.verdict, title="", date="2025-01-01", cells=(cell,))
    assert claims(record(signs, main=main, published={"1": "2024-01-01", "2": "2025-06-01"})).on_main == case


@dataclass(frozen=True)
class Release:
    """The truth of one release, and what the harness saw of it."""

    own_bug: bool
    dependency_bug: bool
    yanked: bool
    day: int
    seen: str

    @property
    def affected(self):
        return self.own_bug or self.dependency_bug


rarely = st.sampled_from([False, False, False, True])
seen = st.sampled_from(["run"] * 6 + ["not run", "?", "-", "flaky", "missed"])
histories = st.lists(
    st.builds(Release, st.booleans(), rarely, rarely, st.integers(1, 28), seen), min_size=2, max_size=7
)


def observed(history, with_blame):
    cells = {}
    for version, one in enumerate(history, 1):
        sign = {"?": "?", "-": "-", "flaky": "F" if one.affected else "G"}.get(one.seen, "B" if one.affected else "G")
        proof = replace(evidence(), dependencies=str(one.dependency_bug))
        if one.seen != "not run":
            cells[version] = entry(version, sign, fingerprint=str(version), evidence=proof, stale=one.seen == "missed")
    blames = [
        Blame(
            series=cells[bad].but(),
            good=str(good),
            bad=str(bad),
            package="dep" if history[bad - 1].dependency_bug else "widget",
            detail="",
            fingerprints=(str(good), str(bad)),
        )
        for good, bad in permutations(cells, 2)
        if with_blame
    ]
    yanked = tuple(str(version) for version, one in enumerate(history, 1) if one.yanked)
    made = dated("." * len(history), [one.day for one in history], yanked=yanked, blames=tuple(blames))
    return replace(made, cells=tuple(cells.values()))


@settings(max_examples=400)
@given(histories, st.booleans())
def test_a_claim_is_true_of_the_history(history, with_blame):
    found = claims(observed(history, with_blame))
    if found.fixed_in:
        place = int(found.fixed_in) - 1
        bad, good = history[place - 1 : place + 1]
        assert bad.own_bug and not bad.dependency_bug
        assert (
            not good.affected
            and not good.yanked
            and any(good.day >= one.day for one in history[:place] if one.affected)
        )
        assert not any(one.affected and not one.yanked and one.seen in ("run", "flaky") for one in history[place:])
    if found.introduced_in:
        place = int(found.introduced_in) - 1
        good, bad = history[place - 1 : place + 1]
        assert not good.affected and bad.own_bug and not bad.dependency_bug


@given(st.integers(1, 4), st.integers(1, 4), st.integers(1, 4), st.booleans())
def test_a_plain_fix_is_claimed(before, affected, after, with_blame):
    bugs = [False] * before + [True] * affected + [False] * after
    found = claims(observed([Release(bug, False, False, day, "run") for day, bug in enumerate(bugs, 1)], with_blame))
    assert (found.introduced_in, found.fixed_in) == (str(before + 1), str(before + affected + 1))


@pytest.mark.parametrize(
    ("fetched", "case"), [(None, "outdated"), ("2025-02-01", "outdated"), ("2025-07-01", "back on main")]
)
def test_an_affected_head_counts_only_if_it_was_the_head_after_the_newest_cure(fetched, case):
    cell, days = entry(3, "B", candidate="commit"), {"1": "2024-01-01", "2": "2024-06-01", "3": "2025-06-01"}
    main = Head(commit="a" * 40, verdict=cell.verdict, title="", date="2025-01-01", cells=(cell,), fetched=fetched)
    assert claims(record("BGG", main=main, published=days)).on_main == case
