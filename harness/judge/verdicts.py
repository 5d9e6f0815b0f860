"""From observations to verdicts. In doubt, every rule here says "could not tell".

`judge_run` judges one run, and `judge_cell` sums up the runs of a cell. docs/verdicts.md gives the rules in words.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from harness.base.model.observation import Run
from harness.base.model.verdict import AFFECTED, Effect, Verdict
from harness.base.text import listed, one_line
from harness.recipes.symptom import Symptom

from . import confidence, desync, run_summary, sandbox_failures, simulation
from .judgements import CellJudgement, RunJudgement, RunRules
from .probe_results import REASON_BY_OUTCOME, judge_probe
from .symptoms import whole_run

# With one of these reasons, a control that fails in the same way as the probe adds no information.
_SETUP_REASONS = ("import", "launcher", "sandbox", "simulation", "unobserved")
# The reasons of a failure in the probe's own code.
_PROBE_REASONS = ("exception", "signal", "exit", "timeout")


def judge_run(
    run: Run, symptoms: Sequence[Symptom], without: Collection[str] = (), rules: RunRules | None = None
) -> RunJudgement:
    """Judge one run against a recipe's symptoms.

    `without` is the recipe's key: the resources whose absence is part of the bug, such as "network".
    """
    judgement = _check_gpu_and_plugins(run)
    if judgement:
        return judgement
    rules = rules or RunRules()
    between_ranks = whole_run.judge(run, symptoms, rules)
    if between_ranks.result == "symptom" and not _check_startup(run):
        # Whatever follows from a disagreement is part of the bug: a wrong size may even use up the memory.
        return _check_environment(run, between_ranks, without)
    judgement = _check_limits_and_services(run, symptoms)
    if judgement:
        return judgement
    judgement = _check_startup(run) or judge_probe(run, symptoms, rules)
    if judgement.result == "clean":
        return replace(between_ranks, outcome=judgement.outcome)
    if judgement.result == "failed" and run.desync:
        judgement = replace(judgement, detail=f"{judgement.detail}; {desync.describe_in_a_sentence(run.desync)}")
    return _check_environment(run, judgement, without)


def _check_gpu_and_plugins(run: Run) -> RunJudgement | None:
    """Fail a run that lacked its GPU or its plugin. It says nothing about the bug, however it ended."""
    gap = simulation.find_gap(run)
    if gap:
        return RunJudgement.failure("simulation", simulation.describe_gap(gap))
    if run.no_gpu:
        detail = f"{run.no_gpu.framework} sees no GPU"
        if run.gpu:
            detail += f" (driver {run.gpu.driver})"
        if run.no_gpu.said:
            cause = one_line(run.no_gpu.said)
            detail += f": {cause}"
            if "Insufficient Permissions" in cause:
                detail += ". SELinux does not let containers use the GPU's devices"
        return RunJudgement.failure("no-gpu", detail)
    for rank in run.ranks:
        if rank.dropped_plugin:
            detail = f"accelerate ran without {rank.dropped_plugin}, which needs `variant: cuda-sim` or `cuda`"
            return RunJudgement.failure("launcher", detail)
    return None


def _check_limits_and_services(run: Run, symptoms: Sequence[Symptom]) -> RunJudgement | None:
    """Judge a run that hit a limit, or whose server failed. Only the symptom `out_of` makes a limit the bug."""
    if run.limit:
        is_about_memory = run.limit.startswith("memory") and any(symptom.out_of for symptom in symptoms)
        reached_probe = len(run.ranks) == run.expected_ranks and all(rank.started for rank in run.ranks)
        if is_about_memory and reached_probe:
            return RunJudgement("symptom", detail="ran out of memory")
        detail = f"hit a limit ({run.limit}); raise it under `limits` if that is not the bug"
        return RunJudgement.failure("limit", detail)
    if run.service_failure:
        return RunJudgement.failure("sandbox", one_line(run.service_failure, 600))
    return None


def _check_startup(run: Run) -> RunJudgement | None:
    """Fail a run in which some rank did not reach the probe."""
    if run.ending == "surplus":
        return RunJudgement.failure("rank-count", f"the launcher started more ranks than {run.expected_ranks}")
    if run.ending == "launcher":
        return _launcher_failure(run)
    for rank in run.failures:
        if not rank.started:
            reason = "import" if rank.outcome == "raised" else REASON_BY_OUTCOME[rank.outcome]
            return RunJudgement.failure(reason, "before the probe: " + run_summary.describe_failure(run, rank))
    if len(run.ranks) < run.expected_ranks or not all(rank.started for rank in run.ranks):
        where = run_summary.describe_hang(run) or "the launcher started no rank"
        return RunJudgement.failure("timeout", f"the probe was not reached within startup_timeout: {where}")
    return None


def _launcher_failure(run: Run) -> RunJudgement:
    started = len(run.ranks)
    if 0 < started < run.expected_ranks and not run.launcher_status:
        return RunJudgement.failure("rank-count", f"the launcher started {started} of {run.expected_ranks} ranks")
    last_line = one_line(run.launcher_output.strip().rpartition("\n")[2])
    detail = f"the launcher ended with status {run.launcher_status}: {last_line}"
    return RunJudgement.failure("launcher", detail.rstrip(": "))


def _check_environment(run: Run, judgement: RunJudgement, without: Collection[str]) -> RunJudgement:
    """Revise the judgement of a run that was not clean, if the machine or the sandbox may be the cause."""
    if run.conditions and run.conditions.inherited:
        limits = listed(f"`{limit}`" for limit in run.conditions.inherited)
        advice = f"it ran under your shell's {limits}; remove that limit, or use Docker"
        return RunJudgement.failure("limit", f"{advice}. Seen: {judgement.detail}")
    missing = sandbox_failures.find_missing_resource(run, without)
    if missing:
        advice = sandbox_failures.describe_missing_resource(missing)
        return RunJudgement.failure("sandbox", f"{advice}. Seen: {judgement.detail}")
    if judgement.reason:
        port = sandbox_failures.refused_server_port(run)
        if port:
            return replace(judgement, detail=f"{judgement.detail} ({sandbox_failures.describe_missing_server(port)})")
    return judgement


def judge_control(
    run: Run, symptoms: Sequence[Symptom], without: Collection[str] = (), rules: RunRules | None = None
) -> RunJudgement:
    """Judge one run of a control. A control that shows the symptom has failed."""
    control_symptoms = []
    for symptom in symptoms:
        # A bare `exit: 0` is ignored, since any clean control matches it.
        checks_output = symptom.output or symptom.warns or symptom.prints
        if symptom.exit != 0 or checks_output:
            # A control prints its own value, which need not be the probe's right one.
            control_symptoms.append(symptom.model_copy(update={"instead_of": None}))
    control_rules = replace(rules or RunRules(), expected=())
    return judge_run(run, control_symptoms, without, control_rules)


def judge_cell(runs: Sequence[RunJudgement], controls: Sequence[tuple[str, RunJudgement]] = ()) -> CellJudgement:
    """Sum up the runs of a cell. `controls` holds each control's name and judgement."""
    untestable = _check_testable(runs)
    if untestable:
        return untestable

    total = len(runs)
    with_symptom = [run for run in runs if run.result == "symptom"]
    clean = [run for run in runs if run.result == "clean"]
    failures = [run for run in runs if run.result == "failed"]

    def judgement(verdict: Verdict, detail: str, *, reason: str | None = None) -> CellJudgement:
        return CellJudgement(verdict=verdict, reproduced=len(with_symptom), total=total, reason=reason, detail=detail)

    control_failure = _describe_failed_control(runs, controls)
    if control_failure:
        return judgement(Verdict.OTHER_FAILURE, control_failure, reason="control")
    if len(with_symptom) == total:
        return judgement(Verdict.REPRODUCED, with_symptom[0].detail)
    if len(clean) == total:
        return judgement(Verdict.NOT_REPRODUCED, confidence.describe_clean_runs(total))
    if with_symptom and clean:
        rate = confidence.describe_rate(len(with_symptom), total)
        return judgement(Verdict.FLAKY, f"{rate}: {with_symptom[0].detail}")

    reason, _ = Counter(run.reason for run in failures).most_common(1)[0]
    detail = next(run.detail for run in failures if run.reason == reason)
    if len(failures) < total:
        detail = f"{len(failures)} of {total} runs: {detail}"
    if reason == "rank-count":
        # That reason is kept for an untestable cell, in which every run had the wrong number of ranks.
        reason = "launcher"
    return judgement(Verdict.OTHER_FAILURE, detail, reason=reason)


