"""Where a tensor is said to be. Its *place* is a GPU's number or one of the negative constants, kept on its storage."""

from __future__ import annotations

from typing import Any

import torch

from . import devices, gaps

HOST = -1
PINNED = -2
UNKNOWN = -3
"""C++ code made it "on the same device" as another tensor, which it knows only as the CPU. It reads as being on the
host, until it is written together with a tensor on a GPU."""

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_storage_of = torch._C.TensorBase.untyped_storage
torch.UntypedStorage._simulated_place = HOST


def _storages(tensor: Any) -> list[Any]:
    """Return the storages that hold a tensor's data. A wrapper, such as a DTensor, has those of its inner tensors."""
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return _storages(torch._C._functorch.get_unwrapped(tensor))
    with torch._C.DisableTorchFunction():
        if hasattr(tensor, "__tensor_flatten__"):
            names, _ = tensor.__tensor_flatten__()
            inner = [getattr(tensor, name) for name in names]
            return [storage for part in inner if isinstance(part, torch.Tensor) for storage in _storages(part)]
        if tensor.layout != torch.strided:
            return []
        return [_storage_of(tensor)]


def place_of(tensor: Any) -> int:
    place: int
    if type(tensor) in PLAIN_TYPES:
        try:
            place = _storage_of(tensor)._simulated_place
        except NotImplementedError:
            pass
        else:
            return place
    storages = _storages(tensor)
    place = storages[0]._simulated_place if storages else HOST
    return place


def set_place(tensor: Any, place: int) -> None:
    if type(tensor) in PLAIN_TYPES:
        try:
            _storage_of(tensor)._simulated_place = place
        except NotImplementedError:
            pass
        else:
            return
    storages = _storages(tensor)
    if not storages and place >= 0:
        gaps.refuse("a sparse tensor on a GPU")
    for storage in storages:
        storage._simulated_place = place


def place_for(device: Any) -> int:
    """Return the place for a `torch.device` that is a GPU or the CPU."""
    if device.type == "cuda":
        return devices.index_of(device)
    return HOST


def device_for(place: int) -> Any:
    if place >= 0:
        return devices.Device("cuda", place)
    return devices.CPU
