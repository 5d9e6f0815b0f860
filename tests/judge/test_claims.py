from dataclasses import dataclass, replace
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.made_up import entry, evidence, record

from harness.base.model.record import Blame, Change, Head, Outcome, Reported, Side
from harness.judge.claims import claims
from harness.judge.spans import Doubt


def claimed(signs, *more_cells):
    """Return `introduced_in` and `fixed_in`, for a record with one sign for each release."""
    usual = record(signs)
    result = claims(replace(usual, cells=(*usual.cells, *more_cells)))
    return result.introduced_in, result.fixed_in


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
    span = finding.newest
    assert (span.fixed_in, span.fix.doubt, span.upgrade.version) == (None, Doubt.YANKED, "3")


def test_a_yanked_regression_takes_no_fix_away():
    assert claims(dated("BGB", [1, 2, 3], yanked=("3",))).fixed_in == "2"


def test_a_release_from_before_a_backport_is_not_its_fix():
    result = claims(dated("GBG", [1, 3, 2]))
    assert (result.introduced_in, result.fixed_in, result.findings[0].newest.fix.doubt) == ("2", None, Doubt.OLDER)


def test_a_release_that_crashes_at_every_exit_is_no_fix():
    assert claimed("B.", entry(2, "G", crashed_at_exit=True)) == (None, None)


@pytest.mark.parametrize(("signs", "is_open"), [("GB", True), ("B-", True), ("B?", False), ("B.", False)])
def test_open_means_that_the_newest_release_that_can_be_installed_is_affected(signs, is_open):
    assert claims(record(signs)).findings[0].is_open == is_open


def test_a_bug_that_comes_back_has_two_spans():
    spans = claims(record("GBGGB")).spans
    assert [(span.introduced_in, span.fixed_in) for span in spans] == [("2", "3"), ("5", None)]


def test_a_failing_run_among_other_failures_forbids_a_fix():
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
    result = claims(replace(record("..."), cells=(printing(1, before), entry(2, "B"), printing(3, after))))
    assert (result.fixed_in, result.changed_in) == (fixed_in, changed_in)


def head_with(sign, **fields):
    effect = "works" if sign == "G" else None
    cell = entry(2, sign, candidate="commit", effect=effect)
    return Head(commit="a" * 40, verdict=cell.verdict, title="", date="2025-01-01", cells=(cell,), **fields)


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
    main = head_with(head)
    result = claims(record(signs, main=main))
    assert result.on_main == case
    assert result.spans == claims(record(signs)).spans


@pytest.mark.parametrize(("signs", "head", "case"), [("GB", "G", "outdated"), ("BG", "B", "outdated")])
def test_a_head_older_than_the_release_has_fixed_or_brought_back_nothing(signs, head, case):
    main = head_with(head)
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

    @property
    def sign(self):
        if self.seen in ("?", "-"):
            return self.seen
        if not self.affected:
            return "G"
        return "F" if self.seen == "flaky" else "B"


rarely = st.sampled_from([False, False, False, True])
seen = st.sampled_from(["run"] * 6 + ["not run", "?", "-", "flaky", "missed"])
histories = st.lists(
    st.builds(Release, st.booleans(), rarely, rarely, st.integers(1, 28), seen), min_size=2, max_size=7
)


def observed(history, with_blame):
    """Return the record that the harness would make of these releases."""
    cells = {}
    for version, release in enumerate(history, 1):
        if release.seen != "not run":
            proof = replace(evidence(), dependencies=str(release.dependency_bug))
            stale = release.seen == "missed"
            cells[version] = entry(version, release.sign, fingerprint=str(version), evidence=proof, stale=stale)
    blames = []
    if with_blame:
        for good, bad in permutations(cells, 2):
            package = "dep" if history[bad - 1].dependency_bug else "widget"
            blames.append(blame_on(package, good=str(good), bad=str(bad)))
    yanked = tuple(str(version) for version, release in enumerate(history, 1) if release.yanked)
    days = [release.day for release in history]
    return dated("." * len(history), days, yanked=yanked, blames=tuple(blames), cells=tuple(cells.values()))


def blame_on(package, *, good, bad, **fields):
    """Make the blame for two cells whose fingerprints are their versions."""
    series = entry(bad, "B").but()
    return Blame(series=series, good=good, bad=bad, package=package, detail="", fingerprints=(good, bad), **fields)


