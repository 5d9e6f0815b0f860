"""NCCL. A process group that asks for it gets gloo under NCCL's name, with calls adapted where the two differ."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable
from weakref import WeakSet

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

from . import devices
from .patching import constant, replace, wrap
from .placement import HOST, PINNED, place_of

_NCCL_VERSION = (2, 27, 5)
# The groups that have no backend for the CPU.
_gpu_only_groups: WeakSet[Any] = WeakSet()
_INPUT_NAMES = ("tensors", "input", "inputs", "input_tensor", "input_tensors")


# The reductions of a process group, each with the position of its inputs. Their names differ between releases.
_REDUCTIONS = {
    "allreduce": 0,
    "allreduce_coalesced": 0,
    "reduce_scatter": 1,
    "_reduce_scatter_base": 1,
    "reduce_scatter_single": 1,
    "reduce_scatter_tensor_coalesced": 1,
    "reduce_scatter_single_coalesced": 1,
}


class SimulatedNccl:
    """Takes the place of NCCL's class in torch's CPU build. No group is one, and its options have no effect."""

    class Options:
        """Takes any settings."""

        def __init__(self, **settings: Any) -> None:
            vars(self).update(settings)


def _new_group(create: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Take the place of the function through which torch creates every process group."""
    call = inspect.signature(create).bind(*arguments, **keywords)
    backend = call.arguments["backend"]
    configuration = c10d.BackendConfig(backend)
    backend_by_device = configuration.get_device_backend_map()
    # A group with a device would be split by NCCL's own means.
    call.arguments.pop("device_id", None)
    if "nccl" not in backend_by_device.values():
        return create(*call.args, **call.kwargs)

    call.arguments["backend"] = dist.Backend("gloo")
    call.arguments.pop("backend_options", None)
    call.arguments.pop("pg_options", None)
    group, store = create(*call.args, **call.kwargs)
    if isinstance(group, dist.ProcessGroup):
        c10d._world.pg_map[group] = (backend, store)
        c10d._world.pg_backend_config[group] = str(configuration)
        if "cpu" not in backend_by_device:
            _gpu_only_groups.add(group)
    return group, store


def _each_tensor(function: Callable[[Any], Any], value: Any) -> Any:
    """Apply a function to a tensor, or to each one in nested lists."""
    if isinstance(value, list):
        return [_each_tensor(function, member) for member in value]
    return function(value)


def _refuse_host_tensor(tensor: Any) -> None:
    if place_of(tensor) in (HOST, PINNED):
        raise RuntimeError("No backend type associated with device type cpu")


def _flattened(tensor: Any) -> Any:
    if not tensor.is_contiguous():
        raise ValueError("Tensors must be contiguous")
    return tensor.view(-1)


def _count_only_elements(name: str, arguments: dict[str, Any]) -> None:
    """Remove the shapes from a call. NCCL only counts elements, where gloo compares shapes."""
    if name in ("_allgather_base_", "_reduce_scatter_base_"):
        arguments["output_tensor"] = _flattened(arguments["output_tensor"])
        arguments["input_tensor"] = _flattened(arguments["input_tensor"])
    elif name in ("allgather_into_tensor_coalesced_", "reduce_scatter_tensor_coalesced_"):
        arguments["outputs"] = _each_tensor(_flattened, arguments["outputs"])
        arguments["inputs"] = _each_tensor(_flattened, arguments["inputs"])
    elif name == "allgather_":
        source = arguments["input_tensors"][0]

        def like_source(output: Any) -> Any:
            fits = output.numel() == source.numel() and output.is_contiguous()
            return output.view(source.shape) if fits else output

        arguments["output_tensors"] = _each_tensor(like_source, arguments["output_tensors"])


def _divided(inputs: Any, group: Any, *, in_place: bool) -> Any:
    """Divide the inputs of an average, as NCCL does before it sums floats. Return None if they are integers."""
    first = inputs
    while isinstance(first, list):
        first = first[0]
    if not first.is_floating_point():
        return None
    divide = torch.Tensor.div_ if in_place else torch.Tensor.div
    with torch.no_grad():
        return _each_tensor(lambda tensor: divide(tensor, group.size()), inputs)


def _average_by_sum(
    input_position: int, method: Callable[..., Any], group: Any, *arguments: Any, **keywords: Any
) -> Any:
    """Call a reduction of a process group. Older releases of gloo have no average."""
    options: Any = keywords.get("opts", arguments[-1] if arguments else None)
    if _is_nccl(group) and hasattr(options, "reduceOp") and options.reduceOp == dist.ReduceOp.AVG:
        inputs = _divided(arguments[input_position], group, in_place=input_position == 0)
        if inputs is not None:
            options.reduceOp = dist.ReduceOp.SUM
            arguments = (*arguments[:input_position], inputs, *arguments[input_position + 1 :])
    return method(group, *arguments, **keywords)


def _is_nccl(group: Any) -> bool:
    return "nccl" in c10d._world.pg_backend_config.get(group, "")


def _group_of(arguments: dict[str, Any]) -> Any:
    group = arguments.get("process_group", arguments.get("group_name"))
    if isinstance(group, str):
        return c10d._resolve_process_group(group)
    if isinstance(group, torch.ScriptObject):
        return dist.ProcessGroup.unbox(group)
    return group


def call(operator: Any, positional: Any, keywords: dict[str, Any]) -> Any:
    """Run one of the dispatcher's collectives."""
    names = [argument.name for argument in operator._schema.arguments]
    arguments = {**dict(zip(names, positional)), **keywords}
    group = _group_of(arguments)
    if not _is_nccl(group):
        return operator(*positional, **keywords)

    name = operator._schema.name.partition("::")[2]
    if group in _gpu_only_groups:
        for input_name in arguments.keys() & _INPUT_NAMES:
            _each_tensor(_refuse_host_tensor, arguments[input_name])
    _count_only_elements(name, arguments)
    # Only the functional collectives, which DTensor uses, name their reduction in words.
    if isinstance(arguments.get("reduce_op"), str) and arguments["reduce_op"] == "avg":
        inputs = _divided(positional[0], group, in_place=name.endswith("_"))
        if inputs is not None:
            arguments.update({names[0]: inputs, "reduce_op": "sum"})
    return operator(**arguments)


def install() -> None:
    c10d._NCCL_AVAILABLE = True
    signature = inspect.signature(c10d._new_process_group_helper)
    wrap(c10d, "_new_process_group_helper", _new_group)
    # The recorder of collectives reads its arguments by name.
    c10d._new_process_group_helper.__signature__ = signature
    for name in ("ProcessGroupNCCL", "ProcessGroupCudaP2P"):
        vars(c10d).setdefault(name, SimulatedNccl)
    vars(dist).setdefault("ProcessGroupNCCL", SimulatedNccl)
    for name, input_position in _REDUCTIONS.items():
        if hasattr(dist.ProcessGroup, name):
            wrap(dist.ProcessGroup, name, functools.partial(_average_by_sum, input_position))
    real_device_types = dist.ProcessGroup._device_types

    def device_types(group: Any) -> Any:
        return [devices.Device("cuda")] if group in _gpu_only_groups else real_device_types.__get__(group)

    dist.ProcessGroup._device_types = property(device_types)
    from torch.cuda import nccl

    replace((nccl,), "version", constant(_NCCL_VERSION))
    # This is NCCL between the GPUs of one process. torch has a plain way to do the same.
    replace((nccl,), "is_available", constant(value=False))
