"""A job with a device mesh makes a second Accelerator, as a helper or a metric does, and trains on."""

import torch
from accelerate import Accelerator, ParallelismConfig

accelerator = Accelerator(parallelism_config=ParallelismConfig(dp_replicate_size=2))
torch.manual_seed(0)
net = torch.nn.Linear(8, 2)
net, sgd = accelerator.prepare(net, torch.optim.SGD(net.parameters(), lr=0.1))
loss = net(torch.randn(4, 8, device="cuda")).square().mean()
accelerator.backward(loss)
sgd.step()

helper = Accelerator()
print("RESULT", helper.torch_device_mesh, helper.gather(loss.detach()).tolist())
accelerator.end_training()
