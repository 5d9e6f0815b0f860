"""Answer the questions of `torch.cuda` and `torch.accelerator` about the GPUs and their memory."""

from __future__ import annotations

import collections
from typing import Any, Callable

import torch

from . import devices, gaps
from .patching import constant, names_in, replace

_MEMORY_BYTES = 80 << 30
# That of an A100, which has bfloat16 and no float8.
_CAPABILITY = (8, 0)
_CUDA_VERSION_FOR_CPU_BUILDS = "12.8"
_DO_NOTHING = names_in("""
    synchronize empty_cache ipc_collect reset_peak_memory_stats reset_accumulated_memory_stats
    reset_max_memory_allocated reset_max_memory_cached set_sync_debug_mode _sleep
""")
_ACCELERATOR_DOES_NOTHING = names_in("""
    synchronizeDevice emptyCache emptyHostCache resetPeakStats resetAccumulatedStats
""")


class SimulatedDeviceProperties:
    """What `torch.cuda.get_device_properties` returns."""

    name = "Simulated GPU"
    gcnArchName = name
    major, minor = _CAPABILITY
    total_memory = _MEMORY_BYTES
    multi_processor_count = 108
    max_threads_per_multi_processor = 2048
    warp_size = 32
    is_integrated = 0
    is_multi_gpu_board = 0

    def __init__(self, device: Any = None) -> None:
        self.uuid = f"00000000-0000-0000-0000-{devices.index_of(device):012d}"


def _memory_stats(device: Any = None) -> Any:
    gaps.report_if_probe_asks("the GPU's memory use")
    return collections.defaultdict(int)


def _free_and_total_memory(device: Any = None) -> tuple[int, int]:
    gaps.report_if_probe_asks("the GPU's memory use")
    return _MEMORY_BYTES, _MEMORY_BYTES


def _set_device(device: Any) -> None:
    if not isinstance(device, int) or device >= 0:
        devices.exchange(torch.cuda._get_device_index(device))


def _call_now(function: Callable[[], Any], **_keywords: Any) -> None:
    function()


def _patch_torch_cuda() -> None:
    functions: dict[str, Callable[..., Any]] = {
        "is_available": lambda: devices.count() > 0,
        "device_count": devices.count,
        "init": devices.initialize,
        "_lazy_init": devices.initialize,
        "_lazy_call": _call_now,
        "current_device": devices.current,
        "set_device": _set_device,
        "_exchange_device": devices.exchange,
        "_maybe_exchange_device": devices.exchange,
        "get_device_properties": SimulatedDeviceProperties,
        "can_device_access_peer": constant(value=True),
        "is_current_stream_capturing": constant(value=False),
        "get_arch_list": lambda: ["sm_{}{}".format(*_CAPABILITY)],
        "get_allocator_backend": constant("native"),
        "memory_stats": _memory_stats,
        "memory_summary": constant(""),
        "mem_get_info": _free_and_total_memory,
        **dict.fromkeys(_DO_NOTHING, constant(None)),
    }
    for name, function in functions.items():
        submodules = [module for module in (torch.cuda.memory, torch.cuda.random) if hasattr(module, name)]
        replace((torch.cuda, *submodules), name, function)
    replace((torch._C,), "_cuda_clearCublasWorkspaces", constant(None))
    torch._C._cuda_getDeviceCount = devices.count
    torch._C._cuda_getDevice = devices.current
    torch._C._cuda_setDevice = _set_device
    for name in ("range_push", "range_pop", "range_start", "range_end", "mark"):
        replace((torch.cuda.nvtx,), name, constant(0))


def _patch_torch_accelerator() -> None:
    """Patch the functions beneath `torch.accelerator`, which came with torch 2.6."""
    cuda = devices.Device("cuda")
    torch._C._get_accelerator = constant(cuda)
    functions: dict[str, Callable[..., Any]] = {
        "getAccelerator": constant(cuda),
        "deviceCount": devices.count,
        "getDeviceIndex": devices.current,
        "setDeviceIndex": _set_device,
        "exchangeDevice": devices.exchange,
        "maybeExchangeDevice": devices.exchange,
        "isAllocatorInitialized": constant(value=False),
        "getMemoryInfo": _free_and_total_memory,
        **dict.fromkeys(_ACCELERATOR_DOES_NOTHING, constant(None)),
    }
    for name, function in functions.items():
        replace((torch._C,), f"_accelerator_{name}", function)
    accelerator_memory = getattr(getattr(torch, "accelerator", None), "memory", None)
    if accelerator_memory:
        replace((torch.accelerator, accelerator_memory), "memory_stats", _memory_stats)


def install() -> None:
    _patch_torch_cuda()
    _patch_torch_accelerator()
    torch.version.cuda = torch.version.cuda or _CUDA_VERSION_FOR_CPU_BUILDS
    torch.backends.cuda.is_built = constant(value=True)
    # Otherwise recurrent layers hand their weights to cuDNN.
    vars(torch.backends.cudnn)["is_acceptable"] = constant(value=False)
