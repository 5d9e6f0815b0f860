"""The table of each rank's collectives, side by side, up to the one on which they disagree."""

from dataclasses import dataclass
from typing import Literal

from harness.base.model.collectives import Collective, Desync
from harness.judge.desync import describe_operation, describe_path


@dataclass(frozen=True)
class Row:
    """One collective. Each cell has a rank's call and its path there, and is None if that rank has no part in it."""

    number: int
    kind: Literal["agreed", "parted", "disagreed"]
    cells: tuple[tuple[str, str] | None, ...]
    follows_a_gap: bool
    """Whether the collectives before it are left out."""


@dataclass(frozen=True)
class CollectiveTable:
    """A column for each rank, and a row for each of the last collectives."""

    ranks: tuple[int, ...]
    rows: tuple[Row, ...]


def _cells(collective: Collective, ranks: list[int], *, with_reduction: bool) -> tuple[tuple[str, str] | None, ...]:
    by_rank = {
        call.rank: (describe_operation(call, with_reduction=with_reduction), describe_path(call, collective))
        for call in collective.calls
    }
    return tuple(by_rank.get(rank) for rank in ranks)


def collective_table(desync: Desync) -> CollectiveTable:
    by_number = {collective.number: collective for collective in (*desync.before, desync.parted, desync) if collective}
    ranks = sorted({call.rank for collective in by_number.values() for call in collective.calls})
    rows = []
    for number, collective in sorted(by_number.items()):
        kind: Literal["agreed", "parted", "disagreed"] = "agreed"
        if collective is desync:
            kind = "disagreed"
        elif collective is desync.parted:
            kind = "parted"
        cells = _cells(collective, ranks, with_reduction=desync.difference == "reduction")
        rows.append(Row(number, kind, cells, follows_a_gap=number > 1 and number - 1 not in by_number))
    return CollectiveTable(tuple(ranks), tuple(rows))
