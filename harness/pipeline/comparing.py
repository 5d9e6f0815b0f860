"""Write a comparison up as a cell's judgement, or ask for more pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.base.model.observation import Run
from harness.inside.events import shorten
from harness.inside.supervision.output import KEPT
from harness.judge.comparisons import FEWEST_PAIRS, MOST_PAIRS, ComparisonResult, compare, is_cut_short
from harness.judge.verdicts import Allowed, RunJudgement, judge_run
from harness.recipes.load import Recipe

from .jobs import Prepared
from .tasks import NeedsMoreRuns


@dataclass(frozen=True)
class Comparison:
    runs: list[RunJudgement]
    compared: ComparisonResult | None = None
    baseline_failure: RunJudgement | None = None


def for_the_record(run: Run) -> Run:
    """Return a run without the long output that `differs` needed."""
    ranks = (
        replace(one, stdout=shorten(one.stdout, 3 * KEPT), value=one.value and shorten(one.value, 3000))
        for one in run.ranks
    )
    return replace(run, ranks=tuple(ranks))


def _waiting_counts(run: Run) -> Run:
    """Mark every look-up of a run as repeated.

    A run that looked a host up and then ran out of time may have been waiting for it, which is no slowdown.
    """
    ranks = (replace(rank, wants=tuple(replace(want, again=True) for want in rank.wants)) for rank in run.ranks)
    return replace(run, ranks=tuple(ranks))


def judge_pairs(
    recipe: Recipe, prepared: Prepared, ours: Sequence[Run], theirs: Sequence[Run]
) -> Comparison | NeedsMoreRuns:
    symptom, locked, cell = recipe.spec.compares, prepared.locked, prepared.entry
    assert symptom
    allowed = Allowed(recipe.spec.exits, recipe.spec.may_fail)
    judged = [judge_run(_waiting_counts(run), [], recipe.spec.without, allowed) for run in ours]
    judged = [
        RunJudgement("clean") if is_cut_short(symptom, run) and one.reason != "sandbox" else one
        for run, one in zip(ours, judged, strict=True)
    ]
    # A run that fails early is not fast, and neither is one beside a baseline that did.
    if any(one.result != "clean" for one in judged):
        return Comparison(judged)
    for one in (judge_run(run, [], recipe.spec.without, allowed) for run in theirs):
        if one.result != "clean":
            return Comparison(judged, baseline_failure=one)
    version = locked.lock.versions.get(cell.subject, cell.version)
    compared = compare(symptom, ours, theirs, cell.subject, version, locked.trial.timeout)
    if not compared.is_final and len(ours) < MOST_PAIRS:
        more = min(max(len(ours), FEWEST_PAIRS - len(ours)), MOST_PAIRS - len(ours))
        return NeedsMoreRuns(replace(prepared.order, runs=more, resume=False, earlier=(tuple(ours), tuple(theirs))))
    if compared.shows is None:
        return Comparison([RunJudgement("failed", "noise", compared.detail)] * len(ours), compared)
    return Comparison(
        [RunJudgement("symptom" if compared.shows else "clean", None, compared.detail)] * len(ours), compared
    )
