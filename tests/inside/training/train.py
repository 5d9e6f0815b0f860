"""A probe: four steps of one model, under the wrapper that WRAPPER names. BUG puts a fault into step 3."""

import os
import sys

import torch
import torch.distributed as dist

WRAPPER = os.environ.get("WRAPPER")
RANK = int(os.environ.get("RANK", "0"))
RANK_COUNT = int(os.environ.get("WORLD_SIZE", "1"))


def wrap(model):
    if WRAPPER == "ddp":
        return torch.nn.parallel.DistributedDataParallel(model)
    if WRAPPER.startswith("fsdp1"):
        from torch.distributed.fsdp import FullyShardedDataParallel

        return FullyShardedDataParallel(model, use_orig_params=WRAPPER == "fsdp1-original")
    if WRAPPER == "fsdp2":
        # Its public name exists from torch 2.6 on.
        from torch.distributed._composable.fsdp import fully_shard

        return fully_shard(model)
    from torch.distributed.tensor import parallel

    plan = {"0": parallel.ColwiseParallel(), "2": parallel.RowwiseParallel()}
    return parallel.parallelize_module(model, dist.init_device_mesh("cuda", (RANK_COUNT,)), plan)


torch.manual_seed(0)
torch.cuda.set_device(RANK)
model = torch.nn.Sequential(torch.nn.Linear(5, 6), torch.nn.Tanh(), torch.nn.Linear(6, 3)).cuda()
batches = torch.randn(4, 8, 5).cuda()
is_zero = RANK_COUNT > 1 and WRAPPER.startswith("zero")
if RANK_COUNT > 1:
    dist.init_process_group("nccl")
    if WRAPPER != "tensor":
        batches = batches[:, RANK::RANK_COUNT]
    if not is_zero:
        model = wrap(model)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
if is_zero:
    import deepspeed

    config = {
        "train_micro_batch_size_per_gpu": 4,
        "gradient_clipping": 0,
        "zero_optimization": {"stage": int(WRAPPER[-1])},
    }
    model, *_ = deepspeed.initialize(model=model, optimizer=optimizer, config=config)

steps = range(4)
if "--save" in sys.argv:
    steps = range(2)
if "--resume" in sys.argv:
    steps = range(2, 4)
    saved = torch.load(f"saved{RANK}.pt")
    model.load_state_dict(saved["model"])
    if not os.environ.get("FORGETS"):
        optimizer.load_state_dict(saved["optimizer"])

for step in steps:
    loss = model(batches[step]).square().mean()
    if step == 2 and os.environ.get("BUG") == "1":
        loss = loss * RANK_COUNT
    if is_zero:
        model.backward(loss)
        model.step()
    else:
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

if "--save" in sys.argv:
    torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict()}, f"saved{RANK}.pt")
if RANK_COUNT > 1:
    dist.destroy_process_group()
