title: "Trainable tokens cannot be added to a model that DeepSpeed ZeRO-3 has partitioned"
source: https://github.com/huggingface/peft/pull/2605
probe: peft_zero3_trainable_tokens.py
matrix:
  peft: [0.15.2, 0.16.0]
python: "3.12"
pins:
  torch: 2.15.0
  transformers: 4.57.6
  tokenizers: 0.22.1
  huggingface-hub: 0.36.2
  accelerate: 1.12.0
  deepspeed: 0.19.8
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom:
  raises: IndexError
  message: "out of bounds"
notes:
  - "deepspeed has only an sdist; build it with DS_BUILD_OPS=0."
