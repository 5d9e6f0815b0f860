"""Summarise one process's part of a tensor, in a way that does not depend on how the tensor is sharded.

The whole tensor is read as a matrix X, with a row for each index of its first dimension. Projection k is u_k·X·v_k,
where the entries of u_k and v_k are pseudo-random, and follow from the row's or the column's number alone.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any, Iterator, NamedTuple, Sequence

import torch

PROJECTIONS = 8
# At most 8 MiB of a tensor is copied at a time.
_MAX_SIDE = 1 << 13
_MAX_ELEMENTS = 1 << 20
_ROW_SALT = 1
_COLUMN_SALT = 0x3C6EF372
_MASK = 0xFFFFFFFF
# The root mean square of numbers that are spread evenly from 0.5 to 1.5.
_COEFFICIENT_SIZE = math.sqrt(13 / 12)


class Block(NamedTuple):
    """Some entries of the matrix, with the numbers of their rows and columns."""

    values: Any
    rows: Sequence[int]
    columns: Sequence[int]


@functools.lru_cache(maxsize=64)
def _coefficients(numbers: Sequence[int], salt: int) -> Any:
    """Return a row of coefficients for each number. They come from a hash, so every release of torch gives the same."""
    indices = torch.tensor(numbers, dtype=torch.int64, device="cpu")
    bits = (indices[:, None] * PROJECTIONS + torch.arange(PROJECTIONS, device="cpu") + salt) & _MASK
    for _ in range(3):
        bits = ((bits ^ (bits >> 16)) * 0x45D9F3B) & _MASK
    signs = (bits >> 31) * 2 - 1
    sizes = 0.5 + (bits & 0xFFFFFF).double() / 0x1000000
    return signs * sizes / _COEFFICIENT_SIZE


def _column_count(shape: Sequence[int]) -> int:
    return math.prod(shape[1:])


def blocks_of_grid(tensor: Any, shape: Sequence[int], indices: list[Sequence[int]]) -> list[Block]:
    """Place a part that has these indices in each dimension of the whole tensor."""
    if not tensor.numel():
        return []
    rows = indices[0] if indices else range(1)
    columns: Sequence[int] = range(_column_count(shape))
    if tensor.shape[1:] != tuple(shape[1:]):
        strides = [math.prod(shape[dimension + 1 :]) for dimension in range(1, len(shape))]
        offsets = [[index * stride for index in own] for own, stride in zip(indices[1:], strides)]
        columns = tuple(map(sum, itertools.product(*offsets)))
    return [Block(tensor.reshape(len(rows), len(columns)), rows, columns)]


def blocks_of_slice(flat: Any, shape: Sequence[int], start: int) -> list[Block]:
    """Place a part that is a slice of the flattened tensor. Its first and its last row may be incomplete."""
    width = _column_count(shape)
    blocks = []
    while flat.numel():
        row, column = divmod(start, width)
        columns = range(column, min(width, column + flat.numel()))
        row_count = flat.numel() // width if len(columns) == width else 1
        size = row_count * len(columns)
        blocks.append(Block(flat[:size].reshape(row_count, len(columns)), range(row, row + row_count), columns))
        flat = flat[size:]
        start += size
    return blocks


def _small_blocks(block: Block) -> Iterator[Block]:
    width = min(len(block.columns), _MAX_SIDE)
    height = min(_MAX_ELEMENTS // width, _MAX_SIDE)
    for top in range(0, len(block.rows), height):
        for left in range(0, len(block.columns), width):
            rows = slice(top, top + height)
            columns = slice(left, left + width)
            yield Block(block.values[rows, columns], block.rows[rows], block.columns[columns])


def summarise(blocks: list[Block], scale: float = 1.0) -> dict[str, Any]:
    """Return the projections of these blocks, and the sum of their squares, after multiplying them by `scale`."""
    projections = [0.0] * PROJECTIONS
    square_sum = 0.0
    for block in itertools.chain.from_iterable(map(_small_blocks, blocks)):
        values = block.values.cpu().double()
        by_row = (values @ _coefficients(block.columns, _COLUMN_SALT)) * _coefficients(block.rows, _ROW_SALT)
        projections = [total + scale * added for total, added in zip(projections, by_row.sum(0).tolist())]
        norm = scale * values.norm().item()
        square_sum += norm * norm
    return {"projections": projections, "square_sum": square_sum}
