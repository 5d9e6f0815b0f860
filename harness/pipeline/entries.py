"""Judge the result of a job, and turn it into the cell's entry for the record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from packaging.version import Version

from harness.base.errors import MachineError
from harness.base.model.collectives import Desync
from harness.base.model.observation import Run
from harness.base.model.record import RULES, Baseline, Control, Entry, Evidence, Outcome, Ratio
from harness.base.model.sandbox import ISOLATION
from harness.base.model.values import from_json, timestamp
from harness.base.model.verdict import Effect, Verdict
from harness.base.text import listed
from harness.base.version import __version__
from harness.containers.executors.job import JobResult
from harness.environments.candidates.candidate import AppliedCandidate
from harness.inside import file_archive
from harness.inside.events import shorten
from harness.inside.supervision.output import DEFAULT_KEPT_BYTES
from harness.judge.comparisons import ComparisonResult
from harness.judge.forks import DISAGREEMENT_REMARK, ForkCheck, after_limit_with_servers, check_forks
from harness.judge.judgements import RunJudgement, RunRules
from harness.judge.probe_results import weakest_outcome
from harness.judge.remarks import collect_remarks, crashed_at_exit
from harness.judge.spans import is_known_right
from harness.judge.training.result import TrainingResult
from harness.judge.verdicts import effect_of, judge_cell, judge_control, judge_run
from harness.recipes import Recipe
from harness.results.storage.locks import lock_name

from .comparing import JudgedRuns, judge_pairs
from .jobs import PreparedCell, cell_label
from .tasks import CellTask, Finished, KnownBug, NeedsMoreRuns

_TORCH_BUILDS = {"index": "the package index's build", "cpu-index": "the build of PyTorch's CPU index"}
# `differs` needs long outputs, but the record keeps only this many characters.
_LONGEST_STORED_STDOUT = 3 * DEFAULT_KEPT_BYTES
_LONGEST_STORED_VALUE = 3000


@dataclass(frozen=True)
class _RunsByRole:
    """A job's runs. Those of the cell and its baseline begin with the runs of any earlier job of the comparison."""

    cell: list[Run]
    baseline: list[Run]
    controls: list[Run]


@dataclass(frozen=True)
class _JudgedControl:
    name: str
    judgement: RunJudgement
    run: Run | None
    """None if it could not be installed."""

    @property
    def passed(self) -> bool:
        return self.judgement.result == "clean"

    def for_record(self) -> Control:
        run = _run_for_record(self.run, self.judgement) if self.run else None
        return Control(name=self.name, passed=self.passed, detail=self.judgement.detail, run=run)


def judge_result(recipe: Recipe, prepared: PreparedCell, result: JobResult) -> Finished | NeedsMoreRuns:
    """Turn the containers' reports into the cell's entry, unless the cell needs more runs first."""
    step_runs = [_parse_run(report) for report in result.answers]
    preparation_runs = [_parse_run(result.first)] if result.first else []
    missed = frozenset(name for run in (*preparation_runs, *step_runs) for name in run.missed)
    if missed:
        return NeedsMoreRuns(prepared.task, missed=missed)

    preparation = None
    if preparation_runs:
        preparation = _judge_preparation(recipe, preparation_runs[0], result)
        if not preparation.passed:
            return Finished(with_failed_preparation(prepared.entry, preparation.judgement.detail))

    runs = _sort_by_role(prepared, step_runs)
    rules = replace(_run_rules(recipe, result), preparation=preparation.run if preparation else None)
    controls = _judge_controls(recipe, prepared, runs.controls, rules)
    judged = _judge_runs(recipe, prepared, runs, rules)
    if isinstance(judged, NeedsMoreRuns):
        return judged
    forks = _check_forks(prepared, runs, judged, controls)
    if forks.launches_needed:
        task = replace(prepared.task, may_fork=False, resume=False, runs=forks.launches_needed, earlier_runs=forks.kept)
        return NeedsMoreRuns(replace(task, earlier_baseline_runs=tuple(runs.baseline)))
    if forks.disagree:
        prepared = replace(prepared, task=replace(prepared.task, forks_disagreed=True))
        kept = [judgement for run, judgement in zip(runs.cell, judged.runs, strict=True) if not run.forked]
        runs = replace(runs, cell=list(forks.kept))
        judged = replace(judged, runs=kept)

    stored_runs = [_run_for_record(run, judgement) for run, judgement in zip(runs.cell, judged.runs, strict=True)]
    entry = _with_verdict(recipe, prepared, stored_runs, judged, controls)
    if entry.reason == "no-gpu":
        return Finished(replace(entry, evidence=None, seen=None, remarks=()))

    stored_controls = [control.for_record() for control in (*controls, preparation) if control]
    entry = replace(entry, evidence=_evidence(prepared, result, stored_runs, stored_controls))
    if recipe.spec.comparison_symptom:
        entry = _with_comparison(recipe, entry, prepared, judged.comparison, runs.baseline)
    if prepared.locked.applied and entry.verdict == Verdict.NOT_REPRODUCED:
        entry = _judge_clean_candidate(entry, prepared.locked.applied, prepared.task)
    return Finished(entry)


