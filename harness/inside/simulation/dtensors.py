"""What DTensor can do only on a GPU: draw random numbers for a shard, and compute attention on sharded heads."""

from __future__ import annotations

import functools
from typing import Any

import torch

from .. import hooks
from . import devices, gaps

CPU_ATTENTION = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu.default
_CPU_ATTENTION_BACKWARD = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward.default
_BATCH_AND_HEADS = (0, 1)


def _draw_for_shard(start: int, end: int, operator: Any, *arguments: Any, **keywords: Any) -> Any:
    """Run a random operation at this shard's offset, and leave the generator at the end of the whole tensor."""
    generator = torch.cuda.default_generators[devices.current()]
    offset = generator.get_offset()
    generator.set_offset(offset + start)
    try:
        return operator(*arguments, **keywords)
    finally:
        generator.set_offset(offset + end)


def _attention_shardings(output_count: int, *arguments: Any, attn_mask: Any = None, **_keywords: Any) -> list[Any]:
    """List the placements of the outputs and inputs that need no communication, as for CUDA's attention."""
    from torch.distributed.tensor import Replicate, Shard

    shardings = []
    for dimension in (None, *_BATCH_AND_HEADS):
        placement = Replicate() if dimension is None else Shard(dimension)
        inputs = [placement if hasattr(argument, "placements") else None for argument in arguments]
        if attn_mask is not None:
            is_broadcast = dimension is None or attn_mask.ndim < 4 or attn_mask.shape[dimension] == 1
            inputs.append(Replicate() if is_broadcast else placement)
        shardings.append(([placement] * output_count, inputs))
    return shardings


@functools.lru_cache(maxsize=None)
def register_attention() -> None:
    """Tell DTensor how to shard the CPU's attention. This waits for the first call, since the import is slow."""
    try:
        from torch.distributed.tensor.experimental import register_sharding
    except ImportError:
        gaps.refuse("attention on a DTensor, before torch 2.5")
    for operator in (CPU_ATTENTION, _CPU_ATTENTION_BACKWARD):
        register_sharding(operator)(functools.partial(_attention_shardings, len(operator._schema.returns)))


def install() -> None:
    # torch's own function is a higher-order operator, which a dispatch mode cannot pass on.
    hooks.after_import(
        "torch.distributed.tensor._dispatch", lambda module: setattr(module, "run_dtensor_rng_op", _draw_for_shard)
    )
