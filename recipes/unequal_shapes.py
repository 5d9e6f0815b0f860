"""Rank 0 holds [1, 1] and rank 1 holds [2, 2, 2]."""

import torch
from accelerate import Accelerator


def start(equal=False):
    accelerator = Accelerator(cpu=True)
    assert accelerator.num_processes == 2, f"{accelerator.num_processes} ranks joined"
    rank = accelerator.process_index
    return accelerator, torch.full((2 if equal else 2 + rank,), rank + 1.0)


def expect(tensor, wanted):
    assert tensor.tolist() == wanted, f"wrong result: {tensor.tolist()}"
    return wanted


def gather():
    accelerator, mine = start()
    return expect(accelerator.gather(mine), [1, 1, 2, 2, 2])


def gather_for_metrics():
    accelerator, mine = start()
    return expect(accelerator.gather_for_metrics(mine), [1, 1, 2, 2, 2])


def gather_padded():
    accelerator, mine = start()
    return expect(accelerator.gather(accelerator.pad_across_processes(mine)), [1, 1, 0, 2, 2, 2])


def gather_equal():
    accelerator, mine = start(equal=True)
    return expect(accelerator.gather(mine), [1, 1, 2, 2])


def reduce():
    accelerator, mine = start()
    return accelerator.reduce(mine, reduction="sum").tolist()


def reduce_padded():
    accelerator, mine = start()
    return expect(accelerator.reduce(accelerator.pad_across_processes(mine), reduction="sum"), [3, 3, 2])


def reduce_equal():
    accelerator, mine = start(equal=True)
    return expect(accelerator.reduce(mine, reduction="sum"), [3, 3])
