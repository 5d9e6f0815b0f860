"""From a container's reports to an entry. The cells are locked by the test double, and no probe is run."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest
from packaging.version import Version
from support.doubles import MACHINE
from support.lab import BAD, GOOD
from support.made_up import raised, returned, run

from harness.base.errors import MachineError
from harness.base.model.lock import WheelFile
from harness.base.model.observation import NoGpu, Rank
from harness.base.model.values import to_json
from harness.containers.executors.job import JobResult
from harness.environments.candidates.candidate import AppliedCandidate, Candidate
from harness.environments.candidates.protocol import CandidateCode
from harness.pipeline.entries import judge_result
from harness.pipeline.jobs import lock_cell, prepare_job
from harness.pipeline.runner import open_runner
from harness.pipeline.session import Session
from harness.pipeline.tasks import CellTask, KnownBug
from harness.recipes import load_recipe

CLEAN = run(returned())
SYMPTOM = run(raised())
SLOWER = {"slower": 2, "than": "1.0"}


class PreparedJob:
    """The job for widget 2.0, of a recipe with these keys."""

    def __init__(self, lab, runs=1, **keys):
        lab.releases({"1.0": GOOD, "2.0": BAD})
        lab.recipe(matrix={"widget": "2.0"}, **keys)
        self.recipe = load_recipe("bug")
        with Session(lab.options()) as session:
            runner = open_runner(session, self.recipe, lab.folder / "results")
            task = CellTask(runner.plan.cells[-1], runs)
            locked = lock_cell(self.recipe, task, runner.run_context)
            blank = runner.plan.blank_entry(locked.cell)
            self.prepared = prepare_job(self.recipe, task, blank, locked, runner.run_context)

    def judge(self, *runs, preparation=None):
        first = to_json(preparation) if preparation else None
        reports = tuple(to_json(observed) for observed in runs)
        result = JobResult(machine=MACHINE, images=("image",) * len(runs), answers=reports, first=first)
        return judge_result(self.recipe, self.prepared, result)

    def use_candidate(self, bug, version="2.1", lacking=(), committed=None):
        locked = self.prepared.locked
        wheel = replace(locked.lock.wheels[0], version=version)
        applied = AppliedCandidate(locked.lock, wheel, WheelFile(wheel.filename, b""), lacking)
        candidate = Candidate(CandidateCode("fix", None, committed))
        self.prepared = replace(
            self.prepared,
            task=replace(self.prepared.task, candidate=candidate, bug=bug),
            entry=replace(self.prepared.entry, candidate="fix"),
            locked=replace(locked, applied=applied),
        )


def timed(seconds):
    return run(Rank(rank=0, outcome="returned", status=0, seconds=seconds))


def test_an_entry_keeps_each_run_with_its_result(double):
    entry = PreparedJob(double, runs=2).judge(CLEAN, SYMPTOM).entry
    assert (entry.verdict, entry.seen) == ("flaky", "ValueError: the bug")
    assert [observed.result for observed in entry.evidence.runs] == ["clean", "symptom"]


def test_a_control_that_shows_the_symptom_spoils_the_cell(double):
    entry = PreparedJob(double, controls=[{"args": ["fine"]}]).judge(SYMPTOM, SYMPTOM).entry
    assert (entry.verdict, entry.reason, entry.evidence.controls[0].passed) == ("other-failure", "control", False)


def test_a_control_that_cannot_be_installed_spoils_the_cell(double):
    double.index.publish("dep", "1.0")
    entry = PreparedJob(double, controls=[{"pins": {"dep": ">=2"}}]).judge(SYMPTOM).entry
    assert (entry.reason, entry.evidence.controls[0].run) == ("control", None)


def test_a_run_that_missed_input_files_gives_no_verdict(double):
    assert PreparedJob(double).judge(run(raised(), missed=("model.bin",))).missed == {"model.bin"}


def test_a_cell_without_a_gpu_keeps_no_evidence(double):
    entry = PreparedJob(double).judge(run(raised(), no_gpu=NoGpu(framework="torch", said=""))).entry
    assert (entry.verdict, entry.evidence) == ("untestable", None)


def test_a_report_that_cannot_be_read_is_an_infrastructure_error(double):
    with pytest.raises(MachineError, match="could not be read"):
        PreparedJob(double).judge("not a run")


@pytest.mark.parametrize(("preparation", "cause"), [(SYMPTOM, "ValueError: the bug"), (CLEAN, "it wrote more than")])
def test_a_preparation_that_leaves_no_files_is_a_failed_control(double, preparation, cause):
    double.write("recipes/save.py", "print()")
    entry = PreparedJob(double, prepare={"probe": "save.py"}).judge(preparation=preparation).entry
    assert (entry.verdict, entry.reason) == ("other-failure", "control")
    assert entry.detail.startswith(f"`prepare` failed: {cause}")


def test_the_runs_of_a_cell_agree_on_the_outcome_that_is_not_known_to_be_right(double):
    job = PreparedJob(double, runs=2, symptom={"prints": "5", "instead_of": {"raises": "TypeError"}})
    entry = job.judge(run(raised("TypeError")), run(returned(stdout="7\n"))).entry
    assert (entry.verdict, entry.outcome.kind, entry.outcome.text) == ("not-reproduced", "value", "7")


@pytest.mark.parametrize(("seconds", "verdict"), [(3, "reproduced"), (1, "not-reproduced")])
def test_a_comparison_is_judged_by_six_pairs(double, seconds, verdict):
    entry = PreparedJob(double, symptom=SLOWER).judge(*[timed(seconds), timed(1)] * 6).entry
    assert (entry.verdict, entry.ratio.median, len(entry.evidence.baseline.runs)) == (verdict, seconds, 6)


def test_an_undecided_comparison_asks_for_twice_the_pairs(double):
    task = PreparedJob(double, symptom=SLOWER).judge(*[timed(3), timed(1), timed(1), timed(1)] * 3).task
    assert (task.runs, len(task.earlier_runs), len(task.earlier_baseline_runs)) == (6, 6, 6)


def test_a_comparison_that_is_undecided_after_24_pairs_is_noise(double):
    entry = PreparedJob(double, runs=24, symptom=SLOWER).judge(*[timed(3), timed(1), timed(1), timed(1)] * 12).entry
    assert (entry.verdict, entry.reason) == ("other-failure", "noise")


@pytest.mark.parametrize(("pair", "reason"), [([SYMPTOM, timed(1)], "exception"), ([timed(3), SYMPTOM], "control")])
def test_a_comparison_with_a_failed_run_gives_no_ratio(double, pair, reason):
    entry = PreparedJob(double, symptom=SLOWER).judge(*pair * 6).entry
    assert (entry.verdict, entry.reason, entry.ratio) == ("other-failure", reason, None)


def test_differs_runs_the_baseline_before_and_after_the_cell(double):
    job = PreparedJob(double, symptom={"differs": True, "than": "1.0"})
    assert job.prepared.roles == ("baseline", "cell", "baseline", "cell", "baseline")


@pytest.mark.parametrize(
    ("candidate", "effect"),
    [
        ({}, "works"),
        ({"version": "1.5"}, "inconclusive"),
        ({"version": "1.5.dev0"}, "works"),
        ({"version": "0.0.0"}, "works"),
        ({"committed": datetime(2023, 1, 1, tzinfo=UTC)}, "inconclusive"),
        ({"lacking": ("widget._speedups",)}, "inconclusive"),
    ],
)
def test_a_clean_candidate_works_only_if_it_could_have_had_the_bug(double, candidate, effect):
    job = PreparedJob(double)
    bug = KnownBug(first_affected=Version("2.0"), first_published=datetime(2024, 1, 1, tzinfo=UTC))
    job.use_candidate(bug, **candidate)
    assert job.judge(CLEAN).entry.effect == effect


def test_a_candidate_that_prints_an_unknown_value_is_no_fix(double):
    job = PreparedJob(double, symptom={"prints": "5"})
    job.use_candidate(KnownBug())
    assert job.judge(run(returned(stdout="7\n"))).entry.effect == "inconclusive"