def _check_testable(runs: Sequence[RunJudgement]) -> CellJudgement | None:
    """Call a cell untestable if any run saw no GPU, or if every run had the wrong number of ranks."""

    def untestable(run: RunJudgement) -> CellJudgement:
        return CellJudgement(verdict=Verdict.UNTESTABLE, reproduced=0, total=0, reason=run.reason, detail=run.detail)

    for run in runs:
        if run.reason == "no-gpu":
            return untestable(run)
    if all(run.reason == "rank-count" for run in runs):
        return untestable(runs[0])
    return None


def _describe_failed_control(runs: Sequence[RunJudgement], controls: Sequence[tuple[str, RunJudgement]]) -> str | None:
    """Describe the first control that failed, unless it failed to start for the same reason as the probe."""
    failed = [(name, control) for name, control in controls if control.result != "clean"]
    if not failed:
        return None
    name, control = failed[0]
    all_runs_failed = all(run.result == "failed" for run in runs)
    if all_runs_failed and control.reason == runs[0].reason and control.reason in _SETUP_REASONS:
        return None
    return f"the control {name} failed: {control.detail}"


def effect_of(judgement: CellJudgement, runs: Sequence[RunJudgement], clean_runs_needed: int) -> Effect:
    """Return what a workaround or a candidate did to a cell that showed the symptom."""
    if judgement.verdict == Verdict.NOT_REPRODUCED:
        if judgement.total < clean_runs_needed:
            return "inconclusive"
        return "works"
    if judgement.verdict in AFFECTED:
        return "no-effect"
    if judgement.reason in _PROBE_REASONS and all(run.result == "failed" for run in runs):
        return "changes-failure"
    return "inconclusive"
