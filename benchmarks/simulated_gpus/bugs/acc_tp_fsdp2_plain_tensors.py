"""A tiny Llama takes one step on four GPUs: two-way tensor parallelism inside two-way FSDP2."""

import torch
from accelerate import Accelerator, FullyShardedDataParallelPlugin, ParallelismConfig
from transformers import AutoModelForCausalLM, LlamaConfig

plugin = FullyShardedDataParallelPlugin(fsdp_version=2, auto_wrap_policy="transformer_based_wrap")
accelerator = Accelerator(parallelism_config=ParallelismConfig(dp_shard_size=2, tp_size=2), fsdp_plugin=plugin)
torch.manual_seed(0)
if accelerator.is_main_process:
    config = LlamaConfig(
        vocab_size=32, hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2
    )
    AutoModelForCausalLM.from_config(config).save_pretrained("tiny")
accelerator.wait_for_everyone()

model = AutoModelForCausalLM.from_pretrained(
    "tiny", tp_plan="auto", tp_size=2, device_mesh=accelerator.torch_device_mesh
)
model, sgd = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=0.1))

tokens = torch.arange(16, device="cuda").view(2, 8)
loss = model(input_ids=tokens, labels=tokens).loss
accelerator.backward(loss)
sgd.step()
print("RESULT", loss.item())
accelerator.end_training()
