title: "With bf16 and fp32 accumulation, ZeRO-1 leaves the last micro-batch out of the ranks' average"
source: https://github.com/deepspeedai/DeepSpeed/pull/7985
probe: ds_bf16_last_micro_batch.py
matrix:
  deepspeed: [0.18.9, 0.19.0]
python: "3.12"
pins:
  torch: 2.15.0
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom:
  differs: training
  than: {launcher: "torchrun:1"}
notes:
  - "The fix changed DeepSpeedEngine._backward_epilogue in deepspeed/runtime/engine.py, which now adds the last micro-batch to the fp32 gradients before it reduces them. The bug should act at step 1, and not by a common factor."
