"""Train a small network under DDP, or only call collectives, with or without their recorder."""

import os
import time

import torch
import torch.distributed as dist


def train() -> None:
    layer = torch.nn.TransformerEncoderLayer(32, nhead=4, dim_feedforward=64, batch_first=True)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.TransformerEncoder(layer, num_layers=2))
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(300):
        loss = model(torch.randn(8, 16, 32)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        dist.all_reduce(loss.detach())


def communicate() -> None:
    values = torch.zeros(1)
    for _ in range(5000):
        dist.all_reduce(values)


if os.environ["RECORDED"] == "0" and os.environ["RANK"] == "0":
    # The recorder starts only if the supervisor has made this folder.
    os.rename("/var/repro/collectives", "/var/repro/unused")
while os.environ["RECORDED"] == "0" and os.path.exists("/var/repro/collectives"):
    time.sleep(0.001)

dist.init_process_group("gloo")
started = time.monotonic()
if os.environ["WORK"] == "train":
    train()
else:
    communicate()
print(f"the work took {time.monotonic() - started:.2f} s")
dist.destroy_process_group()
