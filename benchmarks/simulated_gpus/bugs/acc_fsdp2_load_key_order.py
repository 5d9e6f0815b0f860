"""Rank 0 loads a full state dict, whose keys are sorted as in a safetensors file, into an FSDP2 model."""

from collections import OrderedDict

import torch
from accelerate import Accelerator, FullyShardedDataParallelPlugin
from accelerate.utils import fsdp2_load_full_state_dict


def build(seed):
    torch.manual_seed(seed)
    return torch.nn.Sequential(
        OrderedDict(up=torch.nn.Linear(8, 8, bias=False), down=torch.nn.Linear(8, 8, bias=False))
    )


accelerator = Accelerator(fsdp_plugin=FullyShardedDataParallelPlugin(fsdp_version=2))
saved = dict(sorted(build(1).state_dict().items()))
net = build(0)
net, sgd = accelerator.prepare(net, torch.optim.SGD(net.parameters(), lr=0.1))

fsdp2_load_full_state_dict(accelerator, net, saved if accelerator.is_main_process else {})
wrong = [name for name, value in net.state_dict().items() if not torch.equal(value.full_tensor().cpu(), saved[name])]
print("RESULT wrong:", wrong)
assert not wrong, f"{wrong} were loaded wrongly"
accelerator.end_training()
