"""Rank 1 comes late, and to another collective. A child of rank 0 prints how long the run goes on after that."""

import subprocess
import sys
import time

import torch
import torch.distributed as dist

LATE_SECONDS = 5
CLOCK = f"""
import time
arrival = time.monotonic() + {LATE_SECONDS}
time.sleep({LATE_SECONDS})
while True:
    print(f"{{time.monotonic() - arrival:.1f}}", end=" ", flush=True)
    time.sleep(0.2)
"""

dist.init_process_group("gloo")
dist.barrier()
if dist.get_rank() == 0:
    subprocess.Popen([sys.executable, "-S", "-c", CLOCK])
    dist.barrier()
else:
    time.sleep(LATE_SECONDS)
    dist.all_reduce(torch.ones(1))
