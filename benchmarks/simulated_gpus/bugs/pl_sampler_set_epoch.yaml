title: "Under DDP a custom sampler is never told the epoch"
source: https://github.com/Lightning-AI/pytorch-lightning/pull/21456
probe: pl_sampler_set_epoch.py
matrix:
  pytorch-lightning: [2.6.0, 2.6.1]
python: "3.12"
pins:
  torch: 2.15.0
  torchmetrics: 1.9.0
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom:
  raises: AssertionError
  message: "sampler is still at epoch"
