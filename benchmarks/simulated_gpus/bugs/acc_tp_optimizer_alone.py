"""A tiny Llama is split over two GPUs. The model is prepared first and its optimizer afterwards, as Trainer does."""

import torch
from accelerate import Accelerator, ParallelismConfig
from transformers import AutoModelForCausalLM, LlamaConfig

accelerator = Accelerator(parallelism_config=ParallelismConfig(tp_size=2))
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
model = accelerator.prepare(model)
sgd = accelerator.prepare(torch.optim.SGD(model.parameters(), lr=0.1, foreach=False))

tokens = torch.arange(16, device="cuda").view(2, 8)
loss = model(input_ids=tokens, labels=tokens).loss
accelerator.backward(loss)
sgd.step()
print("RESULT", loss.item())
accelerator.end_training()
