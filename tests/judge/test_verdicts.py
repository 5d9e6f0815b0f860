import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.made_up import raised, returned, run

from harness.base.model.observation import ObservedError, Rank, Stack
from harness.judge import confidence
from harness.judge.judgements import RunJudgement
from harness.judge.verdicts import judge_cell, judge_run
from harness.recipes import Symptom

RAISES, HANGS = [Symptom(raises="ValueError")], [Symptom(hangs=True)]
ranks = st.lists(
    st.sampled_from(
        [
            returned(),
            raised(),
            raised("KeyError"),
            raised(started=False),
            Rank(rank=0, outcome="running", stacks=(Stack(text=""),)),
            Rank(rank=0, outcome="running", stacks=(Stack(text="", importing=True),)),
            Rank(rank=0, outcome="stopped"),
            Rank(rank=0, outcome="skipped"),
            Rank(rank=0, outcome="exited", status=0),
            Rank(rank=0, outcome="signalled", signal="SIGSEGV"),
        ]
    ),
    min_size=1,
    max_size=4,
)
symptoms = st.sampled_from([RAISES, HANGS, RAISES + HANGS])
judged = st.lists(
    st.sampled_from([RunJudgement("symptom"), RunJudgement("clean"), RunJudgement("failed", "exception")]), min_size=1
)


@given(ranks, symptoms)
def test_a_run_is_clean_only_if_every_rank_returned(ranks, wanted):
    assert (judge_run(run(*ranks), wanted).result == "clean") == all(rank.outcome == "returned" for rank in ranks)


@given(ranks, symptoms)
def test_a_limit_outranks_everything(ranks, wanted):
    assert judge_run(run(*ranks, limit="memory"), wanted).reason == "limit"


@given(ranks, symptoms)
def test_a_missing_rank_gives_no_answer(ranks, wanted):
    assert judge_run(run(*ranks, expected_ranks=len(ranks) + 1), wanted).result == "failed"


@given(ranks)
def test_an_exception_counts_only_if_every_rank_reached_the_probe(ranks):
    expected = raised() in ranks and all(rank.started for rank in ranks)
    assert (judge_run(run(*ranks), RAISES).result == "symptom") == expected


@given(ranks)
def test_a_hang_needs_a_run_without_failures_or_imports(ranks):
    spoiled = any(rank.failed or any(stack.importing for stack in rank.stacks) for rank in ranks)
    expected = any(rank.outcome == "running" for rank in ranks) and not spoiled
    assert (judge_run(run(*ranks), HANGS).result == "symptom") == expected


@given(judged)
def test_the_verdict_follows_from_the_kinds_of_run(runs):
    kinds = {one.result for one in runs}
    plain = {"symptom": "reproduced", "clean": "not-reproduced"}.get("+".join(kinds), "other-failure")
    found = judge_cell(runs)
    assert found.verdict == ("flaky" if {"symptom", "clean"} <= kinds else plain)
    assert (found.reproduced, found.total) == (runs.count(RunJudgement("symptom")), len(runs))
    assert judge_cell(runs[::-1]) == found


@given(judged, st.sampled_from([RunJudgement("symptom"), RunJudgement("failed", "exception")]))
def test_a_failed_control_spoils_any_runs(runs, control):
    found = judge_cell(runs, [("fine", RunJudgement("clean")), ("other", control)])
    assert (found.verdict, found.reason) == ("other-failure", "control")


def test_counts_are_stated_honestly():
    assert "64% of runs or more" in confidence.clean_sentence(3)
    assert confidence.describe_rate(2, 10) == "shown in 2 of 10 runs: 20% (95% interval 6% to 51%)"
    assert confidence.runs_to_rule_out(2, 10) == 52


@pytest.mark.parametrize(
    ("keys", "found", "hint"),
    [
        (
            {"message": "a b"},
            ["class:ValueError"],
            " (it differs from the symptom's `message`, in spaces or line breaks alone)",
        ),
        ({"message": "c"}, ["class:ValueError"], " (it differs from the symptom's `message`)"),
        ({"message": "a"}, ["message:a"], " (it differs from the symptom's `raises`)"),
        ({"message": "c"}, [], ""),
    ],
)
def test_a_near_miss_names_the_key_and_is_no_match(keys, found, hint):
    rank = Rank(rank=0, outcome="raised", exceptions=(ObservedError(type="Error", message="a  b", found=tuple(found)),))
    judged = judge_run(run(rank), [Symptom(raises="ValueError", **keys)])
    assert (judged.result, judged.reason, judged.detail) == ("failed", "exception", "Error: a b" + hint)


def test_a_class_in_other_letter_case_is_named_and_is_never_clean():
    wanted = [Symptom(raises="typeerror")]
    assert judge_run(run(raised("TypeError")), wanted).detail.endswith("`raises`; write TypeError)")
    assert judge_run(run(returned(strays=raised("TypeError").exceptions)), wanted).result == "failed"


@pytest.mark.parametrize(
    ("keys", "stdout", "result"),
    [
        ({"prints": "5", "instead_of": "4"}, "4\n", "clean"),
        ({"prints": "5", "instead_of": "4"}, "6\n", "failed"),
        ({"prints": "5", "instead_of": "4"}, "4\n5\n", "symptom"),
        ({"prints": "first", "instead_of": "first\nsecond"}, "first\n", "symptom"),
        ({"prints": "first", "instead_of": "first\nsecond"}, "first\nsecond\n", "clean"),
        ({"prints": "a.py:1:1: unused"}, "a.py:1:2: unused\n", "failed"),
    ],
)
def test_what_was_printed_is_held_against_the_wrong_and_the_right_lines(keys, stdout, result):
    assert judge_run(run(returned(stdout=stdout)), [Symptom(**keys)]).result == result


def test_a_tool_that_refuses_with_another_status_has_changed():
    judged = judge_run(run(Rank(rank=0, outcome="exited", status=32, started=True)), RAISES)
    assert (judged.result, judged.outcome.text) == ("failed", "exited with status 32")
