"""Read a `Call`'s fields from the arguments of one of the dispatcher's c10d operators."""

from __future__ import annotations

from typing import Any

# For each operator: its name in torch.distributed, and the argument that holds this rank's own data.
OPERATORS = {
    "allreduce_": ("all_reduce", "tensors"),
    "allreduce_coalesced_": ("all_reduce_coalesced", "tensors"),
    "broadcast_": ("broadcast", "tensors"),
    "reduce_": ("reduce", "tensors"),
    "allgather_": ("all_gather", "input_tensors"),
    "_allgather_base_": ("all_gather_into_tensor", "input_tensor"),
    "allgather_coalesced_": ("all_gather_coalesced", "input_list"),
    "allgather_into_tensor_coalesced_": ("all_gather_into_tensor", "inputs"),
    "gather_": ("gather", "input_tensors"),
    "gather_into_tensor_": ("gather", "input_tensor"),
    "scatter_": ("scatter", "output_tensors"),
    "reduce_scatter_": ("reduce_scatter", "input_tensors"),
    "_reduce_scatter_base_": ("reduce_scatter_tensor", "input_tensor"),
    "reduce_scatter_tensor_coalesced_": ("reduce_scatter_tensor", "inputs"),
    "alltoall_": ("all_to_all", "input_tensors"),
    "alltoall_base_": ("all_to_all_single", "input"),
    "barrier": ("barrier", None),
    "monitored_barrier_": ("monitored_barrier", None),
    "send": ("send", "tensors"),
    "recv_": ("recv", "tensors"),
    "recv_any_source_": ("recv", "tensors"),
}
# An event must fit in one write to a pipe.
_MAX_SHAPES = 8
_MAX_SIZES = 64
_REDUCTIONS = ("sum", "avg", "product", "min", "max", "band", "bor", "bxor", "premul_sum")


def own_tensors(operator: str, arguments: dict[str, Any]) -> list[Any]:
    """Return the tensors that describe this rank's part in a call."""
    _, argument = OPERATORS[operator]
    return _flatten(arguments[argument]) if argument else []


def _flatten(value: Any) -> list[Any]:
    if isinstance(value, list):
        return [tensor for member in value for tensor in _flatten(member)]
    return [value]


def _element_counts(tensors: Any) -> tuple[int, ...]:
    return tuple(tensor.numel() for tensor in _flatten(tensors))


def _split_sizes(tensor: Any, rows_by_member: list[int], member_count: int) -> tuple[int, ...]:
    if not rows_by_member:
        return (tensor.numel() // member_count,) * member_count
    row_size = tensor.shape[1:].numel()
    return tuple(rows * row_size for rows in rows_by_member)


def _sizes(operator: str, arguments: dict[str, Any], tensors: list[Any], member_count: int) -> dict[str, Any]:
    if operator == "alltoall_base_":
        return {
            "sizes": _split_sizes(arguments["input"], arguments["input_split_sizes"], member_count),
            "expected_sizes": _split_sizes(arguments["output"], arguments["output_split_sizes"], member_count),
        }
    sizes = _element_counts(tensors)
    if operator == "alltoall_":
        return {"sizes": sizes, "expected_sizes": _element_counts(arguments["output_tensors"])}
    if operator in ("allgather_", "reduce_scatter_"):
        # NCCL lets each member have another size here, if all of them list the same sizes.
        listed = _element_counts(arguments["output_tensors"]) if operator == "allgather_" else sizes
        if len(set(listed)) > 1:
            sizes = listed
        elif operator == "reduce_scatter_":
            sizes = (sum(listed),)
    if len(sizes) > _MAX_SIZES:
        sizes = (hash(sizes),)
    return {"sizes": sizes}


def describe(operator: str, arguments: dict[str, Any], tensors: list[Any], members: tuple[int, ...]) -> dict[str, Any]:
    """Return the fields of a `Call` that follow from its arguments."""
    fields = _sizes(operator, arguments, tensors, len(members))
    if tensors:
        fields["shapes"] = tuple(tuple(tensor.shape) for tensor in tensors[:_MAX_SHAPES])
        fields["dtype"] = str(tensors[0].dtype).rpartition(".")[2]
    for name in ("root_rank", "src", "dst"):
        if name in arguments:
            fields["root"] = members[arguments[name]]
    # Older releases of torch do not tell which reduction it is.
    if hasattr(arguments.get("reduce_op"), "op"):
        fields["reduction"] = _REDUCTIONS[arguments["reduce_op"].op()]
    fields["tag"] = arguments.get("tag", 0)
    return fields
