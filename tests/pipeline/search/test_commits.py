import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.made_up import ran

from harness.pipeline.search.cell_predicate import CommitPredicate
from harness.pipeline.search.commits import Bisection
from harness.pipeline.search.history import History
from harness.pipeline.search.tags import tag_of
from harness.sources.metadata import repository_in


class Scripted:
    """`outcome` gives a commit's next run as a letter: S shows the symptom, C is clean, and F fails otherwise."""

    def __init__(self, outcome):
        self._outcome, self.runs = outcome, {}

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


def line(length):
    return {str(place): [str(place - 1) if place else "old"] for place in range(length)}


@st.composite
def histories(draw):
    """Random merges, a culprit, and commits that give no answer."""
    length, parents = draw(st.integers(2, 25)), {}
    for place in range(length):
        earlier = st.sampled_from(["old", *parents])
        parents[str(place)] = draw(st.lists(earlier, min_size=1, max_size=2, unique=True))
    parents["new"] = [one for one in parents if not any(one in others for others in parents.values())]
    return parents, draw(st.sampled_from(list(parents))), draw(st.sets(st.sampled_from(list(parents)[:-1])))


@settings(max_examples=60)
@given(histories(), st.booleans())
def test_the_commit_that_is_named_is_the_culprit_and_a_range_holds_it(history, is_fix):
    parents, culprit, broken = history
    after = {culprit}
    for commit, own in parents.items():
        after |= {commit} if after.intersection(own) else set()

    def outcome(commit):
        return "F" if commit in broken else "S" if (commit in after) != is_fix else "C"

    found, runs = search(parents, outcome, "fixed" if is_fix else "introduced")
    if broken.isdisjoint([culprit, *parents[culprit]]) and len(broken) < 16:
        assert found.commit == culprit
        assert {culprit, *parents[culprit]} <= runs.keys()
    else:
        assert found.commit is None
        assert culprit in found.suspects


def test_a_thousand_commits_take_a_dozen():
    found, runs = search(line(1000), lambda commit: "S" if commit != "old" and int(commit) >= 617 else "C")
    assert found.commit == "617"
    assert len(runs) <= 12


def test_a_long_broken_stretch_is_not_tried_commit_by_commit():
    found, runs = search(
        line(1000), lambda one: "C" if one == "old" or int(one) < 200 else "F" if int(one) < 700 else "S"
    )
    assert (found.commit, found.suspects[0], found.suspects[-1]) == (None, "200", "700")
    assert len(runs) < 30


@pytest.mark.parametrize("seed", range(10))
def test_a_flaky_bug_gets_the_runs_that_its_rate_needs(seed):
    chance = random.Random(seed).random
    found, _ = search(line(40), lambda one: "S" if one != "old" and int(one) >= 13 and chance() < 0.5 else "C")
    assert found.commit == "13"


def test_a_bug_from_before_a_release_branch_names_no_commit():
    parents = {"a": ["fork"], "b": ["a"]}
    found, _ = search(parents, lambda commit: "C" if commit == "old" else "S", branch_points=["fork"])
    assert (found.commit, found.hindrance, found.suspects) == (None, "other-branch", ("fork",))


def test_a_merged_branch_from_before_the_bug_does_not_hide_its_fix():
    side = {f"side{place}": [f"side{place - 1}" if place else "ancient"] for place in range(8)}
    parents = side | {"merge": ["old", "side7"], "later": ["merge"], "fix": ["later"], "new": ["fix"]}
    found, _ = search(parents, lambda commit: "S" if commit in ("old", "merge", "later") else "C", "fixed")
    assert found.commit == "fix"


def test_a_crash_that_only_moved_to_the_exit_is_no_fix():
    class Late(Scripted):
        def run(self, wanted):
            return {name: replace(one, crashed_at_exit=name == "0") for name, one in super().run(wanted).items()}

    commits = Late(lambda commit: "S" if commit == "old" else "C")
    assert not Bisection(CommitPredicate(commits, 3), "fixed").ends_agree("old", "0")


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (["1.2", "1.20"], "1.2"),
        (["v1.2.0", "v1.2.0rc1"], "v1.2.0"),
        (["rel_1_2_0"], "rel_1_2_0"),
        (["releases/1.2.0"], "releases/1.2.0"),
        (["other-1.2.0", "v1.2.0", "my_widget==1.2.0"], "my_widget==1.2.0"),
        (["my-widget/v1.2.0"], "my-widget/v1.2.0"),
        (["packages/other/v1.2.0", "packages/my-widget/v1.2.0"], "packages/my-widget/v1.2.0"),
        (["my-widget-core-1.2.0", "11.2.0", "0.1.2.0"], None),
    ],
)
def test_a_tag_is_found_by_its_usual_spellings(tags, expected):
    found = tag_of("my-widget", "1.2.0", tags)
    assert (found and found[0]) == expected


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
