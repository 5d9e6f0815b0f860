"""Two ranks collect their scores above a threshold. Rank 1 has none."""

import torch
import torch.distributed as dist
from torchmetrics import CatMetric

dist.init_process_group("gloo")
scores = torch.tensor([[0.9, 0.2, 0.7], [0.1, 0.3, 0.4]])[dist.get_rank()]
high_scores = CatMetric()
high_scores.update(scores[scores > 0.5])
print("RESULT", high_scores.compute())
dist.destroy_process_group()
