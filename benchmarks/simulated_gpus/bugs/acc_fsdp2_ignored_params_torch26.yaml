title: "FSDP2 fails on torch 2.6, whose fully_shard has no ignored_params"
source: https://github.com/huggingface/accelerate/pull/3924
probe: acc_fsdp2_ignored_params_torch26.py
matrix:
  accelerate: [1.12.0, 1.13.0]
python: "3.12"
pins:
  torch: 2.6.0  # really needed: accelerate's FSDP2 wants 2.6 or later, and 2.7 added the keyword
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom:
  raises: TypeError
  message: "unexpected keyword argument 'ignored_params'"
