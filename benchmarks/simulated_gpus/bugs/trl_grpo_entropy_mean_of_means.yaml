title: "GRPO logs per-token metrics as a mean of the ranks' means"
source: https://github.com/huggingface/trl/pull/6380
probe: trl_grpo_entropy_mean_of_means.py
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
env:
  HF_HUB_DISABLE_TELEMETRY: "1"
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom:
  raises: AssertionError
  message: "logged entropy"
