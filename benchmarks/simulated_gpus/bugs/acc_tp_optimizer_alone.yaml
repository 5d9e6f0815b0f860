title: "Under tensor parallelism, an optimizer cannot be prepared after its model"
source: https://github.com/huggingface/accelerate/pull/3908
probe: acc_tp_optimizer_alone.py
matrix:
  accelerate: [1.12.0, 1.13.0]
python: "3.12"
pins:
  torch: 2.15.0
  transformers: 4.57.6
  tokenizers: 0.22.1
  huggingface-hub: 0.36.2
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom:
  raises: NameError
  message: "DTensor"
notes:
  - "The pull request has no description. The symptom is read from its diff."
