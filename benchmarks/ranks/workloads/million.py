"""Call many collectives, and then disagree."""

import os
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
values = torch.ones(1)
started = time.monotonic()
for _ in range(int(os.environ["CALLS"])):
    dist.broadcast(values, src=0)
print(f"the loop took {time.monotonic() - started:.2f} s", flush=True)
if dist.get_rank() == 0:
    dist.barrier()
else:
    dist.all_reduce(values)
