"""`desync` and `differs: ranks`, which compare the ranks of a run with each other, however each of them ended."""

from collections.abc import Sequence

from harness.base.model.observation import Run
from harness.judge import desync
from harness.judge.judgements import RunJudgement, RunRules
from harness.judge.training.replicas import compare_ranks
from harness.judge.training.result import NotComparable
from harness.recipes.symptom import Symptom

_WORKED_ALONE = "accelerate ran each rank alone; set ACCELERATE_USE_CPU=true, or use `variant: cuda-sim`"


def _judge_desync(run: Run) -> RunJudgement:
    if run.desync:
        return RunJudgement("symptom", detail=desync.describe_in_a_sentence(run.desync))
    doubt = desync.why_agreement_is_unproven(run)
    return RunJudgement.failure("unobserved", doubt) if doubt else RunJudgement("clean")


def _judge_replicas(run: Run, symptom: Symptom, rules: RunRules) -> RunJudgement:
    try:
        result = compare_ranks(run, preparation=rules.preparation, tolerance=symptom.tolerance)
    except NotComparable as obstacle:
        return RunJudgement.failure(obstacle.reason, obstacle.detail)
    return RunJudgement.of_training(result)


def judge(run: Run, symptoms: Sequence[Symptom], rules: RunRules) -> RunJudgement:
    """Judge a run by these symptoms alone. Without any of them, it is clean if its ranks worked together."""
    if run.expected_ranks > 1 and any(rank.works_alone for rank in run.ranks):
        judgements = [RunJudgement.failure("launcher", _WORKED_ALONE)]
    else:
        judgements = [_judge_replicas(run, symptom, rules) for symptom in symptoms if symptom.differs == "ranks"]
    if any(symptom.desync for symptom in symptoms):
        judgements.append(_judge_desync(run))
    for result in ("symptom", "failed", "clean"):
        for judgement in judgements:
            if judgement.result == result:
                return judgement
    return RunJudgement("clean")
