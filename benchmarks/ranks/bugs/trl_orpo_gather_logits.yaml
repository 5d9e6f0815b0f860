title: "ORPOTrainer gathers logits whose length differs between ranks"
source: https://github.com/huggingface/trl/compare/v0.16.1...v0.17.0
probe: trl_orpo_gather_logits.py
matrix:
  trl: [0.16.1, 0.17.0]
python: "3.12"
pins:
  torch: 2.15.0
  accelerate: 1.4.0
  transformers: 4.49.0
  tokenizers: 0.21.4
  datasets: 3.3.0
  huggingface-hub: 0.36.2
env:
  HF_HUB_DISABLE_TELEMETRY: "1"
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom: {desync: true}
notes:
  - "The fix changed ORPOTrainer.get_batch_loss_metrics in trl/trainer/orpo_trainer.py, which now gathers the mean of the logits."
