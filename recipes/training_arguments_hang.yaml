# yaml-language-server: $schema=recipe.schema.json
title: TrainingArguments(output_dir=...) never returns
source: A forum report from Databricks, April 2026
notes:
  - >-
    This is a simulation of one mechanism that gives the reported symptom: the process inherits the variables of a
    two-rank job, and no second rank exists. It was not run on Databricks.
unconfirmed:
  - Whether inherited variables are what caused the hang on Databricks.
probe: training_arguments_hang.py:build
matrix:
  accelerate: [1.12.0, 1.13.0, 1.16.0]
pins:
  torch: 2.15.0
  transformers: 5.5.0
timeout: 10
env:
  WORLD_SIZE: 2
  RANK: 0
  MASTER_ADDR: 127.0.0.1
  MASTER_PORT: 29500
  HF_HUB_OFFLINE: 1
  # Read by the probe: whether it passes use_cpu=True.
  PASS_USE_CPU: ["no", "yes"]
symptom:
  hangs: true
  at: _create_c10d_store
controls:
  - env: &clean {WORLD_SIZE: null, RANK: null, MASTER_ADDR: null, MASTER_PORT: null}
workarounds:
  clean environment:
    env: *clean
  use_cpu=True alone:
    probe: with_use_cpu
  answer A (WORLD_SIZE=1, LOCAL_RANK=-1, use_cpu=True):
    probe: with_use_cpu
    env: {WORLD_SIZE: 1, LOCAL_RANK: -1}
  answer B (one-rank variables, no_cuda=True):
    probe: with_no_cuda
    env: &one_rank {MASTER_ADDR: 127.0.0.1, MASTER_PORT: 29500, RANK: 0, WORLD_SIZE: 1, OMP_NUM_THREADS: 1}
  the variables of answer B alone:
    env: *one_rank
