title: "no_sync does nothing under FSDP2"
source: https://github.com/huggingface/accelerate/pull/3762
probe: acc_fsdp2_no_sync.py
matrix:
  accelerate: [1.10.1, 1.11.0]
python: "3.12"
pins:
  torch: 2.15.0
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom:
  raises: AssertionError
  message: "reduced inside no_sync"
