"""A loop with a collective in every step, which rank 0 wants to leave after the second."""

import torch
from accelerate import Accelerator


def train(should_stop):
    accelerator = Accelerator(cpu=True)
    assert accelerator.num_processes == 2, f"{accelerator.num_processes} ranks joined"
    for step in range(5):
        accelerator.reduce(torch.ones(1), reduction="sum")
        if should_stop(accelerator, step):
            break
    accelerator.wait_for_everyone()
    assert step == 1, f"stopped after step {step}"
    return step


def one_rank_stops():
    return train(lambda accelerator, step: step == 1 and accelerator.process_index == 0)


def both_ranks_stop():
    return train(lambda accelerator, step: step == 1)


def with_trigger():
    def should_stop(accelerator, step):
        if step == 1 and accelerator.process_index == 0:
            accelerator.set_trigger()
        return accelerator.check_trigger()

    return train(should_stop)
