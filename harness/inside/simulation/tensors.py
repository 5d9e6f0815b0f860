"""Make tensors and storages tell their simulated device, and move between devices."""

from __future__ import annotations

import functools
from typing import Any, Callable

import torch
from torch.overrides import handle_torch_function, has_torch_function_unary

from . import devices, legacy_types
from .patching import wrap
from .placement import HOST, PINNED, device_for, place_for, place_of, set_place

_Base = torch._C.TensorBase
_real_device = _Base.device.__get__
_real_storage_device = torch._C.StorageBase.device.__get__
_SIMULATED_TYPES = ("cpu", "cuda")


def _copy_to(tensor: Any, place: int) -> Any:
    copy = tensor.clone()
    set_place(copy, place)
    return copy


class ToCopy(torch.autograd.Function):
    """A copy to another device, whose gradient is copied back."""

    generate_vmap_rule = True
    forward = staticmethod(_copy_to)

    @staticmethod
    def setup_context(context: Any, inputs: Any, _output: Any) -> None:
        context.source = place_of(inputs[0])

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return move(gradient, context.source), None


def move(tensor: Any, place: int) -> Any:
    """Return the tensor if it is on that place's device, and otherwise a copy there."""
    if max(place_of(tensor), HOST) == max(place, HOST):
        return tensor
    if tensor.requires_grad and torch.is_grad_enabled():
        return ToCopy.apply(tensor, place)
    return _copy_to(tensor, place)


def _device(tensor: Any) -> Any:
    place = place_of(tensor)
    if place >= 0:
        return device_for(place)
    return _real_device(tensor)


def _to(tensor: Any, *arguments: Any, **keywords: Any) -> Any:
    if arguments and isinstance(arguments[0], torch.Tensor):
        other = arguments[0]
        arguments = (other.device, other.dtype, *arguments[1:])
    if arguments and not isinstance(arguments[0], (torch.dtype, type)):
        device = arguments[0]
        arguments = arguments[1:]
    elif keywords.get("device") is not None:
        device = keywords.pop("device")
    else:
        return _Base.to(tensor, *arguments, **keywords)

    if device is not None:
        device = devices.parse(device)
    if device is None or device.type not in _SIMULATED_TYPES:
        return _Base.to(tensor, device, *arguments, **keywords)
    place = place_for(device)
    return move(_Base.to(tensor, devices.CPU, *arguments, **keywords), place)


def _cuda(tensor: Any, device: Any = None, *arguments: Any, **keywords: Any) -> Any:
    return _to(tensor, device_for(devices.index_of(device)), None, *arguments, **keywords)


def _cpu(tensor: Any, **keywords: Any) -> Any:
    return _to(tensor, devices.CPU, **keywords)


def _type(tensor: Any, dtype: Any = None, *arguments: Any, **keywords: Any) -> Any:
    """Return the name of a tensor's legacy type, or convert it. Such a type names a device too."""
    if dtype is None:
        name = _Base.type(tensor)
        return name.replace("torch.", "torch.cuda.") if place_of(tensor) >= 0 else name
    if isinstance(dtype, torch.dtype):
        return _Base.type(tensor, dtype, *arguments, **keywords)
    cpu_type, is_cuda = legacy_types.parse(dtype)
    converted = _Base.type(tensor, cpu_type, *arguments, **keywords)
    if not is_cuda:
        return move(converted, HOST)
    return converted if place_of(converted) >= 0 else move(converted, devices.current())


def _numpy(tensor: Any, *, force: bool = False) -> Any:
    if place_of(tensor) >= 0 and not force:
        raise TypeError(
            f"can't convert {_device(tensor)} device type tensor to numpy. "
            "Use Tensor.cpu() to copy the tensor to host memory first."
        )
    return _Base.numpy(move(tensor, HOST), force=force)


def _pin_memory(tensor: Any, device: Any = None) -> Any:
    place = place_of(tensor)
    if place >= 0:
        raise RuntimeError(f"cannot pin '{_type(tensor)}' only dense CPU tensors can be pinned")
    devices.initialize()
    return tensor if place == PINNED else _copy_to(tensor, PINNED)


