title: "The adapter state dict of an FSDP model with trainable tokens raises a KeyError"
source: https://github.com/huggingface/peft/pull/2681
probe: peft_fsdp_trainable_tokens.py
matrix:
  peft: [0.16.0, 0.17.0]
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
  raises: KeyError
  message: "token_adapter.trainable_tokens_delta"
