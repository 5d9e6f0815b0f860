# yaml-language-server: $schema=recipe.schema.json
title: reduce() of tensors with unequal lengths returns on one rank and fails on the other
source: https://huggingface.co/docs/accelerate/basic_tutorials/troubleshooting
notes:
  - >-
    accelerate's troubleshooting guide describes this as a hang. On gloo that depends on the lengths: this recipe has
    2 and 3, in a program that ends after the call. With 1 and 2, both ranks do wait in all_reduce.
probe: unequal_shapes.py:reduce
matrix:
  accelerate: ">=1.14"
pins:
  torch: 2.15.0
launcher: torchrun:2
timeout: 20
symptom:
  raises: RuntimeError
  pattern: Connection (closed|reset) by peer
controls: [reduce_equal]
workarounds:
  debug mode:
    env: {ACCELERATE_DEBUG_MODE: 1}
  pad_across_processes first:
    probe: reduce_padded
