title: "Under ZeRO-1 only the rank whose partition overflows skips the step"
source: https://github.com/deepspeedai/DeepSpeed/pull/7580
probe: ds_zero1_overflow_one_rank.py
matrix:
  deepspeed: [0.17.6, 0.18.0]
python: "3.12"
pins:
  torch: 2.15.0
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom: {desync: true}
notes:
  - "The fix changed DeepSpeedZeroOptimizer.has_overflow in deepspeed/runtime/zero/stage_1_and_2.py, which now reduces the overflow flag in stage 1 too."
