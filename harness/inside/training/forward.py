"""Watch the forward passes between two steps: which model ran, on which samples, and in which precision."""

from __future__ import annotations

from typing import Any

import torch

from ..events import MAX_SAMPLE_HASHES

_MAX_ELEMENTS_PER_SAMPLE = 256


def dtype_name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2]


def _sample_hashes(batch: Any) -> list[int]:
    """Hash each row of a batch, by integer arithmetic, which does not depend on the other rows."""
    rows = batch.detach().reshape(len(batch), -1)
    stride = 1 + rows.shape[1] // _MAX_ELEMENTS_PER_SAMPLE
    octets = rows[:, ::stride].cpu().clone(memory_format=torch.contiguous_format).view(torch.uint8).long()
    factors = (torch.arange(1, octets.shape[1] + 1, device="cpu") ** 3 * 0x9E3779B1) & 0xFFFFFFFF
    hashes: list[int] = (octets * factors).sum(1).tolist()
    return hashes


def _autocast_dtypes() -> set[str]:
    dtypes = set()
    if torch.is_autocast_enabled():
        dtypes.add(torch.get_autocast_dtype("cuda"))
    if torch.is_autocast_enabled("cpu"):
        dtypes.add(torch.get_autocast_dtype("cpu"))
    return set(map(dtype_name, dtypes))


class ForwardPasses:
    """What has run with gradients since the last step. The samples are the inputs of the first layer that ran."""

    def __init__(self) -> None:
        self.first_layer: Any = None
        self.dtypes: set[str] = set()
        self._sample_forms: set[str] = set()
        self._sample_hashes: list[int] = []

    def add_call(self, module: Any, inputs: tuple[Any, ...]) -> None:
        weight = vars(module).get("weight", next(iter(module._parameters.values()), None))
        if weight is None:
            return
        self.dtypes |= _autocast_dtypes()
        if isinstance(weight, torch.Tensor):
            self.dtypes.add(dtype_name(weight.dtype))
        if self.first_layer is None and not module._modules:
            self.first_layer = module
        if module is self.first_layer and inputs:
            self._add_samples(inputs[0])

    def _add_samples(self, batch: Any) -> None:
        if type(batch) is not torch.Tensor or batch.dim() == 0 or not batch.numel() or batch.is_meta:
            self._sample_forms.add("")
            return
        self._sample_forms.add(f"{dtype_name(batch.dtype)}{list(batch.shape[1:])}")
        self._sample_hashes = sorted({*self._sample_hashes, *_sample_hashes(batch)})[:MAX_SAMPLE_HASHES]

    def describe_samples(self) -> dict[str, Any]:
        """Hashes can be compared only between samples of one form. Padding, for example, changes both."""
        form = min(self._sample_forms) if len(self._sample_forms) == 1 else ""
        return {"sample_form": form, "sample_hashes": self._sample_hashes}
