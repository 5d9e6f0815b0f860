"""Two GPUs accumulate gradients under FSDP2. Nothing may be reduced until no_sync has ended."""

import torch
from accelerate import Accelerator, FullyShardedDataParallelPlugin

accelerator = Accelerator(fsdp_plugin=FullyShardedDataParallelPlugin(fsdp_version=2))
torch.manual_seed(0)
net = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))
net, sgd = accelerator.prepare(net, torch.optim.SGD(net.parameters(), lr=0.1))
shards = dict(net.named_parameters())

with accelerator.no_sync(net):
    accelerator.backward(net(torch.randn(4, 8, device="cuda")).square().mean())
early = [name for name, p in shards.items() if p.grad is not None]
accelerator.backward(net(torch.randn(4, 8, device="cuda")).square().mean())
sgd.step()
print("RESULT reduced early:", early)
assert not early, f"the gradients of {early} were reduced inside no_sync"
accelerator.end_training()
