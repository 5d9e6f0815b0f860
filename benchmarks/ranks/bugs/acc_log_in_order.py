"""Two ranks log their losses in order, and then average them."""

import torch
from accelerate import Accelerator
from accelerate.logging import get_logger

accelerator = Accelerator()
logger = get_logger("training", log_level="INFO")
loss = torch.tensor([1.0 + accelerator.process_index])
logger.info("the loss is %s", loss.item(), in_order=True)
print("RESULT", accelerator.reduce(loss, "mean").item())
accelerator.end_training()
