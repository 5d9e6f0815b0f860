"""Trains for two epochs of three batches from a stream. Given --resume, the second epoch starts from a checkpoint."""

import sys

import pytorch_lightning as pl
import torch


class Stream(torch.utils.data.IterableDataset):
    """Each epoch reads on from where the last one stopped."""

    position = 0

    def __iter__(self):
        for _ in range(3):
            generator = torch.Generator().manual_seed(self.position)
            self.position += 1
            yield torch.randn(4, 8, generator=generator), torch.randn(4, 2, generator=generator)


class Data(pl.LightningDataModule):
    """Keeps the stream's position in the checkpoint."""

    def __init__(self):
        super().__init__()
        self.stream = Stream()

    def train_dataloader(self):
        return torch.utils.data.DataLoader(self.stream, batch_size=None)

    def state_dict(self):
        return {"position": self.stream.position}

    def load_state_dict(self, state):
        self.stream.position = state["position"]


class Regressor(pl.LightningModule):
    """A small network, trained by plain SGD."""

    def __init__(self):
        super().__init__()
        self.net = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))

    def training_step(self, batch):
        return torch.nn.functional.mse_loss(self.net(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def fit(epochs, checkpoint=None):
    torch.manual_seed(0)
    trainer = pl.Trainer(max_epochs=epochs, barebones=True)
    trainer.fit(Regressor(), datamodule=Data(), ckpt_path=checkpoint)
    return trainer


if "--resume" in sys.argv:
    fit(epochs=1).save_checkpoint("first_epoch.ckpt")
    finished = fit(epochs=2, checkpoint="first_epoch.ckpt")
else:
    finished = fit(epochs=2)
print("RESULT", finished.global_step, sum(p.sum().item() for p in finished.model.parameters()))
