"""DeepSpeed's own launcher, on one machine."""

from collections.abc import Sequence

PACKAGE: str | None = "deepspeed"
TAKES_RANKS = True


def command(ranks: int, arguments: Sequence[str]) -> list[str]:
    return ["deepspeed", f"--num_gpus={ranks}", *arguments]


def environment(variant: str) -> dict[str, str]:
    return {}
