"""A model with bf16 linear layers and an fp32 norm trains under FSDP2 with bf16 mixed precision."""

import torch
from accelerate import Accelerator, FullyShardedDataParallelPlugin

accelerator = Accelerator(mixed_precision="bf16", fsdp_plugin=FullyShardedDataParallelPlugin(fsdp_version=2))
torch.manual_seed(0)
net = torch.nn.Sequential(torch.nn.Linear(8, 16).bfloat16(), torch.nn.LayerNorm(16), torch.nn.Linear(16, 2).bfloat16())
adam = torch.optim.AdamW(net.parameters(), lr=0.01)
net, adam = accelerator.prepare(net, adam)

accelerator.backward(net(torch.randn(4, 8, device="cuda")).float().square().mean())
adam.step()
dtypes = {p.dtype for p in net.parameters()}
print("RESULT", dtypes)
assert dtypes == {torch.float32}, f"master weights are {dtypes}"
accelerator.end_training()
