"""Trainer accumulates gradients over two micro-batches under FSDP with bf16 mixed precision."""

import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

args = TrainingArguments(
    "out",
    fsdp="full_shard auto_wrap",
    fsdp_config={"transformer_layer_cls_to_wrap": ["LlamaDecoderLayer"], "use_orig_params": False},
    per_device_train_batch_size=1,
    gradient_accumulation_steps=2,
    bf16=True,
    max_steps=2,
    save_strategy="no",
    report_to="none",
    disable_tqdm=True,
)
torch.manual_seed(0)
model = LlamaForCausalLM(
    LlamaConfig(
        vocab_size=32, hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2, use_cache=False
    )
)
data = [{"input_ids": row, "labels": row} for row in torch.randint(32, (16, 8)).tolist()]
result = Trainer(model, args, train_dataset=data).train()
print("RESULT", result.training_loss)
