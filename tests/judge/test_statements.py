import pytest
from support.made_up import run

from harness.base.model.observation import ObservedError, Rank, Statement
from harness.judge.judgements import RunRules
from harness.judge.verdicts import judge_run
from harness.recipes.symptom import Expected, Symptom


def error(name):
    return ObservedError(type=name, message="no", found=(f"class:{name}",))


def session(**results):
    """Make a run from each statement's result: what it printed, or its error."""
    statements = []
    for number, (code, result) in enumerate(results.items()):
        if isinstance(result, ObservedError):
            statements.append(Statement(number=number, code=code, error=result))
        else:
            statements.append(Statement(number=number, code=code, printed=result))
    last_error = statements[-1].error
    if last_error:
        return run(Rank(rank=0, outcome="raised", exceptions=(last_error,), statements=tuple(statements)))
    return run(Rank(rank=0, outcome="returned", statements=tuple(statements)))


@pytest.mark.parametrize(("statement", "result"), [("a", "symptom"), ("b", "clean")])
def test_a_symptom_is_looked_for_only_at_its_statement(statement, result):
    assert judge_run(session(a="5", b="4"), [Symptom(prints="5", statement=statement)]).result == result


def test_a_failed_setup_statement_outranks_the_symptom():
    judgement = judge_run(session(a=error("ImportError"), b=error("NameError")), [Symptom(raises="NameError")])
    assert (judgement.result, judgement.reason) == ("failed", "import")
    assert judgement.detail == "setup statement 1 failed: ImportError: no"


@pytest.mark.parametrize(
    "rules", [RunRules(may_fail=["builtins.KeyError"]), RunRules(expected=[Expected(raises="KeyError")])]
)
def test_a_setup_statement_may_fail_if_the_recipe_says_so(rules):
    assert judge_run(session(a=error("KeyError"), b="5"), [Symptom(prints="5")], rules=rules).result == "symptom"


@pytest.mark.parametrize("afterwards", ["4", error("NameError")])
def test_another_error_at_the_symptoms_statement_is_the_runs_failure(afterwards):
    judgement = judge_run(session(a=error("KeyError"), b=afterwards), [Symptom(raises="ValueError", statement="a")])
    assert (judgement.result, judgement.outcome.text) == ("failed", "KeyError: no")


def test_a_run_is_partial_if_only_one_of_two_failures_shows():
    symptoms = [Symptom(prints="5", statement="a"), Symptom(prints="7", statement="b")]
    judgement = judge_run(session(a="5", b="6"), symptoms)
    assert (judgement.result, judgement.outcome.kind) == ("symptom", "partial")
    assert judgement.detail == "a gives 5; b gives 6"


def test_a_run_is_not_partial_if_both_failures_show():
    symptoms = [Symptom(prints="5", statement="a"), Symptom(prints="7", statement="b")]
    judgement = judge_run(session(a="5", b="7"), symptoms)
    assert (judgement.result, judgement.outcome) == ("symptom", None)


@pytest.mark.parametrize(
    ("expected", "result"),
    [
        (Expected(prints="1"), "clean"),
        (Expected(prints="1", statement="a"), "clean"),
        (Expected(statement="a"), "clean"),
        (Expected(prints="1", statement="b"), "failed"),
        (Expected(raises="KeyError"), "failed"),
    ],
)
def test_a_run_is_clean_only_with_its_expected_results(expected, result):
    judgement = judge_run(session(a="1", b="2"), [Symptom(raises="ValueError")], rules=RunRules(expected=[expected]))
    assert judgement.result == result


def test_an_expected_error_at_the_last_statement_is_clean():
    rules = RunRules(expected=[Expected(raises="KeyError", statement="a")])
    assert judge_run(session(a=error("KeyError")), [Symptom(raises="ValueError")], rules=rules).result == "clean"


def test_a_missing_expected_result_is_named():
    rules = RunRules(expected=[Expected(prints="3", statement="a")])
    judgement = judge_run(session(a="1", b="2"), [Symptom(raises="ValueError")], rules=rules)
    assert judgement.detail == "a gave 1, and 3 is expected"
