"""Fabric runs FSDP with bf16-mixed precision. The gathered weights of the forward pass must be bf16."""

import torch
from lightning_fabric import Fabric

fabric = Fabric(accelerator="cuda", devices=2, strategy="fsdp", precision="bf16-mixed")
fabric.launch()
fabric.seed_everything(0)
net = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))
seen = set()
net[0].register_forward_pre_hook(lambda layer, inputs: seen.add(layer.weight.dtype))
net = fabric.setup_module(net)
adam = fabric.setup_optimizers(torch.optim.Adam(net.parameters(), lr=0.01))

fabric.backward(net(torch.randn(4, 8, device="cuda")).square().mean())
adam.step()
print("RESULT", seen)
assert seen == {torch.bfloat16}, f"the forward pass saw weights of {seen}"
