"""From observations to verdicts. Pure, and leaning toward "could not tell"."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from ..model.observation import Run
from ..model.verdict import AFFECTED, Effect, Verdict
from ..recipe import Symptom
from ..text import one_line
from . import counts, narration, symptoms, withheld
from .symptoms import prints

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


def _in_the_probe(run: Run, wanted: Sequence[Symptom]) -> RunJudgement:
    if seen := symptoms.sighting(wanted, run):
        return RunJudgement("symptom", None, seen)
    if run.failures:
        first = run.failures[0]
        missing = first.exceptions and first.exceptions[0].type in ("ImportError", "ModuleNotFoundError")
        if not first.exceptions and first.strays:
            said = f"{narration.failure(run, first)}, after {narration.error(first.strays[0])}"
            return RunJudgement("failed", _REASONS[first.outcome], said + narration.near_miss(first.strays, wanted))
        hints = narration.near_miss(first.exceptions, wanted) + narration.spoiled_hang(run, wanted)
        return RunJudgement(
            "failed", "import" if missing else _REASONS[first.outcome], narration.failure(run, first) + hints
        )
    if all(rank.outcome == "returned" for rank in run.ranks):
        return _clean(run, wanted)
    if run.ending == "starved":
        return RunJudgement("failed", "timeout", "the machine was too busy to give the probe its time")
    state = "importing" if any(stack.importing for rank in run.ranks for stack in rank.stacks) else "running"
    return RunJudgement("failed", "timeout", f"still {state} at the timeout: {narration.hang(run)}")


def _clean(run: Run, wanted: Sequence[Symptom]) -> RunJudgement:
    """For a run whose ranks all returned, unless something went by that may have been the symptom."""
    for rank in run.ranks:
        for doubt in filter(None, (prints.doubt(symptom, rank) for symptom in wanted if rank.stdout or not rank.rank)):
            return RunJudgement("failed", "output", doubt)
        if rank.undescribed and any(symptom.raises for symptom in wanted):
            said = f"an uncaught {one_line(rank.undescribed)} could not be compared with the symptom"
            return RunJudgement("failed", "exception", said)
        for key, seen in (("raises", rank.strays), ("warns", rank.warnings)):
            for one in seen:
                if narration.is_misspelt(one, wanted, key):
                    return RunJudgement(
                        "failed", "exception", narration.error(one) + narration.near_miss([one], wanted, key)
                    )
    return RunJudgement("clean")


def judge_run(run: Run, wanted: Sequence[Symptom], without: Collection[str] = ()) -> RunJudgement:
    if (run.limit or "").startswith("memory") and any(symptom.out_of for symptom in wanted):
        reached = len(run.ranks) == run.expected_ranks and all(rank.started for rank in run.ranks)
        if reached:
            return RunJudgement("symptom", None, "ran out of memory")
    if run.limit:
        return RunJudgement(
            "failed", "limit", f"hit a limit ({run.limit}); raise it under `limits` if that is not the bug"
        )
    if run.service_failure:
        return RunJudgement("failed", "sandbox", one_line(run.service_failure, 600))
    judged = _before_the_probe(run) or _in_the_probe(run, wanted)
    if judged.result != "clean" and (want := withheld.lack(run, without)):
        return RunJudgement("failed", "sandbox", f"{withheld.in_words(want)}. Seen: {judged.detail}")
    if judged.reason and (port := withheld.absent_server(run)):
        return replace(judged, detail=f"{judged.detail} ({withheld.server_in_words(port)})")
    return judged


def side_remarks(runs: Sequence[Run], wanted: Sequence[Symptom] = ()) -> tuple[str, ...]:
    """What clean runs saw that is not the symptom."""
    said = [
        f"it wanted {one_line(name)}, and did without"
        for run in runs
        if run.result == "clean"
        for name in run.unserved[:1]
    ]
    for rank in (rank for run in runs if run.result == "clean" for rank in run.ranks):
        said += [f"uncaught, and not the symptom: {narration.error(stray)}" for stray in rank.strays[:2]]
        said += [
            f"it wanted the network ({one_line(want.name)}), and did without"
            for want in rank.wants
            if want.kind == "network"
        ][:1]
        if rank.stdout and any(symptom.prints for symptom in wanted):
            said.append(f"printed {prints.in_a_line(rank.stdout)}")
        said += [one_line(rank.note)] if rank.note else []
    return tuple(dict.fromkeys(said))[:5]


def crashed_at_exit(runs: Sequence[Run], wanted: Sequence[Symptom]) -> bool:
    signals = {symptom.signal for symptom in wanted if symptom.signal}
    return all(run.result == "clean" and any(rank.exit_signal in signals for rank in run.ranks) for run in runs)


def judge_control(run: Run, wanted: Sequence[Symptom], without: Collection[str] = ()) -> RunJudgement:
    """A control that shows the symptom has failed too; but every clean run ends with status 0."""
    telling = (one for one in wanted if one.exit != 0 or one.output or one.warns or one.prints)
    # A control prints its own value, which need not be the probe's right one.
    return judge_run(
        run, [one.model_copy(update={"instead_of": None}) if one.instead_of else one for one in telling], without
    )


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
    # A control that fails just as the probe did, for want of an import, a launcher or a library, says nothing more.
    if broken and not (
        len(failures) == total and broken[1].reason == failures[0].reason in ("import", "launcher", "sandbox")
    ):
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
