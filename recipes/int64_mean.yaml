# yaml-language-server: $schema=recipe.schema.json
title: Accelerator.reduce(int64 tensor, "mean") raises RuntimeError
source: https://github.com/huggingface/accelerate/issues/4469
cause: reduce() divides the summed tensor in place, and an integer tensor cannot hold the quotient.
unconfirmed:
  - The fix proposed in the project's pull request 4470 was not run.
probe: int64_mean.py:int64_mean
matrix:
  accelerate: ">=1.14"
pins:
  torch: 2.15.0
python: 3.12
launcher: [python, torchrun:1, torchrun:2]
variant: [cpu, cuda-sim, cuda]
symptom:
  raises: RuntimeError
  message: result type Float can't be cast to the desired output type Long
controls: [int64_sum, float32_mean]
workarounds:
  cast to float:
    probe: int64_mean.py:cast_to_float
