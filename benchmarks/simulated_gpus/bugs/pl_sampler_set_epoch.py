"""Two GPUs train for three epochs under DDP, with a sampler that shuffles by the epoch."""

import pytorch_lightning as pl
import torch


class Shuffle(torch.utils.data.Sampler):
    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __len__(self):
        return 8

    def __iter__(self):
        return iter(torch.randperm(8, generator=torch.Generator().manual_seed(self.epoch)).tolist())


class Net(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))

    def training_step(self, x, index):
        return self.model(x).square().mean()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=0.01)


pl.seed_everything(0)
sampler = Shuffle()
trainer = pl.Trainer(
    accelerator="cuda",
    devices=2,
    strategy="ddp",
    max_epochs=3,
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
    enable_model_summary=False,
)
trainer.fit(Net(), torch.utils.data.DataLoader(torch.randn(8, 8), batch_size=2, sampler=sampler))
print("RESULT", sampler.epoch)
assert sampler.epoch == 2, f"the sampler is still at epoch {sampler.epoch}"
