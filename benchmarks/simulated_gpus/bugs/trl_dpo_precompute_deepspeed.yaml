title: "DPO with precompute_ref_log_probs under DeepSpeed runs a model that is still on the CPU"
source: https://github.com/huggingface/trl/pull/6403
probe: trl_dpo_precompute_deepspeed.py
matrix:
  trl: [1.8.0, 1.9.0]
python: "3.12"
pins:
  torch: 2.15.0
  transformers: 4.57.6
  tokenizers: 0.22.1
  huggingface-hub: 0.36.2
  accelerate: 1.14.0
  datasets: 4.7.0
  deepspeed: 0.19.8
env:
  HF_HUB_DISABLE_TELEMETRY: "1"
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom:
  raises: RuntimeError
  message: "same device"
notes:
  - "deepspeed has only an sdist; build it with DS_BUILD_OPS=0."
