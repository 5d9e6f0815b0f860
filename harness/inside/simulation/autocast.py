"""CUDA's autocast. The tensors are really on the CPU, so the two devices swap their settings.

The CPU's autocast leaves some operations alone that CUDA's converts. Those get kernels here.
"""

from __future__ import annotations

import functools
from typing import Any, Callable

import torch

from . import gaps
from .patching import names_in, replace
from .placement import place_of

# As in "CUDA Op-Specific Behavior" of torch.amp. A name is used only if this torch has CUDA's rule for it.
_TO_FLOAT32 = names_in("""
    acos asin cosh cosine_similarity cumprod cumsum dist erfinv exp expm1 group_norm layer_norm linalg_matrix_norm
    linalg_vector_norm log log10 log1p log2 log_softmax logsumexp norm pdist pow reciprocal renorm rms_norm rsqrt
    sinh softmax softplus sum tan upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d
    upsample_nearest2d upsample_nearest3d upsample_trilinear3d
""")
_TO_HALF = names_in("""
    addmv addr einsum gru_cell linalg_multi_dot lstm_cell mv rnn_relu_cell rnn_tanh_cell
""")
_TO_WIDEST = names_in("""
    addcdiv addcmul atan2 bilinear cross dot index_put scatter_add tensordot vdot
""")
_CONVERTIBLE = (torch.float16, torch.bfloat16, torch.float32)
_OTHER_DEVICE = {"cuda": "cpu", "cpu": "cuda"}
_SETTINGS = ("is_autocast_enabled", "set_autocast_enabled", "get_autocast_dtype", "set_autocast_dtype")
_real = {name: getattr(torch, name) for name in _SETTINGS}
_AUTOCAST_KEY = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastCPU)


def _is_convertible(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype in _CONVERTIBLE and place_of(value) >= 0


def _converted(value: Any, dtype: Any) -> Any:
    if isinstance(value, list):
        return [_converted(member, dtype) for member in value]
    return value.to(dtype) if _is_convertible(value) else value


def _half_type(_arguments: Any) -> Any:
    return torch.get_autocast_dtype("cuda")


def _widest_type(arguments: Any) -> Any:
    if any(_is_convertible(value) and value.dtype == torch.float32 for value in arguments):
        return torch.float32
    return _half_type(arguments)


def _kernel(operator: Any, choose_type: Callable[[Any], Any], *arguments: Any, **keywords: Any) -> Any:
    with torch._C._ExcludeDispatchKeyGuard(_AUTOCAST_KEY):
        dtype = choose_type(arguments)
        return operator(*(_converted(value, dtype) for value in arguments), **keywords)


@functools.lru_cache(maxsize=None)
def _register_kernels() -> Any:
    """Register the kernels on first use. The cache keeps the library alive, and so the kernels."""
    library = torch.library.Library("aten", "IMPL")
    rules = {
        **dict.fromkeys(_TO_FLOAT32, lambda _: torch.float32),
        **dict.fromkeys(_TO_HALF, _half_type),
        **dict.fromkeys(_TO_WIDEST, _widest_type),
    }
    registered_for = torch._C._dispatch_get_registrations_for_dispatch_key
    for full_name in set(registered_for("AutocastCUDA")) - set(registered_for("AutocastCPU")):
        namespace, _, name_and_overload = full_name.partition("::")
        name, _, overload = name_and_overload.partition(".")
        if namespace == "aten" and name in rules:
            operator = getattr(getattr(torch.ops.aten, name), overload or "default")
            library.impl(operator, functools.partial(_kernel, operator, rules[name]), "AutocastCPU")
    return library


def _is_enabled(device_type: str = "cuda") -> Any:
    return _real["is_autocast_enabled"](_OTHER_DEVICE.get(device_type, device_type))


def _set_enabled(*arguments: Any) -> None:
    device_type, enabled = arguments if len(arguments) > 1 else ("cuda", *arguments)
    if enabled and device_type == "cpu":
        gaps.report("the CPU's autocast beside a GPU")
    if enabled and device_type == "cuda":
        _register_kernels()
    _real["set_autocast_enabled"](_OTHER_DEVICE.get(device_type, device_type), enabled)


def _get_dtype(device_type: str) -> Any:
    return _real["get_autocast_dtype"](_OTHER_DEVICE.get(device_type, device_type))


def _set_dtype(device_type: str, dtype: Any) -> None:
    _real["set_autocast_dtype"](_OTHER_DEVICE.get(device_type, device_type), dtype)


def set_defaults() -> None:
    """Give this thread each device's default type."""
    _set_dtype("cuda", torch.float16)
    _set_dtype("cpu", torch.bfloat16)


def install() -> None:
    functions: dict[str, Callable[..., Any]] = {
        "is_autocast_enabled": _is_enabled,
        "set_autocast_enabled": _set_enabled,
        "get_autocast_dtype": _get_dtype,
        "set_autocast_dtype": _set_dtype,
        "is_autocast_cpu_enabled": functools.partial(_is_enabled, "cpu"),
        "set_autocast_cpu_enabled": functools.partial(_set_enabled, "cpu"),
        "get_autocast_cpu_dtype": functools.partial(_get_dtype, "cpu"),
        "set_autocast_cpu_dtype": functools.partial(_set_dtype, "cpu"),
        "get_autocast_gpu_dtype": functools.partial(_get_dtype, "cuda"),
        "set_autocast_gpu_dtype": functools.partial(_set_dtype, "cuda"),
    }
    for name, function in functions.items():
        replace((torch,), name, function)
