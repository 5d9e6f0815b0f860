"""Streams and events. The CPU finishes each operation before the next, so there is never anything to wait for."""

from __future__ import annotations

import itertools
import sys
import threading
import time
from typing import Any

import torch

from . import devices, gaps
from .patching import replace
from .placement import device_for

_stream_ids = itertools.count(1)


class SimulatedEvent:
    """Takes the place of `torch.cuda.Event` and `torch.Event`."""

    def __init__(self, *_arguments: Any, **_keywords: Any) -> None:
        self.device = None
        self._recorded_at = 0.0

    def record(self, stream: SimulatedStream | None = None) -> None:
        self.device = (stream or current_stream()).device
        self._recorded_at = time.perf_counter()

    def elapsed_time(self, end_event: SimulatedEvent) -> float:
        """Return the milliseconds until the other event."""
        return 1000 * (end_event._recorded_at - self._recorded_at)

    def query(self) -> bool:
        return True

    def wait(self, stream: SimulatedStream | None = None) -> None:
        pass

    def synchronize(self) -> None:
        pass


class SimulatedStream:
    """Takes the place of `torch.cuda.Stream` and `torch.Stream`."""

    # The number of CUDA in C++'s list of device types.
    device_type = 1

    def __init__(self, device: Any = None, priority: int = 0) -> None:
        self.device_index = devices.index_of(device)
        self.device = device_for(self.device_index)
        self.priority = priority
        self.stream_id = next(_stream_ids)
        self._contexts: list[Any] = []

    @property
    def cuda_stream(self) -> int:
        gaps.refuse("a custom CUDA kernel")

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -3

    def record_event(self, event: SimulatedEvent | None = None) -> SimulatedEvent:
        event = event or SimulatedEvent()
        event.record(self)
        return event

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False

    def wait_event(self, event: SimulatedEvent) -> None:
        pass

    def wait_stream(self, stream: SimulatedStream) -> None:
        pass

    def synchronize(self) -> None:
        pass

    def __enter__(self) -> SimulatedStream:
        self._contexts.append(torch.cuda.stream(self))
        self._contexts[-1].__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._contexts.pop().__exit__(*error)


class _CurrentStreams(threading.local):
    def __init__(self) -> None:
        self.by_device: dict[int, SimulatedStream] = {}


_current = _CurrentStreams()
_default_streams: dict[int, SimulatedStream] = {}


def default_stream(device: Any = None) -> SimulatedStream:
    index = devices.index_of(device)
    if index not in _default_streams:
        _default_streams[index] = SimulatedStream(index)
    return _default_streams[index]


def current_stream(device: Any = None) -> SimulatedStream:
    return _current.by_device.get(devices.index_of(device)) or default_stream(device)


def set_stream(stream: SimulatedStream | None) -> None:
    if stream:
        devices.exchange(stream.device_index)
        _current.by_device[stream.device_index] = stream


def install() -> None:
    # torch 2.4 and 2.5 check that each device's classes derive from these.
    bases = sys.modules.get("torch._streambase")
    if bases and hasattr(bases._StreamBase, "register"):
        bases._StreamBase.register(SimulatedStream)
        bases._EventBase.register(SimulatedEvent)
    for module in (torch, torch.cuda, torch.cuda.streams):
        module.Stream = SimulatedStream
        module.Event = SimulatedEvent
    for function in (default_stream, current_stream, set_stream):
        replace((torch.cuda,), function.__name__, function)
    replace((torch._C,), "_accelerator_getStream", current_stream)
    replace((torch._C,), "_accelerator_setStream", set_stream)