def with_failed_preparation(entry: Entry, cause: str) -> Entry:
    """Return the entry of a cell whose probe was never run, because its `prepare` failed."""
    effect: Effect | None = "inconclusive" if entry.is_remedy else None
    detail = f"`prepare` failed: {cause}"
    return replace(
        entry, verdict=Verdict.OTHER_FAILURE, reason="control", detail=detail, effect=effect, when=timestamp()
    )


def _parse_run(report: bytes) -> Run:
    try:
        return from_json(Run, report)
    except ValueError:
        raise MachineError("a container's report could not be read, so its cell has no verdict") from None


def _sort_by_role(prepared: PreparedCell, step_runs: Sequence[Run]) -> _RunsByRole:
    by_role = {
        "cell": list(prepared.task.earlier_runs),
        "baseline": list(prepared.task.earlier_baseline_runs),
        "control": [],
    }
    for role, run in zip(prepared.roles, step_runs, strict=True):
        by_role[role].append(run)
    return _RunsByRole(cell=by_role["cell"], baseline=by_role["baseline"], controls=by_role["control"])


def _run_rules(recipe: Recipe, result: JobResult) -> RunRules:
    spec = recipe.spec
    return RunRules(
        exits=spec.exits,
        may_fail=spec.may_fail,
        runs_tests=spec.probe.kind == "test",
        blind_watchers=result.blind,
        expected=spec.expected,
        checks_whole_report=not spec.unchecked,
    )


def _judge_preparation(recipe: Recipe, run: Run, result: JobResult) -> _JudgedControl:
    judgement = judge_run(run, [], recipe.spec.without)
    if judgement.result == "clean" and not result.answers:
        # The other steps are left out if the files that `prepare` wrote are too large to hand over.
        judgement = RunJudgement.failure("limit", f"it wrote more than {file_archive.MAX_BYTES >> 20} MiB")
    return _JudgedControl("prepare", judgement, run)


def _judge_controls(
    recipe: Recipe, prepared: PreparedCell, control_runs: Sequence[Run], rules: RunRules
) -> list[_JudgedControl]:
    """Judge each control. Only those that have a lock were run, and the others have failed."""
    remaining_runs = iter(control_runs)
    judged = []
    for control in prepared.locked.controls:
        if control.lock:
            run = next(remaining_runs)
            judgement = judge_control(run, recipe.spec.symptom, recipe.spec.without, rules)
            judged.append(_JudgedControl(control.name, judgement, run))
        else:
            judged.append(_JudgedControl(control.name, RunJudgement.failure("control", control.obstacle), run=None))
    return judged


def _judge_runs(
    recipe: Recipe, prepared: PreparedCell, runs: _RunsByRole, rules: RunRules
) -> JudgedRuns | NeedsMoreRuns:
    if prepared.locked.baseline:
        return judge_pairs(recipe, prepared, runs=runs.cell, baseline_runs=runs.baseline, preparation=rules.preparation)
    return JudgedRuns([judge_run(run, recipe.spec.symptom, recipe.spec.without, rules) for run in runs.cell])


