title: "fsdp2_load_full_state_dict pairs weights by position, so other ranks get the wrong shards"
source: https://github.com/huggingface/accelerate/pull/3982
probe: acc_fsdp2_load_key_order.py
matrix:
  accelerate: [1.13.0, 1.14.0]
python: "3.12"
pins:
  torch: 2.15.0
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom:
  raises: AssertionError
  message: "loaded wrongly"
