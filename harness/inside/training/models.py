"""Find the models that an optimizer trains, and name their modules as they are named without any wrapper."""

from __future__ import annotations

import gc
from typing import Any, Iterator, NamedTuple

import torch

DDP = "DistributedDataParallel"
FSDP1 = "FullyShardedDataParallel"
# These add a prefix, such as "module.", to every name.
_WRAPPERS = frozenset(
    (DDP, FSDP1, "DataParallel", "OptimizedModule", "ActivationWrapper", "DeepSpeedEngine", "_FabricModule")
)


def is_a(module: Any, class_name: str) -> bool:
    return any(parent.__name__ == class_name for parent in type(module).__mro__)


class NamedModule(NamedTuple):
    """A module of a model."""

    prefix: str
    """What the names of its parameters begin with, such as "layers.0."."""
    module: Any
    ddp: Any
    """The DistributedDataParallel around it, if there is one."""


def walk(module: Any, prefix: str = "", ddp: Any = None) -> Iterator[NamedModule]:
    """Yield a module and all below it."""
    if is_a(module, DDP):
        ddp = module
    yield NamedModule(prefix, module, ddp)
    is_wrapper = any(parent.__name__ in _WRAPPERS for parent in type(module).__mro__)
    for name, child in module._modules.items():
        if child is not None:
            yield from walk(child, prefix if is_wrapper else f"{prefix}{name}.", ddp)


def _outermost_modules() -> list[Any]:
    """Return every module in this process that is no part of another. An optimizer does not know its model."""
    modules = [item for item in gc.get_objects() if issubclass(type(item), torch.nn.Module)]
    modules = [module for module in modules if "_modules" in vars(module)]
    inner = {id(child) for module in modules for child in module._modules.values()}
    return [module for module in modules if id(module) not in inner]


def find_models(optimized: list[Any], first_layer: Any) -> list[Any]:
    """Return the models that have these parameters, in the parameters' order.

    An optimizer may hold stale parameters, which get no gradients. Then the model is the one that has just run, to
    which `first_layer` belongs.
    """
    position_by_id = {id(parameter): position for position, parameter in enumerate(optimized)}
    owners: list[tuple[int, bool, int, Any]] = []
    running = []
    for model in _outermost_modules():
        parts = list(walk(model))
        ids = [id(parameter) for part in parts for parameter in part.module._parameters.values()]
        positions = [position_by_id[key] for key in ids if key in position_by_id]
        if positions:
            # A model may be inside two others, and the one with DDP says more about it.
            lacks_ddp = not any(part.ddp is not None for part in parts)
            owners.append((min(positions), lacks_ddp, len(owners), model))
        if any(part.module is first_layer for part in parts):
            running.append(model)
    has_gradients = any(parameter.grad is not None for parameter in optimized)
    if owners and (has_gradients or not running):
        return [model for *_, model in sorted(owners)]
    return running
