title: "FSDP2 with mixed precision rejects a model whose weights are partly bf16 and partly fp32"
source: https://github.com/huggingface/accelerate/pull/3985
probe: acc_fsdp2_mixed_dtypes.py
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
  pattern: "uniform original parameter dtype|master weights are"
