"""Trainer counts the input tokens of two ranks, whose batches have different lengths."""

import torch
from transformers import Trainer, TrainingArguments


class Bigram(torch.nn.Module):
    """Predicts each token from the one before it."""

    def __init__(self):
        super().__init__()
        self.table = torch.nn.Embedding(8, 8)

    def forward(self, input_ids):
        logits = self.table(input_ids[:, :-1])
        return {"loss": torch.nn.functional.cross_entropy(logits.flatten(0, 1), input_ids[:, 1:].flatten())}


args = TrainingArguments(
    "out",
    include_num_input_tokens_seen=True,
    per_device_train_batch_size=1,
    max_steps=1,
    save_strategy="no",
    report_to="none",
    disable_tqdm=True,
)
torch.manual_seed(0)
trainer = Trainer(Bigram(), args, train_dataset=[{"input_ids": [1, 2, 3]}, {"input_ids": [2, 3, 4, 5, 6, 7]}])
trainer.train()
print("RESULT", trainer.state.num_input_tokens_seen)
