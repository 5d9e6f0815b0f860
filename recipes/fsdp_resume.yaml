# yaml-language-server: $schema=recipe.schema.json
title: After a restart, FSDP2 loads no optimizer state from a sharded checkpoint
source: https://github.com/huggingface/accelerate/pull/3904
cause: A sharded checkpoint is loaded into the optimizer's present state, and a new optimizer has none.
probe: fsdp_resume.py:sharded_checkpoint
matrix:
  accelerate: ">=1.12,<=1.13"
pins:
  torch: 2.15.0
python: 3.12
launcher: torchrun:2
variant: [cuda-sim, cuda]
symptom:
  raises: AssertionError
  message: the optimizer starts again
workarounds:
  save a full checkpoint:
    probe: full_checkpoint
