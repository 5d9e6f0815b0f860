"""Two GPUs train under DeepSpeed ZeRO-3 and print the rich model summary. Each column needs its heading."""

import pytorch_lightning as pl
import rich
import torch
from pytorch_lightning.callbacks import RichModelSummary


class Net(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))

    def training_step(self, x, index):
        return self.model(x).square().mean()

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=0.01)


pl.seed_everything(0)
rich.reconfigure(width=160, record=True)
trainer = pl.Trainer(
    accelerator="cuda",
    devices=2,
    strategy="deepspeed_stage_3",
    max_steps=1,
    callbacks=[RichModelSummary()],
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
)
trainer.fit(Net(), torch.utils.data.DataLoader(torch.randn(8, 8), batch_size=2))
if trainer.is_global_zero:
    heading = next(line for line in rich.get_console().export_text().splitlines() if "Name" in line)
    print("RESULT", heading)
    assert "Params per Device" in heading, "the count of parameters per device has no heading, and stands under Mode"
