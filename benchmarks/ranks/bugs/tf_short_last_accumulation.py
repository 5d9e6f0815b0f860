"""Trainer fits a regression on 10 samples. The updates see 4, 4 and 2 of them, with accumulation or without."""

import argparse

import torch
from transformers import Trainer, TrainingArguments

parser = argparse.ArgumentParser()
parser.add_argument("--batch", type=int, default=2, help="samples for each forward pass")
parser.add_argument("--accumulate", type=int, default=2)
options = parser.parse_args()


class Regressor(torch.nn.Module):
    """Returns the mean loss of its batch."""

    def __init__(self):
        super().__init__()
        self.net = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))

    def forward(self, x, labels):
        return {"loss": torch.nn.functional.mse_loss(self.net(x), labels)}


args = TrainingArguments(
    "out",
    per_device_train_batch_size=options.batch,
    gradient_accumulation_steps=options.accumulate,
    num_train_epochs=1,
    optim="sgd",
    learning_rate=0.1,
    lr_scheduler_type="constant",
    max_grad_norm=0.0,
    save_strategy="no",
    report_to="none",
    disable_tqdm=True,
)
torch.manual_seed(0)
data = [{"x": torch.randn(8), "labels": torch.randn(2)} for _ in range(10)]
result = Trainer(Regressor(), args, train_dataset=data).train()
print("RESULT", result.global_step, result.training_loss)