def _check_forks(
    prepared: PreparedCell, runs: _RunsByRole, judged: JudgedRuns, controls: Sequence[_JudgedControl]
) -> ForkCheck:
    """Say which of the cell's runs count, and ask for normal launches where forking may have changed a result."""
    has_servers = any(step.may_fork for step in prepared.job.steps)
    if has_servers and any(run.limit for run in (*runs.cell, *runs.controls)):
        return after_limit_with_servers(runs.cell, judged.runs)
    if not prepared.task.needs_normal_launch:
        return ForkCheck(kept=tuple(runs.cell))
    check = check_forks(runs.cell, judged.runs)
    if has_servers and any(control.run and not control.passed for control in controls):
        # Each job runs the controls again, and has at least one run of the cell.
        return replace(check, launches_needed=max(check.launches_needed, 1))
    return check


def _with_verdict(
    recipe: Recipe, prepared: PreparedCell, runs: Sequence[Run], judged: JudgedRuns, controls: Sequence[_JudgedControl]
) -> Entry:
    """Return the cell's entry with its verdict and all that explains it, but without the evidence."""
    entry = prepared.entry
    control_judgements = [(control.name, control.judgement) for control in controls]
    if prepared.locked.baseline and judged.baseline_failure:
        name = recipe.spec.baseline_override or f"{entry.subject} {prepared.locked.baseline.name}"
        control_judgements.append((str(name), judged.baseline_failure))
    judgement = judge_cell(judged.runs, control_judgements)

    detail = judgement.detail
    training = _telling_training(judged.runs) if judgement.reason != "control" else None
    if training and judgement.verdict == Verdict.NOT_REPRODUCED:
        detail = training.detail
    used_gpu = {rank.used_gpu for run in runs for rank in run.ranks}
    if False in used_gpu and True not in used_gpu:
        detail += "; the probe never used a GPU"
    effect = None
    if entry.is_remedy:
        effect = effect_of(judgement, judged.runs, prepared.task.bug.clean_runs_needed)
    remarks = collect_remarks(runs, recipe.spec.symptom)
    if prepared.task.forks_disagreed:
        remarks = (DISAGREEMENT_REMARK, *remarks)
    outcome = None
    if judgement.reason != "control":
        outcome = _shared_outcome(judged.runs)
    return replace(
        entry,
        verdict=judgement.verdict,
        reproduced=judgement.reproduced,
        total=judgement.total,
        reason=judgement.reason,
        detail=detail,
        effect=effect,
        outcome=outcome,
        desync=_telling_desync(runs),
        divergence=training.divergence if training else None,
        errors=training.curve if training else None,
        seen=next((run.detail for run in judged.runs if run.result == "symptom"), None),
        remarks=remarks,
        crashed_at_exit=crashed_at_exit(runs, recipe.spec.symptom),
        when=timestamp(),
    )


def _telling_training(runs: Sequence[RunJudgement]) -> TrainingResult | None:
    """Return the comparison of the first run that differs, or else of the first that was compared."""
    results = [run.training for run in runs if run.training]
    return min(results, key=lambda result: not result.divergence, default=None)


def _telling_desync(runs: Sequence[Run]) -> Desync | None:
    """Return the disagreement in the first run with the symptom or, if none has that, in one that failed."""
    telling = [run for run in runs if run.result == "symptom"] or [run for run in runs if run.result == "failed"]
    return next((run.desync for run in telling if run.desync), None)


def _shared_outcome(runs: Sequence[RunJudgement]) -> Outcome | None:
    """Return the cell's outcome. If the runs disagree, that is the one which is the weakest evidence of a fix."""
    with_symptom = sum(run.result == "symptom" for run in runs)
    outcomes = [run.outcome for run in runs if run.outcome]
    if 0 < with_symptom < len(runs) or len(outcomes) < len(runs):
        return None
    return weakest_outcome(outcomes)


