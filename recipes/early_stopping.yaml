# yaml-language-server: $schema=recipe.schema.json
title: Early stopping on one rank leaves both ranks waiting
source: https://huggingface.co/docs/accelerate/basic_tutorials/troubleshooting
cause: The ranks enter different collectives, and each waits for the other to join its own.
probe: early_stopping.py:one_rank_stops
matrix:
  accelerate: ">=1.14"
pins:
  torch: 2.15.0
launcher: torchrun:2
timeout: 10
symptom:
  hangs: true
  at: distributed_c10d.py
  ranks: all
controls: [both_ranks_stop]
workarounds:
  set_trigger and check_trigger:
    probe: with_trigger
  debug mode:
    env: {ACCELERATE_DEBUG_MODE: 1}
