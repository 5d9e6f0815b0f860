"""A tiny Llama is built under ZeRO-3, partitioned over two GPUs. It then gets LoRA and two trainable tokens."""

import os

import deepspeed
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, LlamaConfig
from transformers.integrations import HfDeepSpeedConfig

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
deepspeed.init_distributed()
zero3 = HfDeepSpeedConfig({"train_micro_batch_size_per_gpu": 1, "zero_optimization": {"stage": 3}})  # must stay alive
torch.manual_seed(0)
base = AutoModelForCausalLM.from_config(
    LlamaConfig(vocab_size=32, hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2)
)

model = get_peft_model(
    base, LoraConfig(r=2, target_modules=["q_proj"], trainable_token_indices={"embed_tokens": [1, 2]})
)
shapes = [tuple(p.shape) for name, p in model.named_parameters() if "trainable_tokens_delta" in name]
print("RESULT", shapes)
assert shapes == [(2, 16)]
torch.distributed.destroy_process_group()
