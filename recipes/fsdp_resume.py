"""Train under FSDP2, save a checkpoint, and load it into a new model and optimizer, as a restarted job does."""

import torch
from accelerate import Accelerator, FullyShardedDataParallelPlugin


def new_job(accelerator):
    model = torch.nn.Linear(4, 4)
    return accelerator.prepare(model, torch.optim.AdamW(model.parameters()))


def steps_taken(optimizer):
    return [int(state["step"]) for state in optimizer.state.values()]


def resume(state_dict_type):
    plugin = FullyShardedDataParallelPlugin(fsdp_version=2, state_dict_type=state_dict_type)
    accelerator = Accelerator(fsdp_plugin=plugin)
    model, optimizer = new_job(accelerator)
    for _ in range(3):
        accelerator.backward(model(torch.ones(2, 4).cuda()).sum())
        optimizer.step()
        optimizer.zero_grad()
    accelerator.save_state("checkpoint")
    accelerator.wait_for_everyone()
    accelerator.free_memory()

    model, optimizer = new_job(accelerator)
    accelerator.load_state("checkpoint")
    assert steps_taken(optimizer) == [3, 3], f"the optimizer starts again: its steps are {steps_taken(optimizer)}"


def sharded_checkpoint():
    resume("SHARDED_STATE_DICT")


def full_checkpoint():
    resume("FULL_STATE_DICT")
