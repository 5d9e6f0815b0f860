"""Each rank reduces [10 * (rank + 1)]: over gloo on a CPU, over NCCL on GPUs."""

import os

import torch
from accelerate import Accelerator


def reduce(dtype, reduction, cast=False):
    on_gpu = os.environ.get("REPRO_VARIANT") in ("cuda", "cuda-sim")
    accelerator = Accelerator(cpu=not on_gpu)
    ranks = accelerator.num_processes
    # Ranks that each work alone, or on the wrong device, would pass without having tried anything.
    assert ranks == int(os.environ.get("WORLD_SIZE", 1)), f"only {ranks} ranks joined"
    assert accelerator.device.type == ("cuda" if on_gpu else "cpu")
    assert not (on_gpu and ranks > 1) or torch.distributed.get_backend() == "nccl"

    mine = torch.tensor([10 * (accelerator.process_index + 1)], dtype=dtype, device=accelerator.device)
    result = accelerator.reduce(mine.float() if cast else mine, reduction=reduction).tolist()

    total = sum(10 * (rank + 1) for rank in range(ranks))
    assert result == [total if reduction == "sum" else total / ranks], f"wrong {reduction}: {result}"
    return result


def int64_mean():
    return reduce(torch.int64, "mean")


def int64_sum():
    return reduce(torch.int64, "sum")


def float32_mean():
    return reduce(torch.float32, "mean")


def cast_to_float():
    return reduce(torch.int64, "mean", cast=True)
