"""Two GPUs take one step under FSDP2."""

import torch
from accelerate import Accelerator, FullyShardedDataParallelPlugin

accelerator = Accelerator(fsdp_plugin=FullyShardedDataParallelPlugin(fsdp_version=2))
torch.manual_seed(0)
net = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))
net, adam = accelerator.prepare(net, torch.optim.AdamW(net.parameters(), lr=0.01))

loss = net(torch.randn(4, 8, device="cuda")).square().mean()
accelerator.backward(loss)
adam.step()
print("RESULT", loss.item())
accelerator.end_training()