@settings(max_examples=400)
@given(histories, st.booleans())
def test_a_claim_is_true_of_the_history(history, with_blame):
    result = claims(observed(history, with_blame))
    if result.fixed_in:
        place = int(result.fixed_in) - 1
        bad, good = history[place - 1 : place + 1]
        assert bad.own_bug and not bad.dependency_bug
        assert not good.affected and not good.yanked
        assert any(good.day >= release.day for release in history[:place] if release.affected)
        seen_later = [release for release in history[place:] if release.seen in ("run", "flaky")]
        assert not any(release.affected and not release.yanked for release in seen_later)
    if result.introduced_in:
        place = int(result.introduced_in) - 1
        good, bad = history[place - 1 : place + 1]
        assert not good.affected and bad.own_bug and not bad.dependency_bug


@given(st.integers(1, 4), st.integers(1, 4), st.integers(1, 4), st.booleans())
def test_a_plain_fix_is_claimed(before, affected, after, with_blame):
    bugs = [False] * before + [True] * affected + [False] * after
    result = claims(observed([Release(bug, False, False, day, "run") for day, bug in enumerate(bugs, 1)], with_blame))
    assert (result.introduced_in, result.fixed_in) == (str(before + 1), str(before + affected + 1))


@pytest.mark.parametrize(
    ("fetched", "case"), [(None, "outdated"), ("2025-02-01", "outdated"), ("2025-07-01", "back on main")]
)
def test_an_affected_head_counts_only_if_it_was_the_head_after_the_newest_fixed_release(fetched, case):
    days = {"1": "2024-01-01", "2": "2024-06-01", "3": "2025-06-01"}
    main = head_with("B", fetched=fetched)
    assert claims(record("BGG", main=main, published=days)).on_main == case


def test_a_bug_that_needs_the_subject_and_a_dependency_has_a_fix_but_no_start():
    cells = tuple(entry(version, sign, fingerprint=version) for version, sign in zip("123", "GBG", strict=True))
    blames = tuple(blame_on("dep", good=good, bad="2", needs_subject=True) for good in "13")
    result = claims(record("...", cells=cells, blames=blames))
    assert (result.introduced_in, result.fixed_in) == (None, "3")


@pytest.mark.parametrize(("last_seen", "fixed_in"), [("1", "2"), ("2", None), ("3", None)])
def test_a_release_on_which_the_thread_saw_the_bug_is_no_fix(last_seen, fixed_in):
    assert claims(record("BGG", reported=Reported(code="", last_seen=last_seen))).fixed_in == fixed_in


def test_a_regression_explains_why_the_thread_saw_the_bug_after_its_fix():
    assert claims(record("BGB", reported=Reported(code="", last_seen="3"))).spans[0].fixed_in == "2"


@pytest.mark.parametrize(
    ("newer", "changed_in"),
    [
        (entry(2, "B", outcome=Outcome(kind="partial", text="a gives 5")), "2"),
        (entry(2, "?", outcome=Outcome(kind="error", text="KeyError")), "2"),
        (printing(2, "no error", kind="unchecked"), "2"),
        (entry(2, "?", outcome=Outcome(kind="restyled", text="5.0")), None),
    ],
)
def test_a_release_that_does_something_else_is_no_fix(newer, changed_in):
    result = claims(record("..", cells=(entry(1, "B"), newer)))
    assert (result.fixed_in, result.changed_in) == (None, changed_in)


@pytest.mark.parametrize(
    ("signs", "state"), [("BG", "fixed"), ("GB", "open"), ("B?", "reproduced"), ("GG", "not-shown")]
)
def test_the_state_follows_from_the_newest_release(signs, state):
    assert claims(record(signs)).state == state


@pytest.mark.parametrize(("signs", "state"), [("..", "changed"), ("BB", "open")])
def test_a_change_that_try_saw_counts_only_where_the_cells_do_not_decide(signs, state):
    old = Side(version="1", python="3.12", pins={}, outcome="5")
    change = Change(statement="f()", old=old, new=replace(old, version="2", outcome="7"), exact=True)
    assert claims(record(signs, changes=(change,))).state == state


@pytest.mark.parametrize(
    ("signs", "head", "state"), [("GB", "G", "fixed-on-main"), ("BG", "B", "open"), ("BG", "G", "fixed")]
)
def test_the_state_of_an_issue_takes_the_head_into_account(signs, head, state):
    assert claims(record(signs, main=head_with(head))).issue_state == state
