import pytest
from support.made_up import raised, returned, run

from harness.base.model.observation import ObservedError, Rank, Stack
from harness.judge.symptoms import all_criteria, format_symptom
from harness.judge.verdicts import judge_run
from harness.recipes.symptom import Expected, Symptom

IN_THREAD = ObservedError(type="KeyError", message="x", found=("class:KeyError",), where="a thread")
WARNING = ObservedError(type="UserWarning", message="too slow", found=("class:UserWarning",))
AT_BARRIER = Stack(text='Thread 1\n  File "/work/bug.py", line 3 in barrier', found=("at:barrier",))


@pytest.mark.parametrize(
    ("keys", "rank", "detail"),
    [
        ({"exit": 2}, Rank(rank=0, outcome="exited", status=2), "exited with status 2"),
        ({"raises": "ValueError"}, raised(), "ValueError: the bug"),
        ({"raises": "KeyError"}, returned(strays=(IN_THREAD,)), "KeyError: x (in a thread)"),
        ({"warns": "UserWarning"}, returned(warnings=(WARNING,)), "UserWarning: too slow"),
        ({"warns": "UserWarning"}, raised("UserWarning", message="as an error"), "UserWarning: as an error"),
        ({"signal": "SIGSEGV"}, Rank(rank=0, outcome="signalled", signal="SIGSEGV"), "SIGSEGV"),
        ({"output": "lost"}, returned(stderr="ok\nrow 3 lost\n", found=("output:lost",)), "printed: row 3 lost"),
        ({"prints": "5"}, returned(stdout="start\n5\n"), "printed: 5"),
        (
            {"hangs": True, "at": "barrier"},
            Rank(rank=0, outcome="running", stacks=(AT_BARRIER,)),
            "hangs: rank 0 waits in `barrier`",
        ),
    ],
)
def test_each_kind_of_symptom_says_what_it_saw(keys, rank, detail):
    judgement = judge_run(run(rank), [Symptom(**keys)])
    assert (judgement.result, judgement.detail) == ("symptom", detail)


def test_a_symptom_with_two_keys_needs_both():
    symptom = Symptom(exit=2, output="lost")
    assert judge_run(run(Rank(rank=0, outcome="exited", status=2)), [symptom]).result == "failed"


def test_a_hang_in_another_place_is_not_the_symptom():
    rank = Rank(rank=0, outcome="running", stacks=(AT_BARRIER,))
    assert judge_run(run(rank), [Symptom(hangs=True, at="recv")]).reason == "timeout"


@pytest.mark.parametrize(("is_script", "result"), [(True, "symptom"), (False, "clean")])
def test_a_crash_at_exit_counts_for_a_script_and_not_for_a_function(is_script, result):
    observed = run(returned(exit_signal="SIGSEGV"), is_script=is_script)
    assert judge_run(observed, [Symptom(signal="SIGSEGV")]).result == result


@pytest.mark.parametrize(("ranks", "result"), [("any", "symptom"), ("all", "failed")])
def test_one_rank_of_two_is_enough_unless_all_are_asked_for(ranks, result):
    observed = run(raised(), returned(rank=1))
    assert judge_run(observed, [Symptom(raises="ValueError", ranks=ranks)]).result == result


@pytest.mark.parametrize(("any_wording", "result"), [(True, "symptom"), (False, "failed")])
def test_a_reworded_message_matches_only_with_any_wording(any_wording, result):
    symptom = Symptom(raises="ValueError", message="cannot parse the header", any_wording=any_wording)
    assert judge_run(run(raised(message="could not parse the header")), [symptom]).result == result


def test_a_reworded_line_of_output_is_quoted_as_it_was_printed():
    symptom = Symptom(output="error: cannot parse the header", any_wording=True)
    judgement = judge_run(run(returned(stderr="error: could not parse the header\n")), [symptom])
    assert (judgement.result, judgement.detail) == ("symptom", "printed: error: could not parse the header")


@pytest.mark.parametrize(
    ("keys", "stdout", "result", "kind"),
    [
        ({"prints": "5", "instead_of": "4"}, "np.int64(4)\n", "clean", "right"),
        ({"prints": "5"}, "7\n", "clean", "value"),
        ({"prints": "5"}, "np.int64(5)\n", "failed", "restyled"),
        ({"prints": "{'a': 1, 'b': 2}"}, "{'b': 2, 'a': 1}\n", "failed", "restyled"),
        ({"prints": "first\n...\nlast"}, "other\nlast\n", "failed", "value"),
        ({"prints": "5"}, "1\n[... 9000 bytes left out ...]\n2\n", "failed", "value"),
    ],
)
def test_another_output_is_clean_only_if_the_wrong_value_is_surely_gone(keys, stdout, result, kind):
    judgement = judge_run(run(returned(stdout=stdout)), [Symptom(**keys)])
    assert (judgement.result, judgement.outcome.kind) == (result, kind)


def test_the_error_that_instead_of_names_is_the_right_outcome():
    symptom = Symptom(prints="5", instead_of={"raises": "TypeError"})
    judgement = judge_run(run(raised("TypeError")), [symptom])
    assert (judgement.result, judgement.outcome.kind) == ("clean", "right")


def test_the_container_is_asked_about_symptoms_right_errors_and_expected_errors():
    symptom = Symptom(raises="KeyError", message="x", instead_of={"raises": "TypeError"})
    criteria = all_criteria([symptom], [Expected(raises="OSError")])
    assert criteria == ["class:KeyError", "class:OSError", "class:TypeError", "message:x"]


def test_a_symptom_is_written_in_one_line():
    assert format_symptom(Symptom(hangs=True, at="barrier", part=2)) == "hangs, at: barrier"
