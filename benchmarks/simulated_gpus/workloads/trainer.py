"""Train a stand-in model with transformers' Trainer, save a checkpoint, and check that the loss falls."""

import os

import torch
from transformers import AutoModelForCausalLM, Trainer, TrainingArguments


def zero(stage):
    batch_sizes = {"train_micro_batch_size_per_gpu": "auto", "train_batch_size": "auto"}
    return {"deepspeed": {"zero_optimization": {"stage": stage}, "bf16": {"enabled": "auto"}, **batch_sizes}}


SETTINGS = {
    "fsdp1": {"fsdp": "full_shard auto_wrap", "fsdp_config": {"version": 1}},
    "fsdp2": {"fsdp": "full_shard auto_wrap", "fsdp_config": {"version": 2}},
    "zero2": zero(2),
    "zero3": zero(3),
}
mode = os.environ["MODE"]
arguments = TrainingArguments(
    "output", max_steps=4, save_steps=4, logging_steps=1, learning_rate=0.01, bf16=True, report_to=[], **SETTINGS[mode]
)
model = AutoModelForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
rows = [{"input_ids": torch.arange(4), "labels": torch.arange(4)}] * 64
trainer = Trainer(model=model, args=arguments, train_dataset=rows)
trainer.train()

assert trainer.accelerator.distributed_type == ("FSDP" if mode.startswith("fsdp") else "DEEPSPEED")
if mode.startswith("fsdp"):
    assert trainer.accelerator.state.fsdp_plugin.fsdp_version == int(mode[-1])
losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
assert losses[-1] < losses[0], losses
