"""What is recorded of one collective, and which differences between the ranks' calls an operation does not allow."""

from __future__ import annotations

from typing import NamedTuple, Sequence

# Making a group is its first collective, since the members wait for each other in it.
CREATIONS = ("init_process_group", "new_group")
POINT_TO_POINT = ("send", "recv")
# Two ranks may use different forms of one operation.
_FAMILIES = {
    "all_gather_into_tensor": "all_gather",
    "reduce_scatter_tensor": "reduce_scatter",
    "all_to_all_single": "all_to_all",
    "recv": "send",
}


class Call(NamedTuple):
    """One rank's call of a collective. All rank numbers are those of the default group."""

    op: str
    """Its name in torch.distributed."""
    group: str
    members: tuple[int, ...]
    timeout: float
    """The seconds after which torch ends a wait with an error."""
    stack: int
    """The number under which the process has sent its call stack."""
    shapes: tuple[tuple[int, ...], ...] = ()
    dtype: str | None = None
    sizes: tuple[int, ...] = ()
    """Numbers of elements, which must be the same on every rank. In an all-to-all: those sent to each member."""
    expected_sizes: tuple[int, ...] = ()
    """In an all-to-all, the number of elements that it expects from each member."""
    root: int | None = None
    """The rank that it names: the root, or the other side of a send or recv."""
    reduction: str | None = None
    tag: int = 0


def _family(call: Call) -> str:
    return _FAMILIES.get(call.op, call.op)


def _sizes_fit(calls: dict[int, Call]) -> bool:
    first = next(iter(calls.values()))
    if _family(first) != "all_to_all":
        return all(call.sizes == first.sizes for call in calls.values())
    position_of = first.members.index
    for sender, sending in calls.items():
        for receiver, receiving in calls.items():
            if _at(sending.sizes, position_of(receiver)) != _at(receiving.expected_sizes, position_of(sender)):
                return False
    return True


def _at(sizes: Sequence[int], position: int) -> int | None:
    return sizes[position] if position < len(sizes) else None


def find_difference(calls: dict[int, Call]) -> str | None:
    """Say what differs between the ranks' calls of one collective, such as "size". Return None if they agree."""
    first, *others = calls.values()
    for other in others:
        if _family(other) != _family(first):
            return "operation"
        if other.dtype != first.dtype:
            return "dtype"
        if other.root != first.root and first.op not in POINT_TO_POINT:
            return "root"
        if other.reduction != first.reduction:
            return "reduction"
    if others and not _sizes_fit(calls):
        return "size"
    return None
