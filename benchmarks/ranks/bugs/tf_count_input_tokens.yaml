title: "Trainer counts input tokens by gathering batches whose length differs between ranks"
source: https://github.com/huggingface/transformers/pull/29099
probe: tf_count_input_tokens.py
matrix:
  transformers: [4.39.3, 4.40.0]
python: "3.12"
pins:
  torch: 2.15.0
  accelerate: 0.30.1
  huggingface-hub: 0.36.2
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom: {desync: true}
notes:
  - "The fix changed Trainer._inner_training_loop in transformers/trainer.py, which now gathers each rank's count and not its input_ids."
  - "tokenizers is not pinned, because no release of it suits both cells."
