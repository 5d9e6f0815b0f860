title: "FSDP2 with tensor parallelism cannot prepare a transformers 5 model, whose shards are plain tensors"
source: https://github.com/huggingface/accelerate/pull/3945
probe: acc_tp_fsdp2_plain_tensors.py
matrix:
  accelerate: [1.12.0, 1.13.0]
python: "3.12"
pins:
  torch: 2.15.0
  transformers: 5.3.0
launcher: torchrun:4
variant: cuda-sim
timeout: 240
symptom:
  raises: ImportError
  message: "ReplicateParallel"
notes:
  - "Needs a transformers whose tensor parallelism uses no DTensor (after its pull request 42809, before 47579). That 5.3.0 lacks ReplicateParallel is inferred from dates, not read."
