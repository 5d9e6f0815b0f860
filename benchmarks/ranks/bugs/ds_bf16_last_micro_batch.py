"""ZeRO-1 trains in bf16 and accumulates in fp32. Every update sees two micro-batches of 4 samples, on any ranks."""

import os

import deepspeed
import torch

ranks, rank = int(os.environ["WORLD_SIZE"]), int(os.environ["RANK"])
config = {
    "train_micro_batch_size_per_gpu": 4 // ranks,
    "gradient_accumulation_steps": 2,
    "gradient_clipping": 0.0,
    "zero_optimization": {"stage": 1},
    "zero_allow_untested_optimizer": True,
    "bf16": {"enabled": True},
    "data_types": {"grad_accum_dtype": "fp32"},
}
torch.manual_seed(0)
inputs, targets = torch.randn(6, 4, 8), torch.randn(6, 4, 2)
net = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))
engine, *_ = deepspeed.initialize(model=net, optimizer=torch.optim.SGD(net.parameters(), lr=0.1), config=config)

for batch in zip(inputs, targets, strict=True):
    x, y = (whole.chunk(ranks)[rank].to(engine.device, torch.bfloat16) for whole in batch)
    loss = torch.nn.functional.mse_loss(engine(x).float(), y.float())
    engine.backward(loss)
    engine.step()
print("RESULT", engine.global_steps, loss.item())
torch.distributed.destroy_process_group()
