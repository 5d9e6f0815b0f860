title: "With a model spread over two GPUs, Trainer divides the loss by a tensor on the other GPU"
source: https://github.com/huggingface/transformers/pull/35115
probe: tf_device_map_token_count.py
matrix:
  transformers: [4.46.3, 4.47.1]
python: "3.12"
pins:
  torch: 2.15.0
  accelerate: 1.2.1
  huggingface-hub: 0.36.2
launcher: python
variant: cuda-sim
env: {CUDA_VISIBLE_DEVICES: "0,1"}
timeout: 240
symptom:
  raises: RuntimeError
  message: "same device"
notes:
  - "One process, which must see two GPUs."
  - "4.47.0 hides the bug behind another one: its training_step does not pass the count on."
