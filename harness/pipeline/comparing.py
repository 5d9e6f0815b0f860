"""Judge the runs of a cell that is compared with a baseline, or ask for more pairs of runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.base.model.observation import Run
from harness.judge.comparisons import FEWEST_PAIRS, MOST_PAIRS, ComparisonResult, compare, is_cut_short, name_baseline
from harness.judge.judgements import RunJudgement, RunRules
from harness.judge.training.baseline import compare_with_baseline
from harness.judge.training.result import NotComparable
from harness.judge.verdicts import judge_run
from harness.recipes.load import Recipe
from harness.recipes.symptom import Symptom

from .jobs import PreparedCell
from .tasks import NeedsMoreRuns


@dataclass(frozen=True)
class JudgedRuns:
    """The judgement of each of a cell's runs and, if it has a baseline, how it compares with that."""

    runs: list[RunJudgement]
    comparison: ComparisonResult | None = None
    baseline_failure: RunJudgement | None = None


def judge_pairs(
    recipe: Recipe,
    prepared: PreparedCell,
    *,
    runs: Sequence[Run],
    baseline_runs: Sequence[Run],
    preparation: Run | None = None,
) -> JudgedRuns | NeedsMoreRuns:
    symptom = recipe.spec.comparison_symptom
    assert symptom
    rules = RunRules(exits=recipe.spec.exits, may_fail=recipe.spec.may_fail)

    judgements = []
    for run in runs:
        judgement = judge_run(_with_repeated_lookups(run), [], recipe.spec.without, rules)
        if is_cut_short(symptom, run) and judgement.reason != "sandbox":
            judgement = RunJudgement("clean")
        judgements.append(judgement)

    # A run that fails early is not fast, and a run is not slow because its baseline failed early.
    clean_count = sum(judgement.result == "clean" for judgement in judgements)
    compares_each_run = symptom.differs == "training"
    if clean_count < (1 if compares_each_run else len(runs)):
        return JudgedRuns(judgements)
    for run in baseline_runs:
        judgement = judge_run(run, [], recipe.spec.without, rules)
        if judgement.result != "clean":
            return JudgedRuns(judgements, baseline_failure=judgement)

    cell = prepared.entry
    if compares_each_run:
        for position, run in enumerate(runs):
            if judgements[position].result == "clean":
                judgements[position] = _judge_training(symptom, cell.subject, run, baseline_runs, preparation)
        return JudgedRuns(judgements)
    comparison = compare(
        symptom,
        runs=runs,
        baseline_runs=baseline_runs,
        subject=cell.subject,
        version=prepared.locked.lock.versions.get(cell.subject, cell.version),
        timeout=prepared.locked.trial.timeout,
    )
    if not comparison.is_final and len(runs) < MOST_PAIRS:
        return _ask_for_more_pairs(prepared, runs=runs, baseline_runs=baseline_runs)
    # The comparison is of all runs together, so each gets the same judgement.
    return JudgedRuns([_as_run_judgement(comparison)] * len(runs), comparison=comparison)


def _judge_training(
    symptom: Symptom, subject: str, run: Run, baseline_runs: Sequence[Run], preparation: Run | None
) -> RunJudgement:
    try:
        result = compare_with_baseline(
            run,
            baseline_runs,
            baseline_name=name_baseline(symptom, subject),
            preparation=preparation,
            baseline_may_restart=not isinstance(symptom.than, str),
            tolerance=symptom.tolerance,
        )
    except NotComparable as obstacle:
        return RunJudgement.failure(obstacle.reason, obstacle.detail)
    return RunJudgement.of_training(result)


def _with_repeated_lookups(run: Run) -> Run:
    """Mark every look-up of a run as repeated, so that a timeout is put down to the missing network.

    A run that looked a host up and then ran out of time may have been waiting for it, which is no slowdown.
    """
    ranks = []
    for rank in run.ranks:
        repeated = tuple(replace(resource, again=True) for resource in rank.wants)
        ranks.append(replace(rank, wants=repeated))
    return replace(run, ranks=tuple(ranks))


def _ask_for_more_pairs(prepared: PreparedCell, *, runs: Sequence[Run], baseline_runs: Sequence[Run]) -> NeedsMoreRuns:
    """Double the number of pairs, within the limits."""
    total = min(max(2 * len(runs), FEWEST_PAIRS), MOST_PAIRS)
    task = replace(
        prepared.task,
        runs=total - len(runs),
        resume=False,
        earlier_runs=tuple(runs),
        earlier_baseline_runs=tuple(baseline_runs),
    )
    return NeedsMoreRuns(task)


def _as_run_judgement(comparison: ComparisonResult) -> RunJudgement:
    if comparison.shows_symptom is None:
        return RunJudgement.failure("noise", comparison.detail)
    if comparison.shows_symptom:
        return RunJudgement("symptom", detail=comparison.detail)
    return RunJudgement("clean", detail=comparison.detail)
