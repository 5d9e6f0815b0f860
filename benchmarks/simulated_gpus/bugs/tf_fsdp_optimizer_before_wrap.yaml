title: "Trainer makes the optimizer before FSDP wraps the model, and saving a checkpoint raises"
source: https://github.com/huggingface/transformers/pull/35212
probe: tf_fsdp_optimizer_before_wrap.py
matrix:
  transformers: [4.47.0, 4.47.1]
python: "3.12"
pins:
  torch: 2.15.0
  accelerate: 1.2.1
  tokenizers: 0.21.4
  huggingface-hub: 0.36.2
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom:
  raises: KeyError
  message: "Parameter containing"
notes:
  - "The repository is too large to fetch, so the source was not read at the two tags. The release numbers are from the pull request's date and from memory of the release notes."
