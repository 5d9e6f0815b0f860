"""From observations to verdicts. Pure, and leaning toward "could not tell"."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ..model.observation import Run
from ..model.verdict import AFFECTED, Effect, Verdict
from ..recipe import Symptom
from ..text import one_line
from . import counts, narration, symptoms

_REASONS = {"raised": "exception", "signalled": "signal", "exited": "exit", "skipped": "exit"}


@dataclass(frozen=True)
class RunJudgement:
    """One run."""

    result: Literal["symptom", "clean", "failed"]
    reason: str | None = None
    detail: str = ""


@dataclass(frozen=True)
class CellJudgement:
    """One cell."""

    verdict: Verdict
    reproduced: int
    total: int
    reason: str | None
    detail: str


def _before_the_probe(run: Run) -> RunJudgement | None:
    said = one_line(run.launcher_output.strip().rpartition("\n")[2])
    if run.ending == "surplus":
        return RunJudgement("failed", "rank-count", f"the launcher started more ranks than {run.expected_ranks}")
    if run.ending == "launcher" and 0 < len(run.ranks) < run.expected_ranks and not run.launcher_status:
        return RunJudgement(
            "failed", "rank-count", f"the launcher started {len(run.ranks)} of {run.expected_ranks} ranks"
        )
    if run.ending == "launcher":
        return RunJudgement(
            "failed", "launcher", f"the launcher ended with status {run.launcher_status}: {said}".rstrip(": ")
        )
    for rank in run.failures:
        if not rank.started:
            reason = "import" if rank.outcome == "raised" else _REASONS[rank.outcome]
            return RunJudgement("failed", reason, "before the probe: " + narration.failure(run, rank))
    if len(run.ranks) < run.expected_ranks or not all(rank.started for rank in run.ranks):
        where = narration.hang(run) or "the launcher started no rank"
        return RunJudgement("failed", "timeout", f"the probe was not reached within startup_timeout: {where}")
    return None


def judge_run(run: Run, wanted: Sequence[Symptom]) -> RunJudgement:
    if run.limit:
        return RunJudgement(
            "failed", "limit", f"hit a limit ({run.limit}); raise it under `limits` if that is not the bug"
        )
    if early := _before_the_probe(run):
        return early
    if seen := symptoms.sighting(wanted, run):
        return RunJudgement("symptom", None, seen)
    if run.failures:
        first = run.failures[0]
        missing = first.exceptions and first.exceptions[0].type in ("ImportError", "ModuleNotFoundError")
        detail = (
            narration.failure(run, first) + narration.near_miss(first, wanted) + narration.spoiled_hang(run, wanted)
        )
        return RunJudgement("failed", "import" if missing else _REASONS[first.outcome], detail)
    if all(rank.outcome == "returned" for rank in run.ranks):
        return RunJudgement("clean")
    if run.ending == "starved":
        return RunJudgement("failed", "timeout", "the machine was too busy to give the probe its time")
    state = "importing" if any(stack.importing for rank in run.ranks for stack in rank.stacks) else "running"
    return RunJudgement("failed", "timeout", f"still {state} at the timeout: {narration.hang(run)}")


def judge_control(run: Run, wanted: Sequence[Symptom]) -> RunJudgement:
    """A control that shows the symptom has failed too; but every clean run ends with status 0."""
    return judge_run(run, [symptom for symptom in wanted if symptom.exit != 0 or symptom.output or symptom.warns])


def judge_cell(runs: Sequence[RunJudgement], controls: Sequence[tuple[str, RunJudgement]] = ()) -> CellJudgement:
    results = Counter(run.result for run in runs)
    shown, clean, total = results["symptom"], results["clean"], len(runs)
    seen = next((run.detail for run in runs if run.result == "symptom"), "")
    failures = [run for run in runs if run.result == "failed"]

    def judgement(verdict: Verdict, reason: str | None, detail: str) -> CellJudgement:
        return CellJudgement(verdict, shown, total, reason, detail)

    if all(run.reason == "rank-count" for run in runs):
        return CellJudgement(Verdict.UNTESTABLE, 0, 0, "rank-count", runs[0].detail)
    broken = next(((name, control) for name, control in controls if control.result != "clean"), None)
    # A control that fails just as the probe did, for want of an import or a launcher, says nothing more.
    if broken and not (len(failures) == total and broken[1].reason == failures[0].reason in ("import", "launcher")):
        return judgement(Verdict.OTHER_FAILURE, "control", f"the control {broken[0]} failed: {broken[1].detail}")
    if shown == total:
        return judgement(Verdict.REPRODUCED, None, seen)
    if clean == total:
        return judgement(Verdict.NOT_REPRODUCED, None, counts.clean_sentence(total))
    if shown and clean:
        return judgement(Verdict.FLAKY, None, f"{counts.rate_sentence(shown, total)}: {seen}")
    reason = Counter(run.reason for run in failures).most_common(1)[0][0]
    detail = next(run.detail for run in failures if run.reason == reason)
    share = "" if len(failures) == total else f"{len(failures)} of {total} runs: "
    return judgement(Verdict.OTHER_FAILURE, "launcher" if reason == "rank-count" else reason, share + detail)


def effect(judgement: CellJudgement, runs: Sequence[RunJudgement], clean_runs_needed: int) -> Effect:
    """What a workaround or a candidate did to a cell that showed the symptom."""
    if judgement.verdict == Verdict.NOT_REPRODUCED:
        return "works" if judgement.total >= clean_runs_needed else "inconclusive"
    if judgement.verdict in AFFECTED:
        return "no-effect"
    changed = judgement.reason in ("exception", "signal", "exit", "timeout")
    return "changes-failure" if changed and all(run.result == "failed" for run in runs) else "inconclusive"
