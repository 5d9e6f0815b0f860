title: "Trainer runs the last micro-batch under no_sync, so the FSDP optimizer gets unreduced gradients"
source: https://github.com/huggingface/transformers/pull/34645
probe: tf_fsdp_no_sync_inverted.py
matrix:
  transformers: [4.46.2, 4.46.3]
python: "3.12"
pins:
  torch: 2.15.0
  accelerate: 1.1.1
  tokenizers: 0.20.3
  huggingface-hub: 0.36.2
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom:
  raises: RuntimeError
  pattern: "same device and the same dtype|expected dtype .* for `end`|must match the size"
notes:
  - "The repository is too large to fetch, so the source was not read at the two tags. The release numbers are from the pull request's date and from memory of the release notes."
  - "The error comes from inside torch's optimizer, and its wording may differ on this torch."
