title: "A model with an integer parameter cannot be loaded with tensor parallelism"
source: https://github.com/huggingface/transformers/pull/37790
probe: tf_tp_integer_parameter.py
matrix:
  transformers: [4.51.3, 4.52.1]
python: "3.12"
pins:
  torch: 2.15.0
  accelerate: 1.7.0
  tokenizers: 0.21.4
  huggingface-hub: 0.36.2
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom:
  raises: RuntimeError
  pattern: "(?i)only Tensors of floating point"
notes:
  - "The repository is too large to fetch, so the source was not read at the two tags. The release numbers are from the pull request's date and from memory of the release notes."
  - "4.52.0 is skipped, as it was yanked (from memory)."
