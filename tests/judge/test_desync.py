"""How a run with a disagreement is judged, and put into words."""

from dataclasses import replace

from support.made_up import raised, returned, run

from harness.base.model.collectives import Call, Collective, Collectives, Desync, Frame
from harness.judge.desync import describe_in_lines
from harness.judge.verdicts import judge_run
from harness.recipes.symptom import Symptom

DESYNC = [Symptom(desync=True)]
BARRIER = Call(rank=1, op="barrier", at="train.py:23")
REDUCE = Call(rank=0, op="all_reduce", shapes=((2,),), dtype="float32", at="train.py:9")
MISMATCH = Desync(number=18, calls=(REDUCE, BARRIER), difference="operation")
LEFT = Desync(number=3, calls=(REDUCE, Call(rank=1, op=None)), difference="ended")
LOST = raised("RuntimeError", message="Connection closed by peer")


def frames(*functions):
    return tuple(Frame(file=f"{function}.py", line=1, function=function) for function in functions)


def test_each_rank_gets_its_call_the_probes_line_and_the_librarys_path():
    broadcast = Call(rank=0, op="broadcast", shapes=((1,),), dtype="int64", at="train.py:23")
    calls = (
        replace(broadcast, frames=frames("load_state", "wrapper", "load_fsdp_model")),
        replace(BARRIER, frames=frames("load_state", "load_fsdp_optimizer")),
    )
    assert describe_in_lines(replace(MISMATCH, calls=calls)) == [
        "Ranks disagree at collective 18.",
        "  rank 0  broadcast int64[1]   train.py:23 → load_state → load_fsdp_model",
        "  rank 1  barrier              train.py:23 → load_state → load_fsdp_optimizer",
    ]


def test_a_path_names_the_last_function_of_each_file():
    functions_by_file = {"trainer.py": ("train", "count_tokens"), "operations.py": ("gather", "apply", "gather_one")}
    path = tuple(
        Frame(file=file, line=1, function=function)
        for file, functions in functions_by_file.items()
        for function in functions
    )
    calls = (replace(REDUCE, frames=path), replace(REDUCE, rank=1, shapes=((3,),), frames=path))
    assert describe_in_lines(replace(MISMATCH, calls=calls))[1].endswith("train.py:9 → count_tokens → gather_one")


def test_ranks_that_did_the_same_share_a_line():
    desync = replace(MISMATCH, calls=(REDUCE, BARRIER, replace(REDUCE, rank=2)))
    assert [line.split("  ")[1] for line in describe_in_lines(desync)[1:]] == ["ranks 0, 2", "rank 1"]


def test_an_earlier_parting_follows_the_disagreement():
    parted = Collective(number=4, calls=(REDUCE, replace(REDUCE, rank=1, at="train.py:12")))
    lines = describe_in_lines(replace(MISMATCH, parted=parted))
    assert lines[3].startswith("Their paths first parted at collective 4")
    assert lines[5].endswith("train.py:12")


def test_a_probes_names_stay_on_one_line_without_control_characters():
    desync = replace(MISMATCH, calls=(replace(REDUCE, at="a\n\x1b[2J.py:1", frames=frames("b\nc")), BARRIER))
    assert all(line.isprintable() for line in describe_in_lines(desync))


def test_a_disagreement_is_the_symptom_even_if_every_rank_returned():
    observed = run(returned(0), returned(1), collectives=Collectives(desync=MISMATCH))
    assert judge_run(observed, DESYNC).result == "symptom"


def test_ranks_that_agree_are_clean_unless_one_fails():
    assert judge_run(run(returned(0), returned(1), collectives=Collectives()), DESYNC).result == "clean"
    assert judge_run(run(raised(), returned(1), collectives=Collectives()), DESYNC).result == "failed"


def test_what_was_not_recorded_is_not_clean():
    old_torch = run(returned(0), returned(1), collectives=Collectives(unobserved="torch 2.3 is older than 2.4"))
    no_group = run(returned(0), returned(1))
    assert [judge_run(observed, DESYNC).reason for observed in (old_torch, no_group)] == ["unobserved"] * 2


def test_a_run_that_fails_in_another_way_names_the_disagreement_too():
    observed = run(LOST, returned(1), collectives=Collectives(desync=LEFT))
    judgement = judge_run(observed, [Symptom(raises="KeyError")])
    assert judgement.result == "failed"
    assert judgement.detail.endswith("rank 0 all_reduce float32[2] at train.py:9; rank 1 has ended")


def test_a_lost_connection_is_a_hang_only_if_the_other_rank_ended_normally():
    hangs = [Symptom(hangs=True)]
    assert judge_run(run(LOST, returned(1), collectives=Collectives(desync=LEFT)), hangs).result == "symptom"
    assert judge_run(run(LOST, raised(rank=1), collectives=Collectives()), hangs).result == "failed"
