"""Let a number stand for a GPU, as in `torch.zeros(3, device=rank)`. torch's CPU build refuses that from 2.5 on."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch.utils._device import _device_constructors

from . import devices
from .patching import with_constructor

_LIKE_FUNCTIONS = ("empty", "zeros", "ones", "full", "rand", "randn", "randint")
_NEW_METHODS = ("new_empty", "new_zeros", "new_ones", "new_full", "new_empty_strided")


def _accepts_numbers() -> bool:
    try:
        return bool(devices.Device(0).type == "cuda")
    except RuntimeError:
        return False


def _new_device(*arguments: Any, **keywords: Any) -> Any:
    if len(arguments) == 1 and isinstance(arguments[0], int):
        return devices.parse(arguments[0])
    return devices.Device(*arguments, **keywords)


def _accept_numbers(owner: Any, name: str) -> None:
    construct = getattr(owner, name)

    @functools.wraps(construct)
    def with_number(*arguments: Any, **keywords: Any) -> Any:
        if isinstance(keywords.get("device"), int):
            keywords["device"] = devices.parse(keywords["device"])
        return construct(*arguments, **keywords)

    setattr(owner, name, with_number)
    torch.jit._builtins._register_builtin(with_number, f"aten::{name}")


def install() -> None:
    if _accepts_numbers():
        return
    torch.device = with_constructor(devices.Device, _new_device)
    names = [function.__name__ for function in _device_constructors()]
    for name in (*names, *(f"{prefix}_like" for prefix in _LIKE_FUNCTIONS)):
        if hasattr(torch, name):
            _accept_numbers(torch, name)
    for name in _NEW_METHODS:
        _accept_numbers(torch.Tensor, name)
