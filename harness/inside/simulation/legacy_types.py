"""Types such as `torch.cuda.FloatTensor`, which name a dtype and a device at once."""

from __future__ import annotations

from typing import Any

import torch

from . import gaps

_NAMES = ("Float", "Double", "Half", "BFloat16", "Byte", "Char", "Short", "Int", "Long", "Bool")


class SimulatedTensorType(type):
    """The class of the CUDA types. Each has the CPU's type of the same name as `cpu_type`."""

    cpu_type: Any

    def __call__(cls, *arguments: Any, device: Any = None) -> Any:
        return cls.cpu_type(*arguments).cuda(device)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, cls.cpu_type) and instance.is_cuda


def parse(tensor_type: Any) -> tuple[Any, bool]:
    """Return the CPU's type for a type or its name, and whether a GPU was meant."""
    if isinstance(tensor_type, SimulatedTensorType):
        return tensor_type.cpu_type, True
    if isinstance(tensor_type, str):
        return tensor_type.replace(".cuda.", "."), ".cuda." in tensor_type
    return tensor_type, False


def install() -> None:
    for name in _NAMES:
        cpu_type = getattr(torch, f"{name}Tensor")
        attributes = {"cpu_type": cpu_type, "dtype": cpu_type.dtype, "is_cuda": True, "__module__": "torch.cuda"}
        setattr(torch.cuda, cpu_type.__name__, SimulatedTensorType(cpu_type.__name__, (), attributes))

    set_default = torch._C._set_default_tensor_type

    def set_default_tensor_type(tensor_type: Any) -> None:
        if isinstance(tensor_type, SimulatedTensorType):
            gaps.refuse("a CUDA type as the default tensor type")
        set_default(tensor_type)

    torch._C._set_default_tensor_type = set_default_tensor_type
