title: "DPOTrainer adds up the losses of its micro-batches without dividing them"
source: https://github.com/huggingface/trl/pull/2615
probe: trl_dpo_accumulation_unscaled.py
matrix:
  trl: [0.13.0, 0.14.0]
python: "3.12"
pins:
  torch: 2.15.0
  accelerate: 1.4.0
  transformers: 4.48.1
  tokenizers: 0.21.4
  datasets: 3.3.0
  huggingface-hub: 0.36.2
timeout: 240
symptom:
  differs: training
  than: {args: [--batch, "4", --accumulate, "1"]}
notes:
  - "The fix changed DPOTrainer.__init__ in trl/trainer/dpo_trainer.py, which now sets model_accepts_loss_kwargs to False. The bug should act at step 1, where every gradient is 2.0 times the baseline's."
