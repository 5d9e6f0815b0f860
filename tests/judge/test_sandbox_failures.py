import pytest
from support.made_up import raised, returned, run

from harness.base.model.observation import MissingResource, NoGpu, ObservedError, Rank
from harness.judge.judgements import RunRules
from harness.judge.remarks import collect_remarks
from harness.judge.verdicts import judge_cell, judge_run
from harness.judge.watchers import blind_watchers
from harness.recipes.launchers import accelerate
from harness.recipes.symptom import Symptom

ANY_ERROR = [Symptom(raises="OSError"), Symptom(exit=127)]
NO_GL = "libGL.so.1: cannot open shared object file: No such file or directory"
NO_NAME = "<urlopen error [Errno -3] Temporary failure in name resolution>"


def failing(message="the bug", **more):
    return run(raised("OSError", message=message, **more))


@pytest.mark.parametrize(
    ("observed", "without", "advice"),
    [
        (failing(NO_NAME), "network", "`inputs`"),
        (failing(hidden_causes=(ObservedError(type="URLError", message=NO_NAME),)), "network", "`inputs`"),
        (
            failing("could not connect", wants=(MissingResource(kind="network", name="data.invalid"),)),
            "network",
            "data.invalid",
        ),
        (failing(NO_GL), "libGL.so.1", "`system: [libgl, libglib]`"),
        (
            failing("git is not installed", wants=(MissingResource(kind="program", name="git"),)),
            "git",
            "`system: [git]`",
        ),
        (
            failing("command 'gcc' failed: No such file", wants=(MissingResource(kind="program", name="gcc"),)),
            "compiler",
            "[compiler]",
        ),
        (run(Rank(rank=0, outcome="exited", status=127, stderr="sh: 1: dot: not found")), "dot", "[graphviz]"),
    ],
)
def test_a_missing_resource_is_not_the_bug_unless_the_recipe_says_so(observed, without, advice):
    judged = judge_run(observed, ANY_ERROR)
    assert judged.reason == "sandbox"
    assert advice in judged.detail
    assert judge_run(observed, ANY_ERROR, [without]).result == "symptom"
    assert judge_run(observed, ANY_ERROR, ["something else"]).reason == "sandbox"


def test_a_watcher_that_is_blind_keeps_a_run_from_being_clean():
    assert "threads" in blind_watchers(run(returned()))
    assert judge_run(run(returned()), ANY_ERROR, rules=RunRules(blind_watchers=["threads"])).reason == "watcher"
    assert judge_run(run(returned()), ANY_ERROR, rules=RunRules(blind_watchers=["warnings"])).result == "clean"


def test_a_run_that_sees_no_gpu_is_never_judged():
    observed = run(raised("OSError"), no_gpu=NoGpu(framework="torch", said="the driver is too old"))
    cell = judge_cell([judge_run(observed, ANY_ERROR)])
    assert (cell.verdict, cell.reason) == ("untestable", "no-gpu")


def test_ranks_that_accelerate_ran_alone_are_not_clean_but_may_show_the_bug():
    alone = returned(1, works_alone=True)
    assert judge_run(run(returned(works_alone=True), alone), ANY_ERROR).reason == "launcher"
    assert judge_run(run(raised(works_alone=True), alone), [Symptom(raises="ValueError")]).result == "symptom"
    assert judge_run(run(returned(works_alone=True)), ANY_ERROR).result == "clean"


def test_a_run_without_its_fsdp_is_not_clean():
    assert judge_run(run(returned(dropped_plugin="FSDP")), ANY_ERROR).reason == "launcher"


@pytest.mark.parametrize("word", ["--use_fsdp", "--use-deepspeed", "--config_file=fsdp.yaml"])
def test_accelerate_is_not_told_another_kind_of_run_than_the_recipes(word):
    assert "--multi_gpu" not in accelerate.command(2, [word])


def test_a_look_up_that_was_handled_is_not_to_blame():
    observed = failing(wants=(MissingResource(kind="network", name="updates.invalid"),))
    assert judge_run(observed, ANY_ERROR).result == "symptom"


@pytest.mark.parametrize(
    "observed",
    [
        failing(stderr=NO_GL),
        failing(wants=(MissingResource(kind="program", name="nvcc"), MissingResource(kind="library", name="cuda"))),
        failing("No such file or directory: 'rows.csv'", wants=(MissingResource(kind="program", name="file"),)),
    ],
)
def test_what_a_library_did_not_need_hides_no_bug(observed):
    assert judge_run(observed, ANY_ERROR).result == "symptom"


def test_a_clean_run_that_tried_the_network_stays_clean_with_a_remark():
    observed = run(returned(wants=(MissingResource(kind="network", name="data.invalid"),)), result="clean")
    assert judge_run(observed, ANY_ERROR).result == "clean"
    assert collect_remarks([observed]) == ("it tried to use the network (data.invalid), and went on without it",)


def test_a_refused_connection_to_a_known_port_names_the_service_to_add():
    judged = judge_run(run(raised("KeyError", message="localhost:6379 refused")), ANY_ERROR)
    assert judged.reason == "exception"
    assert judged.detail.endswith("Redis server on port 6379. `services: [redis]` starts one)")


def test_a_file_that_the_inputs_do_not_list_is_named():
    observed = run(raised("OSError", message="could not download"), unserved=("hub: a/b",))
    assert "Add `inputs: [{hub: a/b}]`" in judge_run(observed, ANY_ERROR).detail


@pytest.mark.parametrize(("again", "result"), [(True, "failed"), (False, "symptom")])
def test_a_hang_is_not_the_bug_while_a_look_up_is_being_repeated(again, result):
    rank = Rank(rank=0, outcome="running", wants=(MissingResource(kind="network", name="a.invalid", again=again),))
    assert judge_run(run(rank), [Symptom(hangs=True)]).result == result
