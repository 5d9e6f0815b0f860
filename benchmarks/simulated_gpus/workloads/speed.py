"""Train a small network under DDP, on GPUs if there are any. WIDTH sets how much work each operation is."""

import os

import torch
import torch.distributed as dist

device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if torch.cuda.is_available() else torch.device("cpu")
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
width = int(os.environ["WIDTH"])
layer = torch.nn.TransformerEncoderLayer(width, nhead=4, dim_feedforward=2 * width, batch_first=True)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.TransformerEncoder(layer, num_layers=2).to(device))
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(int(os.environ["STEPS"])):
    model(torch.randn(8, 16, width, device=device)).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
dist.destroy_process_group()
