"""PyTorch's torchrun, on one node."""

from collections.abc import Sequence

PACKAGE: str | None = "torch"
TAKES_RANKS = True


def command(ranks: int, arguments: Sequence[str]) -> list[str]:
    # Every release accepts options with underscores.
    return ["torchrun", "--nnodes=1", f"--nproc_per_node={ranks}", *arguments]


def environment(variant: str) -> dict[str, str]:
    return {}
