"""Which GPUs a process sees, and which of them is the current one."""

from __future__ import annotations

import os
import threading
from typing import Any

import torch

from ..events import SIMULATED_GPUS_VARIABLE

Device = torch.device
CPU = Device("cpu")


class _ThreadState(threading.local):
    # As in CUDA, each thread starts on the first GPU.
    current = 0


_thread = _ThreadState()


def count() -> int:
    """Return the number of GPUs. Each one that CUDA_VISIBLE_DEVICES lists exists."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return int(os.environ.get(SIMULATED_GPUS_VARIABLE, "1"))
    number = 0
    for name in visible.split(","):
        if not name.strip() or name.strip().startswith("-"):
            break
        number += 1
    return number


def initialize() -> None:
    """Note that CUDA is in use. torch and Lightning take other paths before that."""
    if not torch.cuda._initialized:
        if not count():
            raise RuntimeError("No CUDA GPUs are available")
        torch.cuda._initialized = True


def current() -> int:
    initialize()
    return _thread.current


def _checked(index: int) -> int:
    initialize()
    if index != _thread.current and index >= count():
        raise RuntimeError("CUDA error: invalid device ordinal")
    return index


def exchange(index: int) -> int:
    """Make a GPU the current one, and return the one before. A negative index changes nothing."""
    if index < 0:
        return -1
    previous = current()
    _thread.current = _checked(index)
    return previous


def parse(device: Any) -> Any:
    """Return the `torch.device` for an argument such as "cuda:1" or 1."""
    if isinstance(device, Device):
        return device
    if isinstance(device, (str, bytes)):
        return Device(device)
    return Device("cuda", device)


def index_of(device: Any = None) -> int:
    """Return the number of the GPU that an argument names. None and "cuda" mean the current one."""
    if device is None:
        return current()
    if isinstance(device, torch.cuda.device):
        return int(device.idx)
    parsed = parse(device)
    if parsed.type != "cuda":
        raise ValueError(f"Expected a cuda device, but got: {parsed}")
    if parsed.index is None:
        return current()
    return _checked(parsed.index)
