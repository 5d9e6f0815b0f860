"""Describe the piece of a weight or gradient that this process holds. See `Piece` in base/model/training.py."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Sequence

from . import sketch


class Unobservable(Exception):
    """The training is of a kind that cannot be recorded. The message says which."""


class LocalParameter(NamedTuple):
    """What this process holds of one of the model's parameters."""

    name: str
    shape: tuple[int, ...]
    """The shape of the whole parameter."""
    weight: Any
    gradient: Any
    is_optimized: bool
    """Whether the present step is about its gradient."""
    start: int | None = None
    """If the tensors are slices of the flattened parameter, where they begin."""
    replicas: str | None = None
    """Names the ranks on which a wrapper keeps it the same. None if no wrapper says so."""


def _chunk(indices: Sequence[int], count: int, position: int) -> Sequence[int]:
    """Cut as `torch.chunk` does."""
    size = math.ceil(len(indices) / count)
    return indices[position * size : (position + 1) * size]


def _shard_indices(indices: Sequence[int], placement: Any, count: int, position: int) -> Sequence[int]:
    # FSDP2 gives this to a dimension that tensor parallelism has already split.
    split_factor = getattr(placement, "split_factor", None)
    if not split_factor:
        return _chunk(indices, count, position)
    splits = [_chunk(indices, split_factor, number) for number in range(split_factor)]
    return tuple(index for split in splits for index in _chunk(split, count, position))


def _describe_dtensor(tensor: Any, scale: float) -> dict[str, Any]:
    mesh = tensor.device_mesh
    local = tensor._local_tensor
    indices: list[Sequence[int]] = [range(length) for length in tensor.shape]
    part = []
    size = float(local.numel())
    for placement, count, position in zip(tensor.placements, mesh.shape, mesh.get_coordinate()):
        if placement.is_replicate():
            continue
        part.append(f"{placement}:{position}")
        if hasattr(placement, "dim"):
            indices[placement.dim] = _shard_indices(indices[placement.dim], placement, count, position)
        elif getattr(placement, "reduce_op", None) in ("sum", "avg"):
            # Each rank holds one term of a sum.
            size /= count
            scale /= count if placement.reduce_op == "avg" else 1
        else:
            raise Unobservable(f"a DTensor has the placement {placement}")
    if local.numel() and tuple(local.shape) != tuple(map(len, indices)):
        raise Unobservable(f"the shards of a DTensor do not follow from its placements {tensor.placements}")
    return {
        "part": " ".join(part),
        "size": size,
        "replicas": str(mesh.mesh.flatten().tolist()),
        **sketch.summarise(sketch.blocks_of_grid(local, tensor.shape, indices), scale),
    }


def _describe_plain(parameter: LocalParameter, tensor: Any, scale: float) -> dict[str, Any]:
    if tensor.is_sparse:
        tensor = tensor.to_dense()
    if parameter.start is None:
        part = ""
        blocks = sketch.blocks_of_grid(tensor, parameter.shape, [range(length) for length in parameter.shape])
    else:
        part = f"from {parameter.start}"
        blocks = sketch.blocks_of_slice(tensor.reshape(-1), parameter.shape, parameter.start)
    return {"part": part, "size": tensor.numel(), "replicas": parameter.replicas, **sketch.summarise(blocks, scale)}


def describe(parameter: LocalParameter, tensor: Any, scale: float = 1.0) -> dict[str, Any]:
    """Describe a parameter's weight or gradient. A gradient that is None counts as zero."""
    if tensor is None:
        return {**describe(parameter, parameter.weight), **sketch.summarise([])}
    if tensor.is_meta or not tensor.is_floating_point():
        raise Unobservable(f"{parameter.name} holds no real numbers")
    tensor = tensor.detach()
    is_dtensor = hasattr(tensor, "placements")
    piece = _describe_dtensor(tensor, scale) if is_dtensor else _describe_plain(parameter, tensor, scale)
    return {"name": parameter.name, "shape": parameter.shape, **piece}
