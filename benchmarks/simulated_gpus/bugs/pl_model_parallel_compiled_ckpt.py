"""A compiled FSDP2 model trains on two GPUs and is saved as one file."""

import pytorch_lightning as pl
import torch
from pytorch_lightning.strategies import ModelParallelStrategy
from torch.distributed.fsdp import fully_shard


class Net(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))

    def configure_model(self):
        fully_shard(self.model, mesh=self.device_mesh["data_parallel"])
        self.model = torch.compile(self.model, backend="eager")

    def training_step(self, x, index):
        return self.model(x).square().mean()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=0.01)


pl.seed_everything(0)
strategy = ModelParallelStrategy(data_parallel_size=2, tensor_parallel_size=1, save_distributed_checkpoint=False)
trainer = pl.Trainer(
    accelerator="cuda",
    devices=2,
    strategy=strategy,
    max_steps=2,
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
    enable_model_summary=False,
)
trainer.fit(Net(), torch.utils.data.DataLoader(torch.randn(16, 8), batch_size=2))
trainer.save_checkpoint("one.ckpt")
print("RESULT saved")
