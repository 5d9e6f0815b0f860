# yaml-language-server: $schema=recipe.schema.json
title: reduce() of tensors with unequal lengths makes the ranks disagree
source: https://huggingface.co/docs/accelerate/basic_tutorials/troubleshooting
notes:
  - >-
    accelerate's troubleshooting guide describes this as a hang. On gloo that depends on the lengths. With this recipe's
    2 and 3, one rank returns and the other loses its connection. With 1 and 2, both ranks do wait in all_reduce.
probe: unequal_shapes.py:reduce
matrix:
  accelerate: ">=1.14"
pins:
  torch: 2.15.0
launcher: torchrun:2
timeout: 20
symptom:
  desync: true
controls: [reduce_equal]
workarounds:
  debug mode:
    env: {ACCELERATE_DEBUG_MODE: 1}
  pad_across_processes first:
    probe: reduce_padded
