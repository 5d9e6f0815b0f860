"""Random numbers on a GPU. As in CUDA, they leave the CPU's generator alone, and their state is a seed and an offset.

The numbers themselves are not CUDA's.
"""

from __future__ import annotations

import os
import struct
from typing import Any
from weakref import WeakValueDictionary

import torch

from . import devices
from .patching import with_constructor
from .placement import device_for

_CpuGenerator = torch.Generator
_STATE = struct.Struct("<Qq")
# CUDA's offsets are multiples of four, and DTensor relies on that.
_OFFSET_STEP = 4
# The seed of a new generator in torch.
_DEFAULT_SEED = 67280421310721
_MOST_GPUS = 64
# The dispatcher hands us a new Python object for a generator, so ours are found by the address of the C++ one.
_by_address: WeakValueDictionary[int, SimulatedGenerator] = WeakValueDictionary()


class SimulatedGenerator(_CpuGenerator):  # type: ignore[misc, valid-type]
    """A generator on a GPU. The CPU generator that it derives from is seeded anew for each operation."""

    def __new__(cls, device: Any) -> SimulatedGenerator:
        generator: SimulatedGenerator = super().__new__(cls)
        return generator

    def __init__(self, device: Any) -> None:
        self._device = device
        self.manual_seed(_DEFAULT_SEED)
        _by_address[self._cdata] = self

    @property
    def device(self) -> Any:
        return self._device

    def manual_seed(self, seed: int) -> SimulatedGenerator:
        self._seed = seed % 2**64
        self._offset = 0
        return self

    def seed(self) -> int:
        return self.manual_seed(int.from_bytes(os.urandom(6), "little")).initial_seed()

    def initial_seed(self) -> int:
        return self._seed

    def get_offset(self) -> int:
        return self._offset

    def set_offset(self, offset: int) -> SimulatedGenerator:
        self._offset = offset
        return self

    def get_state(self) -> Any:
        return torch.tensor(list(_STATE.pack(self._seed, self._offset)), dtype=torch.uint8, device="cpu")

    def set_state(self, state: Any) -> SimulatedGenerator:
        if getattr(state, "dtype", None) != torch.uint8 or state.is_cuda:
            raise TypeError("RNG state must be a torch.ByteTensor")
        if state.numel() != _STATE.size:
            raise RuntimeError("RNG state is wrong size")
        self._seed, self._offset = _STATE.unpack(bytes(state.tolist()))
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return SimulatedGenerator, (self._device,), vars(self)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        self.__dict__.update(attributes)

    def next_seed(self) -> int:
        """Return the CPU's seed for one operation, and advance."""
        self._offset += _OFFSET_STEP
        return hash((self._seed, self._offset))


def _call_with_generator(operator: Any, generator: Any, place: int, arguments: Any, keywords: dict[str, Any]) -> Any:
    simulated = _by_address.get(generator._cdata)
    found = "cuda" if simulated else "cpu"
    expected = device_for(place).type
    if found != expected:
        raise RuntimeError(f"Expected a '{expected}' device type for generator but found '{found}'")
    if simulated:
        _CpuGenerator.manual_seed(generator, simulated.next_seed())
    return operator(*arguments, **keywords)


def call(operator: Any, place: int, arguments: Any, keywords: dict[str, Any]) -> Any:
    """Run a random operation whose result will have this place."""
    for value in (*arguments, *keywords.values()):
        if isinstance(value, _CpuGenerator):
            return _call_with_generator(operator, value, place, arguments, keywords)
    if place < 0:
        return operator(*arguments, **keywords)
    cpu_state = torch.default_generator.get_state()
    torch.default_generator.manual_seed(torch.cuda.default_generators[place].next_seed())
    try:
        return operator(*arguments, **keywords)
    finally:
        torch.default_generator.set_state(cpu_state)


def _new_generator(device: Any = "cpu") -> Any:
    if device is not None and devices.parse(device).type == "cuda":
        return SimulatedGenerator(devices.parse(device))
    return _CpuGenerator(device)


def install() -> None:
    generators = tuple(SimulatedGenerator(device_for(index)) for index in range(_MOST_GPUS))
    for generator in generators:
        generator.seed()
    torch.cuda.default_generators = generators
    torch._C._accelerator_getDefaultGenerator = generators.__getitem__
    torch.Generator = with_constructor(_CpuGenerator, _new_generator)
