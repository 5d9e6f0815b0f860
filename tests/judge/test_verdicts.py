import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.made_up import raised, returned, run

from harness.base.model.observation import Conditions, Rank, Stack
from harness.judge import confidence
from harness.judge.judgements import RunJudgement, RunRules
from harness.judge.verdicts import effect_of, judge_cell, judge_control, judge_run
from harness.recipes import Symptom
from harness.recipes.symptom import Expected

RAISES = [Symptom(raises="ValueError")]
HANGS = [Symptom(hangs=True)]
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
run_judgements = st.lists(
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


@given(run_judgements)
def test_the_verdict_follows_from_the_kinds_of_run(runs):
    verdict_by_kinds = {
        ("symptom",): "reproduced",
        ("clean",): "not-reproduced",
        ("clean", "symptom"): "flaky",
        ("clean", "failed", "symptom"): "flaky",
    }
    kinds = tuple(sorted({judgement.result for judgement in runs}))
    cell = judge_cell(runs)
    assert cell.verdict == verdict_by_kinds.get(kinds, "other-failure")
    assert (cell.reproduced, cell.total) == (runs.count(RunJudgement("symptom")), len(runs))
    assert judge_cell(runs[::-1]) == cell


@given(run_judgements, st.sampled_from([RunJudgement("symptom"), RunJudgement("failed", "exception")]))
def test_a_failed_control_spoils_any_runs(runs, control):
    cell = judge_cell(runs, [("fine", RunJudgement("clean")), ("other", control)])
    assert (cell.verdict, cell.reason) == ("other-failure", "control")


def test_counts_are_stated_honestly():
    assert "64% of runs or more" in confidence.describe_clean_runs(3)
    assert confidence.describe_rate(2, 10) == "shown in 2 of 10 runs: 20% (95% interval 6% to 51%)"
    assert confidence.runs_to_rule_out(2, 10) == 52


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
def test_what_was_printed_is_compared_with_the_wrong_and_the_right_lines(keys, stdout, result):
    assert judge_run(run(returned(stdout=stdout)), [Symptom(**keys)]).result == result


def test_a_tool_that_refuses_with_another_status_has_changed():
    judged = judge_run(run(Rank(rank=0, outcome="exited", status=32, started=True)), RAISES)
    assert (judged.result, judged.outcome.text) == ("failed", "exited with status 32")


@pytest.mark.parametrize(
    ("observed", "reason"),
    [
        (run(returned(), ending="surplus"), "rank-count"),
        (run(returned(), ending="launcher", expected_ranks=2), "rank-count"),
        (run(ending="launcher", expected_ranks=2, launcher_status=1), "launcher"),
        (run(raised(started=False)), "import"),
        (run(raised("ModuleNotFoundError")), "import"),
        (run(raised(), service_failure="redis ended"), "sandbox"),
        (run(Rank(rank=0, outcome="running"), ending="starved"), "timeout"),
        (run(Rank(rank=0, outcome="signalled", signal="SIGKILL")), "signal"),
        (run(Rank(rank=0, outcome="exited", status=0)), "exit"),
    ],
)
def test_a_run_that_says_nothing_about_the_bug_gets_its_reason(observed, reason):
    judgement = judge_run(observed, RAISES)
    assert (judgement.result, judgement.reason) == ("failed", reason)


@pytest.mark.parametrize(("started", "result"), [(True, "symptom"), (False, "failed")])
def test_running_out_of_memory_is_the_symptom_only_in_the_probe(started, result):
    observed = run(Rank(rank=0, outcome="signalled", started=started), limit="memory")
    assert judge_run(observed, [Symptom(out_of="memory")]).result == result


@pytest.mark.parametrize(("rank", "result"), [(raised(), "failed"), (returned(), "clean")])
def test_under_an_inherited_ulimit_only_a_clean_run_counts(rank, result):
    conditions = Conditions(open_files=1024, stack=1, umask="022", loopback=(), inherited=("ulimit -v",))
    assert judge_run(run(rank, conditions=conditions), RAISES).result == result


@pytest.mark.parametrize(
    ("rank", "result"),
    [
        (Rank(rank=0, outcome="exited", status=1), "clean"),
        (Rank(rank=0, outcome="exited", status=1, strays=raised("KeyError").exceptions), "failed"),
        (returned(), "failed"),
    ],
)
def test_a_run_is_clean_only_with_a_status_that_exits_allows_and_no_crash(rank, result):
    assert judge_run(run(rank), RAISES, rules=RunRules(exits=[1])).result == result


@pytest.mark.parametrize(("error", "result"), [("AssertionError", "clean"), ("ImportError", "failed")])
def test_a_test_that_may_fail_may_not_fail_to_import(error, result):
    assert judge_run(run(raised(error)), RAISES, rules=RunRules(exits=[0, 1], runs_tests=True)).result == result


def test_a_clean_run_of_a_recipe_that_leaves_a_part_unchecked_says_so():
    judgement = judge_run(run(returned()), RAISES, rules=RunRules(checks_whole_report=False))
    assert (judgement.result, judgement.outcome.kind) == ("clean", "unchecked")


def test_a_control_is_not_failed_by_the_symptom_exit_0():
    assert judge_control(run(returned()), [Symptom(exit=0)]).result == "clean"


def test_a_control_need_not_print_the_probes_right_or_expected_value():
    rules = RunRules(expected=[Expected(prints="4")])
    judgement = judge_control(run(returned(stdout="9\n")), [Symptom(prints="5", instead_of="4")], rules=rules)
    assert judgement.result == "clean"


@pytest.mark.parametrize(("reason", "cell_reason"), [("import", "import"), ("exception", "control")])
def test_a_control_that_fails_to_start_as_the_probe_does_is_not_blamed(reason, cell_reason):
    failure = RunJudgement("failed", reason)
    assert judge_cell([failure], [("small", failure)]).reason == cell_reason


@pytest.mark.parametrize(
    ("other_run", "expected"),
    [
        (RunJudgement("failed", "rank-count"), ("untestable", "rank-count")),
        (RunJudgement("clean"), ("other-failure", "launcher")),
    ],
)
def test_a_wrong_number_of_ranks_is_untestable_only_if_every_run_has_it(other_run, expected):
    cell = judge_cell([RunJudgement("failed", "rank-count"), other_run])
    assert (cell.verdict, cell.reason) == expected


@pytest.mark.parametrize(
    ("runs", "effect"),
    [
        ([RunJudgement("clean")] * 2, "works"),
        ([RunJudgement("clean")], "inconclusive"),
        ([RunJudgement("clean"), RunJudgement("symptom")], "no-effect"),
        ([RunJudgement("failed", "exception")] * 2, "changes-failure"),
        ([RunJudgement("failed", "exception"), RunJudgement("clean")], "inconclusive"),
        ([RunJudgement("failed", "import")] * 2, "inconclusive"),
    ],
)
def test_the_effect_of_a_workaround_follows_from_its_runs(runs, effect):
    assert effect_of(judge_cell(runs), runs, clean_runs_needed=2) == effect
