title: "The FSDP2 transformer wrap policy wraps no layer when the classes come from _no_split_modules"
source: https://github.com/huggingface/accelerate/pull/3999
probe: acc_fsdp2_wrap_policy_ignored.py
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
  message: "blocks were not wrapped"
notes:
  - "With the policy given as a string, set_auto_wrap_policy fills in the class names first and hides the bug. So the probe gives a partial."
