"""Two GPUs train in fp16 under ZeRO-1. In the second step one gradient overflows, in rank 1's partition."""

import deepspeed
import torch

config = {
    "train_micro_batch_size_per_gpu": 1,
    "zero_optimization": {"stage": 1, "reduce_bucket_size": 1000, "allgather_bucket_size": 1000},
    "fp16": {"enabled": True, "initial_scale_power": 8},
}
torch.manual_seed(0)
net = torch.nn.Linear(8, 1, bias=False)
engine, *_ = deepspeed.initialize(model=net, optimizer=torch.optim.AdamW(net.parameters(), lr=0.01), config=config)

batches = torch.randn(3, 1, 8)
batches[1, 0, -1] = 1000.0  # times the loss scale, this is too large for fp16
for x in batches:
    engine.backward(engine(x.to(engine.device, torch.float16)).sum())
    engine.step()
print("RESULT", engine.skipped_steps)
torch.distributed.destroy_process_group()
