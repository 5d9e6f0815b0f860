"""LoRA with two trainable tokens takes a step under FSDP. Then the adapter's weights are collected for a checkpoint."""

import os

import torch
import torch.distributed as dist
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict
from torch.distributed.fsdp import FullyShardedDataParallel as FSDP
from transformers import LlamaConfig, LlamaForCausalLM

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
torch.manual_seed(0)
base = LlamaForCausalLM(
    LlamaConfig(
        vocab_size=32, hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2, use_cache=False
    )
)
model = get_peft_model(base, LoraConfig(r=2, target_modules=["q_proj"], trainable_token_indices=[1, 2]))
model = FSDP(model.cuda(), use_orig_params=True)
sgd = torch.optim.SGD([p for p in model.parameters() if p.requires_grad], lr=0.1)

tokens = torch.arange(16, device="cuda").view(2, 8)
model(input_ids=tokens, labels=tokens).loss.backward()
sgd.step()
state = get_peft_model_state_dict(model, save_embedding_layers=False)
print("RESULT", sorted(state))
assert any("trainable_tokens_delta" in key for key in state)
dist.destroy_process_group()
