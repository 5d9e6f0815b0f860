"""List what this process holds of each trained parameter: plainly, or under DDP, FSDP1, FSDP2 or DeepSpeed's ZeRO."""

from __future__ import annotations

from typing import Any, Iterator

import torch

from .models import FSDP1, NamedModule, is_a, walk
from .pieces import LocalParameter, Unobservable

# Under FSDP1 and ZeRO, ranks that hold the same slice are replicas.
_ALL_RANKS = "all"


def _replicas_under_ddp(part: NamedModule, parameter: Any) -> str | None:
    ddp = part.ddp
    if ddp is None:
        return None
    is_synchronised = any(parameter is own for own in ddp._module_parameters)
    # A step inside `no_sync` is meant to be local, as in local SGD.
    if not is_synchronised or not ddp.require_backward_grad_sync:
        return f"only {torch.distributed.get_rank()}"
    return str(torch.distributed.get_process_group_ranks(ddp.process_group))


def _named_parameters(model: Any, seen: set[int]) -> Iterator[tuple[str, NamedModule, Any]]:
    """Yield each trainable parameter that is not in `seen` yet, under its first name."""
    for part in walk(model):
        for name, parameter in part.module._parameters.items():
            if parameter is not None and parameter.requires_grad and id(parameter) not in seen:
                seen.add(id(parameter))
                yield part.prefix + name, part, parameter


def _of_fsdp1(model: Any, optimized: set[int], seen: set[int]) -> Iterator[LocalParameter]:
    """Yield the slices of FSDP1's flat parameters, and add all that FSDP1 manages to `seen`."""
    parts = list(walk(model))
    prefixes = {id(part.module): part.prefix for part in reversed(parts)}
    for part in parts:
        handle = part.module._handle if is_a(part.module, FSDP1) else None
        if handle is None or id(handle.flat_param) in seen:
            continue
        flat = handle.flat_param
        originals = flat._params or [flat] * len(flat._param_infos)
        seen.update(map(id, (flat, *originals)))
        if any(extension is not None for extension in flat._param_extensions):
            raise Unobservable("FSDP1 is combined with tensor parallelism")
        for info, shape, shard, original in zip(flat._param_infos, flat._shapes, flat._shard_param_infos, originals):
            if not shard.in_shard or not original.requires_grad:
                continue
            own = slice(shard.offset_in_shard, shard.offset_in_shard + shard.numel_in_shard)
            gradient = original.grad
            if original is flat and gradient is not None:
                gradient = gradient[own]
            yield LocalParameter(
                name=prefixes[id(info.module)] + info.param_name,
                shape=tuple(shape),
                weight=flat._local_shard[own],
                gradient=gradient,
                is_optimized=id(original) in optimized,
                start=shard.intra_param_start_idx,
                replicas=_ALL_RANKS,
            )


def of_models(models: list[Any], optimized: list[Any]) -> list[LocalParameter]:
    """Return the parameters of these models, and those of the optimizer's that belong to none."""
    optimized_ids = set(map(id, optimized))
    seen: set[int] = set()
    found: list[LocalParameter] = []
    for model in models:
        own = list(_of_fsdp1(model, optimized_ids, seen))
        for name, part, parameter in _named_parameters(model, seen):
            plain = LocalParameter(
                name, tuple(parameter.shape), parameter, parameter.grad, id(parameter) in optimized_ids
            )
            own.append(plain._replace(replicas=_replicas_under_ddp(part, parameter)))
        if {parameter.name for parameter in own} & {parameter.name for parameter in found}:
            own = [parameter._replace(name=f"{parameter.name} of model {models.index(model) + 1}") for parameter in own]
        found += own

    loose = [parameter for parameter in optimized if parameter.requires_grad and id(parameter) not in seen]
    if any(parameter.grad is None for parameter in loose):
        # The optimizer holds stale parameters, so it cannot say which of the model's are being trained.
        found = [parameter._replace(is_optimized=True) for parameter in found]
    for number, parameter in enumerate(loose, 1):
        if parameter.grad is not None:
            name = f"parameter {number}"
            found.append(LocalParameter(name, tuple(parameter.shape), parameter, parameter.grad, is_optimized=True))
    return found


def _zero_slice(engine: Any, parameter: Any) -> tuple[Any, slice, int] | None:
    """Return ZeRO's flat float32 partition that has a part of this parameter, where, and which part that is."""
    zero = engine.optimizer
    if hasattr(parameter, "ds_numel"):
        position = zero.grad_position.get(zero.get_param_id(parameter))
        if not position:
            return None
        group, offset, length = position
        start = length * torch.distributed.get_rank(zero.dp_process_group)
        length = max(0, min(length, parameter.ds_numel - start))
        return zero.fp32_partitioned_groups_flat[group], slice(offset, offset + length), start
    mapping = getattr(parameter, "_hp_mapping", None)
    if not mapping:
        return None
    partitions = getattr(zero, "single_partition_of_fp32_groups", None) or zero.fp32_groups_flat_partition
    address = mapping.hp_fragment_address
    own = slice(address.start, address.start + address.numel)
    return partitions[mapping.param_group_index], own, mapping.lp_fragment_address.start


def is_partitioned(engine: Any) -> bool:
    """Say whether a DeepSpeed engine gives its optimizer flat partitions, and not the model's parameters."""
    return engine.zero_optimization() or is_a(engine.optimizer, "BF16_Optimizer")


def of_zero(engine: Any, optimized: list[Any]) -> list[LocalParameter]:
    """Return the parameters in the optimizer's partitions. ZeRO calls the optimizer once for each partition."""
    found = []
    for name, _, parameter in _named_parameters(engine, set()):
        located = _zero_slice(engine, parameter)
        if not located:
            continue
        partition, own, start = located
        if any(partition is stepped for stepped in optimized):
            shape = tuple(getattr(parameter, "ds_shape", parameter.shape))
            weight = partition.detach()[own]
            found.append(LocalParameter(name, shape, weight, partition.grad[own], True, start, _ALL_RANKS))
    return found
