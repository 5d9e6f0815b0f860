import pytest
from support.made_up import raised, returned, run

from harness.base.model.observation import ObservedError, Rank, Stack
from harness.judge.verdicts import judge_run
from harness.recipes.symptom import Symptom


@pytest.mark.parametrize(
    ("message", "met", "hint"),
    [
        ("a b", ["class:ValueError"], " (it differs from the symptom's `message`, in spaces or line breaks alone)"),
        ("A B", ["class:ValueError"], " (it differs from the symptom's `message`, in letter case alone)"),
        (
            "E: b",
            ["class:ValueError"],
            """ (it differs from the symptom's `message`, which must not begin with "E: ")""",
        ),
        ("c", ["class:ValueError"], " (it differs from the symptom's `message`)"),
        ("a", ["message:a"], " (it differs from the symptom's `raises`)"),
        ("c", [], ""),
    ],
)
def test_a_near_miss_names_the_key_and_is_no_match(message, met, hint):
    error = ObservedError(type="Error", message="a  b", found=tuple(met))
    rank = Rank(rank=0, outcome="raised", exceptions=(error,))
    judgement = judge_run(run(rank), [Symptom(raises="ValueError", message=message)])
    assert (judgement.result, judgement.reason, judgement.detail) == ("failed", "exception", "Error: a b" + hint)


def test_a_class_in_other_letter_case_gets_its_right_spelling():
    judgement = judge_run(run(raised("TypeError")), [Symptom(raises="typeerror")])
    assert judgement.detail.endswith("`raises`; write TypeError)")


def test_an_uncaught_error_whose_class_differs_in_letter_case_is_never_clean():
    rank = returned(strays=raised("TypeError").exceptions)
    assert judge_run(run(rank), [Symptom(raises="typeerror")]).result == "failed"


def test_a_warning_whose_class_differs_in_letter_case_is_never_clean():
    rank = returned(warnings=raised("UserWarning").exceptions)
    assert judge_run(run(rank), [Symptom(warns="userwarning")]).result == "failed"


def test_a_text_with_other_quotes_is_never_clean():
    judgement = judge_run(run(returned(stdout="it\u2019s lost")), [Symptom(output="it's lost")])
    assert (judgement.result, judgement.reason) == ("failed", "output")


def test_an_error_that_could_not_be_described_is_never_clean():
    assert judge_run(run(returned(undescribed="KeyError")), [Symptom(raises="ValueError")]).result == "failed"


@pytest.mark.parametrize(
    ("keys", "rank", "text"),
    [
        ({"raises": "KeyError", "message": "no row"}, returned(stderr="KeyError: no row\n"), "KeyError: no row"),
        ({"output": "error: no row"}, returned(stdout="1 test failed\n"), "1 test failed"),
        (
            {"warns": "UserWarning", "message": "no row"},
            returned(warnings=raised("UserWarning", message="unrelated words").exceptions),
            "UserWarning: unrelated words",
        ),
        (
            {"warns": "UserWarning", "message": "no row"},
            returned(warnings=raised("FutureWarning", message="no row").exceptions),
            "FutureWarning: no row",
        ),
    ],
)
def test_with_any_wording_the_failure_in_another_form_is_not_clean(keys, rank, text):
    judgement = judge_run(run(rank), [Symptom(**keys, any_wording=True)])
    assert (judgement.result, judgement.outcome.text) == ("failed", text)


def test_waiting_for_a_failed_rank_is_explained_and_is_no_hang():
    waiting = Rank(rank=1, outcome="stopped", stacks=(Stack(text="", found=("at:barrier",)),))
    judgement = judge_run(run(raised(), waiting), [Symptom(hangs=True, at="barrier")])
    assert judgement.result == "failed"
    assert judgement.detail.endswith("waiting for a failed rank is no hang; let rank 0 return")
