title: "disable_adapter raises inside the forward pass of an FSDP model"
source: https://github.com/huggingface/peft/pull/3001
probe: peft_fsdp_disable_adapter.py
matrix:
  peft: [0.18.1, 0.19.0]
python: "3.12"
pins:
  torch: 2.15.0
  transformers: 4.57.6
  tokenizers: 0.22.1
  huggingface-hub: 0.36.2
  accelerate: 1.12.0
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom:
  raises: RuntimeError
  message: "only change requires_grad flags of leaf variables"
