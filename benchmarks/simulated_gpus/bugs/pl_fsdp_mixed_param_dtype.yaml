title: "FSDP with bf16-mixed precision gathers and uses its weights in fp32"
source: https://github.com/Lightning-AI/pytorch-lightning/pull/21361
probe: pl_fsdp_mixed_param_dtype.py
matrix:
  pytorch-lightning: [2.5.6, 2.6.0]
python: "3.12"
pins:
  torch: 2.15.0
  torchmetrics: 1.9.0
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom:
  raises: AssertionError
  message: "forward pass saw"
notes:
  - "This fix caused the known bug of pull request 21586, which is a different one."
