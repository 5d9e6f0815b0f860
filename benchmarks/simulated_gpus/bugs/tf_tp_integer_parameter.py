"""A tiny Llama that keeps an int8 parameter, as quantized models do, is loaded over two GPUs."""

import os

import torch
import torch.distributed as dist
from transformers import LlamaConfig, LlamaForCausalLM


class QuantizedLlama(LlamaForCausalLM):
    def __init__(self, config):
        super().__init__(config)
        self.model.norm.zero_point = torch.nn.Parameter(
            torch.ones(config.hidden_size, dtype=torch.int8), requires_grad=False
        )


torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
torch.manual_seed(0)
if dist.get_rank() == 0:
    config = LlamaConfig(
        vocab_size=32, hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2
    )
    QuantizedLlama(config).save_pretrained("tiny")
dist.barrier()

model = QuantizedLlama.from_pretrained("tiny", tp_plan="auto")
point = model.model.norm.zero_point
print("RESULT", point.dtype, point.device)
assert point.dtype == torch.int8 and point.is_cuda
dist.destroy_process_group()
