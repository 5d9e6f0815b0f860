"""Copies between the GPUs of one process, for `DataParallel` and for DDP's inputs. torch has them only in C++."""

from __future__ import annotations

from typing import Any

import torch


def _broadcast(tensor: Any, devices: list[int]) -> list[Any]:
    return [tensor.cuda(device) for device in devices]


def _broadcast_coalesced(tensors: list[Any], devices: list[int], _buffer_size: int) -> list[list[Any]]:
    return [[tensor.cuda(device) for tensor in tensors] for device in devices]


def _scatter(tensor: Any, devices: list[int], chunk_sizes: list[int] | None, dim: int, _streams: Any) -> list[Any]:
    chunks = tensor.split(chunk_sizes, dim) if chunk_sizes else tensor.chunk(len(devices), dim)
    return [chunk.cuda(device) for chunk, device in zip(chunks, devices)]


def _gather(tensors: list[Any], dim: int, destination: int) -> Any:
    device = "cpu" if destination < 0 else destination
    return torch.cat([tensor.to(device) for tensor in tensors], dim)


def install() -> None:
    for function in (_broadcast, _broadcast_coalesced, _scatter, _gather):
        setattr(torch._C, function.__name__, function)