def _shortened(run: Run) -> Run:
    ranks = []
    for rank in run.ranks:
        value = rank.value
        if value:
            value = shorten(value, _LONGEST_STORED_VALUE)
        ranks.append(replace(rank, stdout=shorten(rank.stdout, _LONGEST_STORED_STDOUT), value=value))
    return replace(run, ranks=tuple(ranks), training=())


def _run_for_record(run: Run, judgement: RunJudgement) -> Run:
    return replace(_shortened(run), result=judgement.result)


def _evidence(prepared: PreparedCell, result: JobResult, runs: Sequence[Run], controls: Sequence[Control]) -> Evidence:
    position = prepared.roles.index("cell")
    step = prepared.job.steps[position]
    machine = result.machine
    return Evidence(
        lock=lock_name(cell_label(prepared.entry), step.lock),
        base=step.lock.base.name,
        base_digest=step.lock.base.digest,
        image=result.images[position],
        mounted=position in result.mounted,
        torch=_TORCH_BUILDS.get(step.lock.torch_source or ""),
        engine=machine.engine,
        engine_version=machine.version,
        platform=f"Linux {machine.kernel.partition('-')[0]} {machine.arch}",
        isolation=ISOLATION,
        limits=replace(step.sandbox, cpus=min(step.sandbox.cpus, machine.cpus)),
        unenforced=machine.unenforced,
        harness=__version__,
        trial=prepared.locked.trial,
        notes=step.lock.notes,
        forks_disagreed=prepared.task.forks_disagreed,
        runs=tuple(runs),
        rules=RULES,
        dependencies=step.lock.dependencies,
        controls=tuple(controls),
    )


def _with_comparison(
    recipe: Recipe,
    entry: Entry,
    prepared: PreparedCell,
    comparison: ComparisonResult | None,
    baseline_runs: Sequence[Run],
) -> Entry:
    """Add the baseline's runs and the result of the comparison to an entry."""
    symptom = recipe.spec.comparison_symptom
    assert symptom and entry.evidence
    locked_baseline = prepared.locked.baseline
    if not locked_baseline or not locked_baseline.lock:
        # This cell is the baseline itself.
        if entry.verdict != Verdict.NOT_REPRODUCED:
            return entry
        ratio = None if symptom.differs else Ratio(median=1, low=1, high=1)
        return replace(entry, ratio=ratio, detail="it is the release that the others are compared with")

    baseline = Baseline(
        version=locked_baseline.name,
        lock=lock_name(cell_label(entry), locked_baseline.lock),
        runs=tuple(_shortened(run) for run in baseline_runs),
    )
    entry = replace(entry, evidence=replace(entry.evidence, baseline=baseline))
    if not comparison or entry.reason == "control":
        return entry
    return replace(entry, detail=comparison.detail, ratio=comparison.ratio, difference=comparison.difference)


def _judge_clean_candidate(entry: Entry, applied: AppliedCandidate, task: CellTask) -> Entry:
    """Judge a candidate whose runs were clean.

    It shows a fix only if it could have had the bug, and prints what is known to be right.
    """
    if applied.missing_modules:
        modules = listed(applied.missing_modules[:3])
        detail = f"it is clean, but lacks the release's compiled {modules}, where the bug may lie"
        return replace(entry, verdict=Verdict.OTHER_FAILURE, reason="build", detail=detail, effect="inconclusive")
    committed = task.candidate.committed if task.candidate else None
    if _predates_bug(task.bug, Version(applied.wheel.version), committed):
        return replace(entry, effect="inconclusive", predates_bug=True)
    if not is_known_right(entry, task.bug.before):
        return replace(entry, effect="inconclusive")
    return entry


def _predates_bug(bug: KnownBug, version: Version, committed: datetime | None) -> bool:
    """Say whether a candidate is older than the first affected release, by its version or by its commit's date."""
    release = Version(version.base_version)
    # A development version, or none at all, says nothing about a checkout's age.
    version_shows_age = release > Version("0.0.0") and not version.is_devrelease
    if version_shows_age and bug.first_affected and release < bug.first_affected:
        return True
    return bool(committed and bug.first_published and committed < bug.first_published)
