"""Plain Python: one rank, and no launcher around it."""

from collections.abc import Sequence

PACKAGE: str | None = None
TAKES_RANKS = False


def command(ranks: int, arguments: Sequence[str]) -> list[str]:
    return []


def environment(variant: str) -> dict[str, str]:
    return {}
