title: "In GRPO a rank whose completions are all truncated skips the gather of entropies"
source: https://github.com/huggingface/trl/pull/4041
probe: trl_grpo_all_truncated.py
matrix:
  trl: [0.23.0, 0.23.1]
python: "3.12"
pins:
  torch: 2.15.0
  accelerate: 1.12.0
  transformers: 4.57.6
  tokenizers: 0.22.1
  datasets: 4.7.0
  huggingface-hub: 0.36.2
env:
  HF_HUB_DISABLE_TELEMETRY: "1"
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom: {desync: true}
notes:
  - "The fix changed GRPOTrainer.get_high_entropy_mask in trl/trainer/grpo_trainer.py, which returned before its gathers on a rank with no unmasked token."
