"""A transformer wrap policy is given to FSDP2 as a partial. Each block must become a unit of its own."""

import functools

import torch
from accelerate import Accelerator, FullyShardedDataParallelPlugin
from torch.distributed.fsdp import FSDPModule
from torch.distributed.fsdp.wrap import transformer_auto_wrap_policy


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(8, 8)

    def forward(self, x):
        return x + self.linear(x).tanh()


class Net(torch.nn.Module):
    _no_split_modules = ["Block"]  # noqa: RUF012

    def __init__(self):
        super().__init__()
        self.blocks = torch.nn.Sequential(Block(), Block())
        self.head = torch.nn.Linear(8, 2)

    def forward(self, x):
        return self.head(self.blocks(x))


policy = functools.partial(transformer_auto_wrap_policy, transformer_layer_cls={Block})
accelerator = Accelerator(fsdp_plugin=FullyShardedDataParallelPlugin(fsdp_version=2, auto_wrap_policy=policy))
torch.manual_seed(0)
net = Net()
net, adam = accelerator.prepare(net, torch.optim.AdamW(net.parameters(), lr=0.01))

accelerator.backward(net(torch.randn(4, 8, device="cuda")).square().mean())
adam.step()
wrapped = [isinstance(block, FSDPModule) for block in net.blocks]
print("RESULT", wrapped)
assert all(wrapped), f"the blocks were not wrapped: {wrapped}"
accelerator.end_training()
