"""The global random generators of the libraries that a process has imported. A fork would otherwise repeat them."""

from __future__ import annotations

import sys


def describe() -> dict[str, str]:
    """Return the start of each generator's state, without drawing from it."""
    states = {}
    if "random" in sys.modules:
        states["random"] = repr(sys.modules["random"].getstate()[1][:4])
    if "numpy.random" in sys.modules:
        states["numpy"] = repr(sys.modules["numpy.random"].get_state()[1][:4])
    torch_generator = getattr(sys.modules.get("torch"), "default_generator", None)
    if torch_generator:
        states["torch"] = repr(torch_generator.initial_seed())
    return states


def reseed() -> None:
    """Seed each generator from the system, as its import does. Python reseeds `random` at every fork by itself."""
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    torch_generator = getattr(sys.modules.get("torch"), "default_generator", None)
    if torch_generator:
        torch_generator.seed()
    # Only simulated GPUs have generators here, since runs on real ones are not forked.
    for gpu_generator in getattr(sys.modules.get("torch.cuda"), "default_generators", ()):
        gpu_generator.seed()