def _from_data(construct: Callable[..., Any], device: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    """Call a function such as `torch.tensor`, which moves its result to the device without the dispatcher."""
    if device is not None:
        device = devices.parse(device)
    is_pinned = keywords.pop("pin_memory", False)
    if device is None or device.type not in _SIMULATED_TYPES:
        tensor = construct(*arguments, device=device, **keywords)
    else:
        needs_gradient = keywords.pop("requires_grad", False)
        tensor = move(construct(*arguments, device=devices.CPU, **keywords), place_for(device))
        if needs_gradient:
            tensor.requires_grad_()
    if is_pinned:
        set_place(tensor, PINNED)
    return tensor


def _replace_constructor(name: str) -> None:
    construct = getattr(torch, name)

    @functools.wraps(construct)
    def simulated(*arguments: Any, device: Any = None, **keywords: Any) -> Any:
        if device is None and torch._C._len_torch_function_stack():
            # Such a mode may be `with torch.device("cuda")`.
            default = torch.empty(0).device
            device = default if default.type == "cuda" else None
        return _from_data(construct, device, arguments, keywords)

    setattr(torch, name, simulated)
    torch.jit._builtins._register_builtin(simulated, f"aten::{name}")


def _new_tensor(tensor: Any, *arguments: Any, device: Any = None, **keywords: Any) -> Any:
    device = _device(tensor) if device is None else device
    return _from_data(_Base.new_tensor, device, (tensor, *arguments), keywords)


def _new(tensor: Any, *arguments: Any, device: Any = None, **keywords: Any) -> Any:
    place = place_of(tensor) if device is None else place_for(devices.parse(device))
    return move(_Base.new(tensor, *arguments, **keywords), place)


_METHODS: dict[str, Callable[..., Any]] = {
    "to": _to,
    "cuda": _cuda,
    "cpu": _cpu,
    "type": _type,
    "type_as": lambda tensor, other: _to(tensor, other),
    "numpy": _numpy,
    "new": _new,
    "new_tensor": _new_tensor,
    "pin_memory": _pin_memory,
    "is_pinned": lambda tensor, device=None: place_of(tensor) == PINNED,
    "get_device": lambda tensor: max(place_of(tensor), HOST),
    "record_stream": lambda tensor, stream: None,
}
_PROPERTIES: dict[str, Callable[..., Any]] = {
    "device": _device,
    "is_cuda": lambda tensor: place_of(tensor) >= 0,
    "is_cpu": lambda tensor: _device(tensor).type == "cpu",
}


def _overridable(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Let subclasses, such as ShardedTensor, take over a method or property, as they can with torch's own."""

    def method(tensor: Any, *arguments: Any, **keywords: Any) -> Any:
        if not has_torch_function_unary(tensor):
            return function(tensor, *arguments, **keywords)
        public = getattr(torch.Tensor, name)
        if isinstance(public, property):
            public = public.__get__
        return handle_torch_function(public, (tensor,), tensor, *arguments, **keywords)

    method.__name__ = name
    method.__qualname__ = f"Tensor.{name}"
    method.__module__ = "torch"
    return method


def _make_wrapper_subclass(*arguments: Any, **keywords: Any) -> Any:
    """Make a wrapper, such as a DTensor. If C++ saw it on a GPU, autograd would ask the driver for streams."""
    device = keywords.get("device")
    if device is None or devices.parse(device).type != "cuda":
        return _Base._make_wrapper_subclass(*arguments, **keywords)
    wrapper = _Base._make_wrapper_subclass(*arguments, **{**keywords, "device": devices.CPU})
    with torch._C.DisableTorchFunction():
        wrapper.untyped_storage()._simulated_place = devices.index_of(device)
    return wrapper


def _new_storage(storage_class: Any, *arguments: Any, **keywords: Any) -> Any:
    place = HOST
    if keywords.get("device") is not None and devices.parse(keywords["device"]).type == "cuda":
        place = devices.index_of(keywords.pop("device"))
    storage = torch._C.StorageBase.__new__(storage_class, *arguments, **keywords)
    storage._simulated_place = place
    return storage


def _storage_device(storage: Any) -> Any:
    if storage._simulated_place >= 0:
        return device_for(storage._simulated_place)
    return _real_storage_device(storage)


def _parse_to(parse: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Read the arguments of `Module.to`."""
    if arguments and isinstance(arguments[0], torch.Tensor):
        arguments = (arguments[0].device, arguments[0].dtype, *arguments[1:])
    elif arguments and isinstance(arguments[0], int):
        arguments = (devices.parse(arguments[0]), *arguments[1:])
    elif isinstance(keywords.get("device"), int):
        keywords["device"] = devices.parse(keywords["device"])
    return parse(*arguments, **keywords)


def _group_by_device(group: Callable[..., Any], lists: Any, with_indices: Any = None) -> Any:
    """Group tensors for the `foreach` kernels. torch's own function groups them by dtype, but sees only one device."""
    grouped: dict[Any, Any] = {}
    for (_, dtype), (members, indices) in group(lists, True).items():
        for position, first in enumerate(members[0]):
            new_members, new_indices = grouped.setdefault((_device(first), dtype), ([[] for _ in members], []))
            for new_list, old_list in zip(new_members, members):
                new_list += old_list[position : position + 1]
            if with_indices:
                new_indices.append(indices[position])
    return grouped


def install() -> None:
    # torch lists its constructors once, and `with torch.device(...)` must find the real ones there.
    from torch.utils import _device as default_device

    default_device._device_constructors()
    for name in ("tensor", "as_tensor", "asarray"):
        _replace_constructor(name)
    allowed_before_initialization = torch.nn.parameter.UninitializedTensorMixin._allowed_methods
    for name, function in _METHODS.items():
        method = _overridable(name, function)
        if getattr(torch.Tensor, name) in allowed_before_initialization:
            allowed_before_initialization.append(method)
        setattr(torch.Tensor, name, method)
    for name, function in _PROPERTIES.items():
        setattr(torch.Tensor, name, property(_overridable(name, function)))
    torch.Tensor._make_wrapper_subclass = staticmethod(_make_wrapper_subclass)
    torch.UntypedStorage.__new__ = staticmethod(_new_storage)
    torch.UntypedStorage.device = property(_storage_device)
    wrap(torch._C._nn, "_parse_to", _parse_to)
    wrap(torch._C, "_group_tensors_by_device_and_dtype", _group_by_device)
