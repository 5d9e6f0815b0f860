"""Every update sees the same two texts, on two GPUs or on one. One text has 2 labelled tokens, and the other 11."""

import argparse
import os

import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

parser = argparse.ArgumentParser()
parser.add_argument("--batch", type=int, default=1, help="texts for each rank")
options = parser.parse_args()
workaround = {"average_tokens_across_devices": True} if "AVERAGE_TOKENS" in os.environ else {}

args = TrainingArguments(
    "out",
    per_device_train_batch_size=options.batch,
    max_steps=3,
    optim="sgd",
    learning_rate=0.1,
    lr_scheduler_type="constant",
    max_grad_norm=0.0,
    save_strategy="no",
    report_to="none",
    disable_tqdm=True,
    **workaround,
)
torch.manual_seed(0)
model = LlamaForCausalLM(
    LlamaConfig(vocab_size=32, hidden_size=8, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
)
data = [
    {"input_ids": row, "labels": [-100] * prompt_length + row[prompt_length:]}
    for row, prompt_length in zip(torch.randint(32, (2, 12)).tolist(), [10, 1], strict=True)
]
result = Trainer(model, args, train_dataset=data).train()
print("RESULT", result.training_loss)
