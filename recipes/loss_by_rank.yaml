# yaml-language-server: $schema=recipe.schema.json
title: Trainer gives other gradients on two GPUs than on one
source: https://github.com/huggingface/transformers/pull/39395
cause: By default each rank averages the loss over its own tokens, so the tokens of a short text weigh more.
probe: loss_by_rank.py
matrix:
  transformers: [4.53.3, 4.54.0]
pins:
  torch: 2.15.0
  accelerate: 1.9.0
python: 3.12
launcher: torchrun:2
variant: cuda-sim
timeout: 120
symptom:
  differs: training
  than: {launcher: python, args: [--batch, "2"]}
workarounds:
  average_tokens_across_devices=True:
    env: {AVERAGE_TOKENS: 1}
