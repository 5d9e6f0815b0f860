import random
from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.made_up import ran

from harness.pipeline.search.cell_predicate import CommitPredicate
from harness.pipeline.search.commits import Bisection
from harness.pipeline.search.history import History
from harness.sources.metadata import repository_in


class Scripted:
    """`outcome` gives a commit's next run as a letter: S shows the symptom, C is clean, and F fails otherwise."""

    def __init__(self, outcome):
        self._outcome = outcome
        self.runs = {}

    def run(self, wanted):
        for commit, runs in wanted.items():
            made = self.runs.get(commit, "")
            self.runs[commit] = made + "".join(self._outcome(commit) for _ in range(runs - len(made)))
        return {commit: ran("1.0", self.runs[commit]) for commit in wanted}


def search(parents, outcome, turn="introduced", old="old", branch_points=()):
    commits = Scripted(outcome)
    bisection = Bisection(CommitPredicate(commits, 3), turn)
    assert bisection.ends_agree(old, list(parents)[-1])
    return bisection.search(History(parents), branch_points), commits.runs


def line(length, *, prefix="", root="old"):
    """Return the parents of the commits "0", "1", ..., which follow `root` in a straight line."""
    commits = [root, *(f"{prefix}{number}" for number in range(length))]
    return {commit: [parent] for parent, commit in pairwise(commits)}


def number_of(commit):
    return -1 if commit == "old" else int(commit)


@st.composite
def histories(draw):
    """Random merges, a culprit, and commits that give no answer."""
    length = draw(st.integers(2, 25))
    parents = {}
    for place in range(length):
        earlier = st.sampled_from(["old", *parents])
        parents[str(place)] = draw(st.lists(earlier, min_size=1, max_size=2, unique=True))
    parents["new"] = [commit for commit in parents if not any(commit in others for others in parents.values())]
    return parents, draw(st.sampled_from(list(parents))), draw(st.sets(st.sampled_from(list(parents)[:-1])))


@settings(max_examples=60)
@given(histories(), st.booleans())
def test_the_commit_that_is_named_is_the_culprit_and_a_range_holds_it(history, is_fix):
    parents, culprit, broken = history
    after = {culprit}
    for commit in parents:
        if after.intersection(parents[commit]):
            after.add(commit)

    def outcome(commit):
        if commit in broken:
            return "F"
        has_bug = (commit in after) != is_fix
        return "S" if has_bug else "C"

    turn = "fixed" if is_fix else "introduced"
    result, runs = search(parents, outcome, turn)
    if broken.isdisjoint([culprit, *parents[culprit]]) and len(broken) < 16:
        assert result.commit == culprit
        assert {culprit, *parents[culprit]} <= runs.keys()
    else:
        assert result.commit is None
        assert culprit in result.suspects


def test_a_thousand_commits_take_a_dozen():
    result, runs = search(line(1000), lambda commit: "S" if number_of(commit) >= 617 else "C")
    assert result.commit == "617"
    assert len(runs) <= 12


def test_a_long_broken_stretch_is_not_tried_commit_by_commit():
    def outcome(commit):
        if number_of(commit) < 200:
            return "C"
        if number_of(commit) < 700:
            return "F"
        return "S"

    result, runs = search(line(1000), outcome)
    assert (result.commit, result.suspects[0], result.suspects[-1]) == (None, "200", "700")
    assert len(runs) < 30


@pytest.mark.parametrize("seed", range(10))
def test_a_flaky_bug_gets_the_runs_that_its_rate_needs(seed):
    chance = random.Random(seed).random
    result, _ = search(line(40), lambda commit: "S" if number_of(commit) >= 13 and chance() < 0.5 else "C")
    assert result.commit == "13"


def test_a_bug_from_before_a_release_branch_names_no_commit():
    parents = {"a": ["fork"], "b": ["a"]}
    result, _ = search(parents, lambda commit: "C" if commit == "old" else "S", branch_points=["fork"])
    assert (result.commit, result.hindrance, result.suspects) == (None, "other-branch", ("fork",))


def test_a_merged_branch_from_before_the_bug_does_not_hide_its_fix():
    side = line(8, prefix="side", root="ancient")
    parents = side | {"merge": ["old", "side7"], "later": ["merge"], "fix": ["later"], "new": ["fix"]}
    result, _ = search(parents, lambda commit: "S" if commit in ("old", "merge", "later") else "C", "fixed")
    assert result.commit == "fix"


def test_a_crash_that_only_moved_to_the_exit_is_no_fix():
    class CrashingAtExit(Scripted):
        """The commit "0" is clean, but dies of the same signal when Python exits."""

        def run(self, wanted):
            entries = super().run(wanted)
            return {commit: replace(entry, crashed_at_exit=commit == "0") for commit, entry in entries.items()}

    commits = CrashingAtExit(lambda commit: "S" if commit == "old" else "C")
    assert not Bisection(CommitPredicate(commits, 3), "fixed").ends_agree("old", "0")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            "Project-URL: Funding, https://github.com/sponsors/a\nProject-URL: Bugs, https://github.com/a/b/issues",
            "https://github.com/a/b",
        ),
        (
            "Home-page: https://github.com/a/docs\nProject-URL: Source Code, https://git.example/b",
            "https://git.example/b",
        ),
        ("Project-URL: Repository, https://gitlab.com/a/b/c/-/tree/main", "https://gitlab.com/a/b/c"),
        (
            "Project-URL: Code of Conduct, https://github.com/a/c\nProject-URL: Source, https://github.com/a/b",
            "https://github.com/a/b",
        ),
        ("Home-page: https://git.example/b.git", "https://git.example/b.git"),
        ("Home-page: https://example.invalid\nProject-URL: Source, ext::sh -c id", None),
    ],
)
def test_the_repository_is_found_in_the_metadata(lines, expected):
    assert repository_in(f"Name: b\n{lines}\n".encode()) == expected
