title: "Logging with in_order=True leaves the other ranks at a barrier that rank 0 skips"
source: https://github.com/huggingface/accelerate/compare/v1.12.0...v1.13.0
probe: acc_log_in_order.py
matrix:
  accelerate: [1.12.0, 1.13.0]
python: "3.12"
pins:
  torch: 2.15.0
env:
  ACCELERATE_USE_CPU: "true"
launcher: torchrun:2
timeout: 120
symptom: {desync: true}
notes:
  - "The fix changed MultiProcessAdapter.log in accelerate/logging.py, so that rank 0 also takes the branch with the barriers."
