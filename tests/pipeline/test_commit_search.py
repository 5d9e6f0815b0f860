"""The ends and the answer of a search, in a real git repository. A scripted double stands in for the builds."""

import pytest
from support.lab import BAD, GOOD
from support.made_up import ran
from support.repository import Checkout

import harness
from harness.pipeline.commits import CommitCells


class ScriptedCommitCells:
    """Each commit has a file `result`, with S for the symptom, C for clean, or F for another failure."""

    def __init__(self, runner, repository, reference, **options):
        self._runner = runner
        self._repository = repository
        self._cell = runner.locks.with_chosen_python(reference.but())

    def run(self, runs_by_commit):
        return {commit: self._entry(commit, runs) for commit, runs in runs_by_commit.items()}

    def _entry(self, commit, runs):
        result = self._repository.files(commit)["result"].decode()
        blank = self._runner.plan.blank_entry(self._cell.but(candidate=commit))
        reason = "exception" if result == "F" else None
        return ran("", result * runs, **blank.axes(), fingerprint=blank.fingerprint, reason=reason)

    def expect_modules_of(self, *ends):
        pass

    def lock(self, entry):
        return self._runner.lock(self._cell)


@pytest.fixture
def repository(double, monkeypatch):
    monkeypatch.setattr(CommitCells, "open", ScriptedCommitCells)
    return Checkout(double.folder / "repo")


def commit_all(repository, results):
    return [repository.commit({"result": result}) for result in results]


def search_releases(lab, releases):
    lab.releases(releases)
    lab.recipe()
    (search,) = harness.bisect("bug", lab.options(), commits="repo").commits
    return search


def search_refs(lab, *, good, bad):
    lab.recipe()
    (search,) = harness.bisect("bug", lab.options(), commits="repo", refs=(good, bad)).commits
    return search


@pytest.mark.parametrize(
    ("results", "releases", "turn"),
    [("CCSS", {"1.0": GOOD, "1.1": BAD}, "introduced"), ("SSCC", {"1.0": BAD, "1.1": GOOD}, "fixed")],
)
def test_a_boundary_is_followed_to_its_commit(double, repository, results, releases, turn):
    commits = commit_all(repository, results)
    repository.git("tag", "v1.0", commits[0])
    repository.git("tag", "v1.1", commits[3])
    search = search_releases(double, releases)
    assert (search.turn, search.commit.hash, search.commit_count) == (turn, commits[2], 3)


@pytest.mark.parametrize(("tagged", "untagged"), [("1.0", "1.1"), ("1.1", "1.0")])
def test_a_release_without_a_tag_is_named(double, repository, tagged, untagged):
    repository.git("tag", tagged, *commit_all(repository, "C"))
    search = search_releases(double, {"1.0": GOOD, "1.1": BAD})
    assert (search.hindrance, search.detail) == ("no-tag", untagged)


def test_ends_that_give_the_wrong_verdicts_stop_the_search(double, repository):
    commit_all(repository, "CC")
    search = search_refs(double, good="main~1", bad="main")
    assert (search.hindrance, search.detail) == (
        "ends-disagree",
        "main~1 is not-reproduced, and main is not-reproduced",
    )


def test_a_commit_without_an_answer_leaves_two_suspects(double, repository):
    commits = commit_all(repository, "CFS")
    search = search_refs(double, good=commits[0], bad=commits[2])
    assert (search.commit, [suspect.hash for suspect in search.suspects]) == (None, commits[1:])


def test_a_good_ref_after_the_bad_one_is_searched_for_the_fix(double, repository):
    commits = commit_all(repository, "SCC")
    search = search_refs(double, good=commits[2], bad=commits[0])
    assert (search.turn, search.commit.hash) == ("fixed", commits[1])


def test_two_refs_for_one_commit_are_refused(double, repository):
    (commit,) = commit_all(repository, "S")
    with pytest.raises(harness.InputError, match="are the same commit"):
        search_refs(double, good=commit, bad="main")


def test_a_fix_on_main_is_searched_from_the_newest_release(double, repository):
    commits = commit_all(repository, "SCC")
    repository.git("tag", "1.0", commits[0])
    double.recipe()
    head = harness.matrix("bug", double.options(), main="repo").record.main
    assert (head.commit, head.cells[0].effect) == (commits[2], "works")
    assert harness.bisect("bug", double.options(), commits="repo").record.fixed_by == commits[1]


def test_a_head_is_run_again_only_when_it_has_moved(double, repository):
    commit_all(repository, "S")
    double.recipe()
    harness.matrix("bug", double.options(), main="repo")
    (unmoved,) = harness.recheck(["bug"], double.options(), main="repo")
    commit_all(repository, "C")
    (moved,) = harness.recheck(["bug"], double.options(), main="repo")
    assert (len(unmoved.ran), len(moved.ran), moved.record.main.was_affected) == (0, 1, True)
