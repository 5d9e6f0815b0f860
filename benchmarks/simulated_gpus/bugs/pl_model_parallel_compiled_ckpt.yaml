title: "ModelParallelStrategy cannot save a single-file checkpoint of a compiled model"
source: https://github.com/Lightning-AI/pytorch-lightning/pull/21384
probe: pl_model_parallel_compiled_ckpt.py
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
  raises: KeyError
  message: "model.0.weight"
notes:
  - "The report uses the default compile backend, which needs Triton. The bug is in the wrapper's names and needs no kernel, so the probe uses the eager backend."
