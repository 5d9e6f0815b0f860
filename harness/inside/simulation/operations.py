"""The dispatch mode. It runs each operation on the CPU, checks its inputs' devices, and places its results."""

from __future__ import annotations

import re
from typing import Any, Iterable

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from . import collectives, devices, dtensors, gaps, generators
from .patching import names_in
from .placement import HOST, PINNED, UNKNOWN, device_for, place_for, place_of, set_place

# Beside the pointwise ones, CUDA refuses tensors on different devices in these operations. Others, such as copying
# and indexing, allow some mixing. They are not checked, since a false error would be worse than a missed one.
_NEED_ONE_DEVICE = names_in("""
    addmm addmv baddbmm binary_cross_entropy binary_cross_entropy_with_logits bmm cat convolution dot embedding
    equal gather index_add index_select isin masked_fill masked_scatter masked_select mm mse_loss mv
    native_batch_norm native_group_norm native_layer_norm nll_loss2d_forward nll_loss_forward scatter scatter_add
    smooth_l1_loss stack _scaled_dot_product_flash_attention_for_cpu
""")
_COLLECTIVE_NAMESPACES = ("c10d", "_c10d_functional")
# These change or read a tensor's description, and no data.
_WITHOUT_DATA = frozenset(("set_", "_has_compatible_shallow_copy_type", "is_same_size", "_local_scalar_dense"))
# How an operation says that CUDA has a kernel for it and the CPU has none, or that NCCL can do it and gloo cannot.
_CPU_LACKS_IT = re.compile(
    r"not implemented for '(Half|BFloat16|ComplexHalf|Float8\w*)'|from the 'CPU' backend|with Gloo"
    r"|(Gloo|gloo) does not (support|implement)|Invalid scalar type"
)
_FAKE_MODE = torch._C._TorchDispatchModeKey.FAKE
_CPU_KEY = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_Tensor = torch.Tensor


class _Traits:
    """What the mode needs to know of an operator. It is worked out once for each."""

    def __init__(self, operator: Any) -> None:
        schema = operator._schema
        namespace, _, name = schema.name.partition("::")
        self.name = f"{namespace}.{name}"
        self.is_collective = namespace in _COLLECTIVE_NAMESPACES
        self.places_nothing = operator.is_view or name in _WITHOUT_DATA
        self.is_random = torch.Tag.nondeterministic_seeded in operator.tags
        self.needs_one_device = torch.Tag.pointwise in operator.tags or name.rstrip("_") in _NEED_ONE_DEVICE
        self.is_foreach = name.startswith("_foreach_")
        self.writes_its_inputs = schema.is_mutable or namespace == "c10d"
        self.is_extension = namespace not in ("aten", "prim", "profiler") and not self.is_collective
        self.is_custom_kernel = self.is_extension and namespace != "fsdp" and _has_cuda_kernel(operator)


def _has_cuda_kernel(operator: Any) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), "CUDA"))


_traits: dict[Any, _Traits] = {}


def _tensors_in(values: Iterable[Any]) -> list[Any]:
    tensors = []
    for value in values:
        if isinstance(value, _Tensor):
            tensors.append(value)
        elif isinstance(value, (list, tuple)) and value and not isinstance(value[0], int):
            tensors += _tensors_in(value)
    return tensors


def _take_requested_place(keywords: dict[str, Any]) -> int | None:
    """Return the place that the caller has asked for, if any, and change the keywords to ask for plain CPU memory."""
    device = keywords.get("device")
    if device is not None and device.type == "cuda":
        keywords["device"] = devices.CPU
        return place_for(device)
    if keywords.get("pin_memory"):
        keywords["pin_memory"] = False
        return PINNED
    # C++ code says "cpu" when it means the device of another tensor. Only calls from Python give `pin_memory` too.
    if device is not None and (device.type != "cpu" or "pin_memory" in keywords):
        return HOST
    return None


