"""Train a model of 100 million parameters for three steps."""

import os

import torch
import torch.distributed as dist

rank = int(os.environ.get("RANK", "0"))
rank_count = int(os.environ.get("WORLD_SIZE", "1"))
torch.manual_seed(0)
model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(24)))
if rank_count > 1:
    dist.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(model, gradient_as_bucket_view=True)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for batch in torch.randn(3, 4, 2048):
    model(batch[rank::rank_count]).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad(set_to_none=False)
