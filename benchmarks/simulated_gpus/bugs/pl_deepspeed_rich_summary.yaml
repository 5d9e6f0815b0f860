title: "Under DeepSpeed ZeRO-3 the rich model summary puts its values under the wrong headings"
source: https://github.com/Lightning-AI/pytorch-lightning/pull/21100
probe: pl_deepspeed_rich_summary.py
matrix:
  pytorch-lightning: [2.5.3, 2.6.0]
python: "3.12"
pins:
  torch: 2.15.0
  torchmetrics: 1.9.0
  deepspeed: 0.19.8
  rich: 14.1.0
launcher: torchrun:2
variant: cuda-sim
timeout: 240
symptom:
  raises: AssertionError
  message: "has no heading"
notes:
  - "The fix is in 2.5.4, but that backport reads DeepSpeedSummary.flop_counts, which exists only from 2.6.0. So 2.5.4 to 2.5.6 should raise AttributeError, and 2.6.0 is the first release where the fix works."
  - "deepspeed has only an sdist; build it with DS_BUILD_OPS=0."
