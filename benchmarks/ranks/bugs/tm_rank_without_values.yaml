title: "A rank whose list state is empty skips the metric's synchronisation"
source: https://github.com/Lightning-AI/torchmetrics/pull/2468
probe: tm_rank_without_values.py
matrix:
  torchmetrics: [1.3.2, 1.4.0]
python: "3.12"
pins:
  torch: 2.15.0
launcher: torchrun:2
timeout: 120
symptom: {desync: true}
notes:
  - "The fix changed Metric._sync_dist in torchmetrics/metric.py, so that a rank with an empty list gathers an empty tensor."
