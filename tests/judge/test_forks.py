import pytest
from support.made_up import returned, run

from harness.judge.forks import after_limit_with_servers, check_forks
from harness.judge.judgements import RunJudgement

RESULTS = {"s": "symptom", "c": "clean", "f": "failed"}


def checked(letters, check=check_forks):
    """Each letter is a run: S showed the symptom, C was clean, F failed otherwise. A small letter is a forked run."""
    runs = [run(returned(), forked=letter.islower(), launcher_output=letter) for letter in letters]
    result = check(runs, [RunJudgement(RESULTS[letter.lower()]) for letter in letters])
    return "".join(kept.launcher_output for kept in result.kept), result.launches_needed, result.disagree


@pytest.mark.parametrize("letters", ["Sss", "Ccc", "Fff", "CSC", "CcsCCS"])
def test_forked_runs_count_if_a_normal_launch_did_the_same(letters):
    assert checked(letters) == (letters, 0, False)


@pytest.mark.parametrize(("letters", "launches"), [("Ccs", 3), ("Scc", 3), ("Fcc", 3), ("Ccs" + "C" * 7, 2)])
def test_a_forked_run_that_differs_is_kept_while_more_launches_are_made(letters, launches):
    assert checked(letters) == (letters, launches, False)


def test_after_ten_launches_without_its_result_a_forked_run_is_an_effect_of_forking():
    assert checked("Ccs" + "C" * 9) == ("C" * 10, 0, True)


def test_the_launches_replace_every_run_that_was_asked_for():
    assert checked("S" + "c" * 19 + "S" * 9)[1:] == (3, False)
    assert checked("S" + "c" * 19 + "S" * 19) == ("S" * 20, 0, True)


def test_a_forked_run_that_only_failed_is_made_again():
    assert checked("Ssf") == ("Ss", 1, False)


def test_after_a_limit_only_runs_that_showed_the_bug_are_kept():
    assert checked("Scf", after_limit_with_servers) == ("S", 2, False)
