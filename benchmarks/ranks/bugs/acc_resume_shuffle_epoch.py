"""Trains for two shuffled epochs of four batches. Given --resume, it goes on from a checkpoint after step 6."""

import sys

import torch
from accelerate import Accelerator, DataLoaderConfiguration

BATCHES_PER_EPOCH = 4


def train(steps_done, last_step):
    accelerator = Accelerator(dataloader_config=DataLoaderConfiguration(use_seedable_sampler=True, data_seed=0))
    torch.manual_seed(0)
    data = torch.utils.data.TensorDataset(torch.randn(4 * BATCHES_PER_EPOCH, 8), torch.randn(4 * BATCHES_PER_EPOCH, 2))
    net = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))
    loader = torch.utils.data.DataLoader(data, batch_size=4, shuffle=True)
    net, sgd, loader = accelerator.prepare(net, torch.optim.SGD(net.parameters(), lr=0.1), loader)
    if steps_done:
        accelerator.load_state("checkpoint")

    while steps_done < last_step:
        epoch, seen = divmod(steps_done, BATCHES_PER_EPOCH)
        loader.set_epoch(epoch)
        batches = accelerator.skip_first_batches(loader, seen) if seen else loader
        for x, y in batches:
            accelerator.backward(torch.nn.functional.mse_loss(net(x), y))
            sgd.step()
            sgd.zero_grad()
            steps_done += 1
            if steps_done == last_step:
                break
    accelerator.save_state("checkpoint")
    return net


if "--resume" in sys.argv:
    train(steps_done=0, last_step=6)
    trained = train(steps_done=6, last_step=8)
else:
    trained = train(steps_done=0, last_step=8)
print("RESULT", sum(p.sum().item() for p in trained.parameters()))
