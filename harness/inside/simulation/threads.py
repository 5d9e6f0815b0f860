"""Turn the simulation on in every thread. torch keeps its dispatch modes and autocast's settings for each one."""

from __future__ import annotations

import atexit
import threading
from typing import Any, Callable

import torch

from . import autocast
from .operations import MODE


def _is_on() -> bool:
    depth = torch._C._len_torch_dispatch_stack()
    return any(torch._C._get_dispatch_stack_at(position) is MODE for position in range(depth))


def _turn_on() -> None:
    autocast.set_defaults()
    torch._C._push_on_torch_dispatch_stack(MODE)


def _turn_off() -> None:
    if _is_on():
        torch._C._pop_torch_dispatch_stack(None)


def _simulated(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function that another thread may call."""

    def call(*arguments: Any) -> Any:
        if _is_on():
            return function(*arguments)
        _turn_on()
        try:
            return function(*arguments)
        finally:
            _turn_off()

    return call


def _simulate_callbacks(method_name: str) -> None:
    """Cover the callbacks of futures, such as DDP's communication hooks. gloo's own threads call them."""
    register = getattr(torch._C.Future, method_name)
    setattr(torch._C.Future, method_name, lambda future, callback: register(future, _simulated(callback)))


def install() -> None:
    thread_class: Any = threading.Thread
    thread_class._bootstrap_inner = _simulated(thread_class._bootstrap_inner)
    _simulate_callbacks("then")
    _simulate_callbacks("add_done_callback")
    _turn_on()
    # A finalizer may use a tensor when this package's modules have been emptied already.
    atexit.register(_turn_off)