def _check_one_device(tensors: list[Any], places: list[int], gpu: int) -> None:
    # In the backward pass, autograd would have moved a gradient to its tensor's device, which it cannot see here.
    if torch._C._current_graph_task_id() != -1:
        return
    for tensor, place in zip(tensors, places):
        is_host_scalar = place < 0 and tensor.dim() == 0
        if place not in (gpu, UNKNOWN) and not is_host_scalar and tensor.numel():
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"{device_for(gpu)} and {device_for(place)}!"
            )


def _inherited_place(places: list[int]) -> int:
    """Return the place of a result whose inputs have these places."""
    highest = max(places, default=UNKNOWN)
    return HOST if highest == PINNED else highest


def _call_extension(operator: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    """Call an operator that may be written in Python, as FSDP's are. Its body needs the mode, which is off in here."""
    torch._C._push_on_torch_dispatch_stack(MODE)
    try:
        return operator.redispatch(_CPU_KEY, *arguments, **keywords)
    finally:
        torch._C._pop_torch_dispatch_stack(None)


def _call(operator: Any, traits: _Traits, place: int, arguments: Any, keywords: dict[str, Any]) -> Any:
    try:
        if traits.is_collective:
            return collectives.call(operator, arguments, keywords)
        if traits.is_random:
            return generators.call(operator, place, arguments, keywords)
        if traits.is_extension and place >= 0:
            return _call_extension(operator, arguments, keywords)
        return operator(*arguments, **keywords)
    except (RuntimeError, ValueError) as error:
        if place >= 0 and _CPU_LACKS_IT.search(str(error)):
            first_sentence = str(error).partition(". ")[0]
            gaps.report(f"{traits.name}, which the CPU cannot do here: {first_sentence}")
        raise


def _run(operator: Any, traits: _Traits, requested: int | None, arguments: Any, keywords: dict[str, Any]) -> Any:
    tensors = _tensors_in((*arguments, *keywords.values()) if keywords else arguments)
    places = [place_of(tensor) for tensor in tensors]
    place = _inherited_place(places) if requested is None else requested
    is_mixed = place >= 0 and places.count(place) < len(places)
    if is_mixed and traits.needs_one_device:
        _check_one_device(tensors, places, place)
    if place >= 0 and traits.is_custom_kernel:
        gaps.refuse(f"the custom CUDA kernel {traits.name}")

    result = _call(operator, traits, place, arguments, keywords)

    if traits.writes_its_inputs and is_mixed and arguments:
        for written in _tensors_in((arguments[0], keywords.get("out"))):
            if place_of(written) == UNKNOWN:
                set_place(written, place)
    if traits.is_foreach and is_mixed and result:
        for output, source in zip(result, arguments[0]):
            set_place(output, _inherited_place([place_of(source)]))
    elif place != HOST:
        for output in _tensors_in((result,)):
            is_an_input = traits.writes_its_inputs and any(output is tensor for tensor in tensors)
            if not is_an_input and not output.is_meta:
                set_place(output, place)
    return result


class SimulatedGpus(TorchDispatchMode):
    """Sees every operation that reaches torch's dispatcher, from Python or from C++."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # Otherwise the first operation imports torch's compiler, which takes a second.
        return False

    def __torch_dispatch__(self, operator: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        # DTensor works out shapes with fake tensors, which have no data and so no place.
        if torch._C._get_dispatch_mode(_FAKE_MODE):
            _take_requested_place(keywords)
            return operator(*arguments, **keywords)
        for tensor_type in types:
            if tensor_type.__torch_dispatch__ is not _Tensor.__torch_dispatch__:
                if operator is dtensors.CPU_ATTENTION and tensor_type.__name__ == "DTensor":
                    dtensors.register_attention()
                # The subclass goes first, and we then see its operations on plain tensors.
                return NotImplemented
        traits = _traits.get(operator)
        if not traits:
            traits = _traits[operator] = _Traits(operator)
        if traits.places_nothing:
            return operator(*arguments, **keywords)
        requested = _take_requested_place(keywords) if keywords else None
        return _run(operator, traits, requested, arguments, keywords)


MODE = SimulatedGpus()
