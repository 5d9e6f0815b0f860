# yaml-language-server: $schema=recipe.schema.json
title: gather() of tensors with unequal lengths aborts a rank
source: https://huggingface.co/docs/accelerate/basic_tutorials/troubleshooting
notes:
  - accelerate's troubleshooting guide describes this as a hang. This recipe runs on gloo, where a rank aborts instead.
probe: unequal_shapes.py:gather
matrix:
  accelerate: ">=1.14"
pins:
  torch: 2.15.0
launcher: torchrun:2
timeout: 20
symptom:
  signal: SIGABRT
  output: gloo::EnforceNotMet
controls: [gather_equal]
workarounds:
  debug mode:
    env: {ACCELERATE_DEBUG_MODE: 1}
  pad_across_processes first:
    probe: gather_padded
  gather_for_metrics alone:
    probe: gather_for_metrics
