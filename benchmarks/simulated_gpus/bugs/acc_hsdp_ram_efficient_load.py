"""Four GPUs, two replicas of two shards each, get their weights from rank 0 and take one step."""

import torch
from accelerate import Accelerator, FullyShardedDataParallelPlugin, ParallelismConfig

plugin = FullyShardedDataParallelPlugin(fsdp_version=2, cpu_ram_efficient_loading=True)
accelerator = Accelerator(
    parallelism_config=ParallelismConfig(dp_replicate_size=2, dp_shard_size=2), fsdp_plugin=plugin
)
torch.manual_seed(0)
net = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))
net, adam = accelerator.prepare(net, torch.optim.AdamW(net.parameters(), lr=0.01))

loss = net(torch.randn(4, 8, device="cuda")).square().mean()
accelerator.backward(loss)
adam.step()
print("RESULT", loss.item())
accelerator.end_training()
