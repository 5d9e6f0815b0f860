"""Under FSDP, one forward pass runs a LoRA model and then its base model, as a reference."""

import os
from collections import OrderedDict

import torch
import torch.distributed as dist
from peft import LoraConfig, get_peft_model
from torch.distributed.fsdp import FullyShardedDataParallel as FSDP


class WithReference(torch.nn.Module):
    def __init__(self):
        super().__init__()
        base = torch.nn.Sequential(
            OrderedDict(up=torch.nn.Linear(8, 16), act=torch.nn.Tanh(), down=torch.nn.Linear(16, 2))
        )
        self.policy = get_peft_model(base, LoraConfig(r=2, target_modules=["up"], init_lora_weights=False))

    def forward(self, x):
        tuned = self.policy(x)
        with self.policy.disable_adapter():
            reference = self.policy(x)
        return (tuned - reference.detach()).square().mean()


torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
torch.manual_seed(0)
net = FSDP(WithReference().cuda(), use_orig_params=True)
sgd = torch.optim.SGD([p for p in net.parameters() if p.requires_grad], lr=0.1)

loss = net(torch.randn(4, 8, device="cuda"))
loss.backward()
sgd.step()
print("RESULT", loss.item())
dist.destroy_process_group()
