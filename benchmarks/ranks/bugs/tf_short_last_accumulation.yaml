title: "Trainer divides an epoch's short last accumulation by the full number of micro-batches"
source: https://github.com/huggingface/transformers/pull/39659
probe: tf_short_last_accumulation.py
matrix:
  transformers: [4.54.1, 4.55.0]
python: "3.12"
pins:
  torch: 2.15.0
  accelerate: 1.9.0
  tokenizers: 0.21.4
  huggingface-hub: 0.36.2
timeout: 240
symptom:
  differs: training
  than: {args: [--batch, "4", --accumulate, "1"]}
notes:
  - "The fix changed Trainer.training_step in transformers/trainer.py, which now divides by the number of micro-batches that _inner_training_loop fetched. The bug should act at step 3, where every gradient is 0.5 times the baseline's."
