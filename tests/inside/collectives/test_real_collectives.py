"""With the real torch: `make test-torch`."""

import textwrap

import pytest
from support.real_torch import torch_cell

pytestmark = pytest.mark.torch
HEADER = """\
import os, threading, time
import torch
import torch.distributed as dist
def work(rank):
"""
LAUNCHED = """
dist.init_process_group("gloo")
work(dist.get_rank())
"""
SPAWNED = """
def start(rank):
    dist.init_process_group("gloo", init_method="file:///tmp/store", rank=rank, world_size=2)
    work(rank)
if __name__ == "__main__":
    torch.multiprocessing.spawn(start, nprocs=2)
"""
CROSSED = """
    if rank == 0:
        dist.barrier()
    else:
        dist.all_reduce(torch.ones(2))
"""


def cell(lab, body, start=LAUNCHED, **keys):
    source = HEADER + textwrap.indent(textwrap.dedent(body).strip(), "    ") + start
    usual = {"launcher": "torchrun:2", "pins": {"numpy": "*"}, "symptom": {"desync": True}, "timeout": 100}
    return torch_cell(lab, source, **usual | keys)


def calls(entry):
    assert entry.verdict == "reproduced", entry.detail
    return [(call.op, call.at) for call in entry.desync.calls]


@pytest.mark.parametrize("symptom", ["desync", "hangs"])
def test_a_deadlock_ends_the_run_before_its_timeout(public_lab, symptom):
    entry = cell(public_lab, CROSSED, symptom={symptom: True}, runs=3)
    assert calls(entry) == [("barrier", "bug.py:6"), ("all_reduce", "bug.py:8")]
    assert [run.ending for run in entry.evidence.runs] == ["deadlock"] * 3


def test_ranks_that_the_probe_starts_are_followed(public_lab):
    entry = cell(public_lab, CROSSED, start=SPAWNED, launcher="python")
    assert calls(entry) == [("barrier", "bug.py:6"), ("all_reduce", "bug.py:8")]
    assert entry.evidence.runs[0].ending == "deadlock"


def test_ranks_that_lightning_starts_are_followed(public_lab):
    start = """
        import lightning
        fabric = lightning.Fabric(accelerator="cpu", devices=2)
        fabric.launch()
        work(fabric.global_rank)
    """
    keys = {"launcher": "python", "pins": {"lightning": "*", "numpy": "*"}}
    entry = cell(public_lab, CROSSED, start=textwrap.dedent(start), **keys)
    assert calls(entry) == [("barrier", "bug.py:6"), ("all_reduce", "bug.py:8")]
    assert entry.evidence.runs[0].ending == "deadlock"


@pytest.mark.parametrize(
    "keys",
    [{}, {"symptom": {"hangs": True}}, {"start": SPAWNED, "launcher": "python"}],
    ids=["desync", "hangs", "spawned"],
)
def test_a_script_that_ends_on_one_rank_disagrees(public_lab, keys):
    entry = cell(public_lab, "if rank == 0:\n    dist.barrier()", **keys)
    assert calls(entry) == [("barrier", "bug.py:6"), (None, None)]


def test_a_group_that_only_one_rank_makes(public_lab):
    entry = cell(public_lab, "if rank == 0:\n    dist.new_group([0, 1])\ndist.barrier()")
    assert calls(entry) == [("new_group", "bug.py:6"), ("barrier", "bug.py:7")]
    assert entry.evidence.runs[0].ending == "deadlock"


def test_ranks_that_both_receive_first(public_lab):
    entry = cell(public_lab, "dist.recv(torch.ones(1), 1 - rank)\ndist.send(torch.ones(1), 1 - rank)")
    assert calls(entry) == [("recv", "bug.py:5")] * 2


def test_wrong_data_without_an_error(public_lab):
    entry = cell(public_lab, "dist.all_reduce(torch.ones(2, dtype=torch.int32 if rank else torch.float32))")
    assert (entry.verdict, entry.desync.difference) == ("reproduced", "dtype")


def test_slow_ranks_and_late_calls_are_no_disagreement(public_lab):
    body = """
        time.sleep(3 * rank)
        dist.barrier()
        groups = [dist.new_group([0, 1]) for _ in range(2)]
        first = dist.all_reduce(torch.ones(1), group=groups[rank], async_op=True)
        time.sleep(3)
        dist.all_reduce(torch.ones(1), group=groups[1 - rank])
        first.wait()
        late = threading.Timer(3, dist.barrier, [groups[1 - rank]])
        late.start()
        dist.barrier(groups[rank])
        late.join()
    """
    entry = cell(public_lab, body)
    assert entry.verdict == "not-reproduced", entry.detail


def test_a_rank_that_fails_is_no_disagreement(public_lab):
    entry = cell(public_lab, "if rank:\n    raise KeyError\ndist.barrier()")
    assert (entry.verdict, entry.desync) == ("other-failure", None)


def test_a_compiled_function_may_call_a_collective(public_lab):
    body = """
        def reduce(values):
            dist.all_reduce(values)
            return values + 1
        assert torch.compile(reduce, backend="aot_eager", fullgraph=True)(torch.ones(1)).item() == 3
    """
    entry = cell(public_lab, body)
    assert entry.verdict == "not-reproduced", entry.detail
