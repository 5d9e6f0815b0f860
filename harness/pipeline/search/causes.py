"""Find a smallest set of moved packages that breaks something. Pure: the caller runs the mixes."""

from collections.abc import Callable, Sequence

from .bracket import Mark, bracket, next_position

# Takes several sets of moved packages, which it may run side by side, and gives the mark of each.
Marking = Callable[[list[list[str]]], list[Mark]]
# Thirds take fewer rounds than halves, and more mixes. Up to this many packages, that is at most eight.
_MOST_FOR_THIRDS = 81


def close_in(
    marks: list[Mark | None], start: int, direction: int, run: Callable[[list[int]], list[Mark]], width: int
) -> None:
    """Fill in marks, going outward from the bad one at `start`, until the boundary on that side is known.

    With a `width` of two or more, two positions are run at a time.
    """
    while (middle := next_position(marks, start, direction)) is not None:
        found, positions = bracket(marks, start, direction), [middle]
        if width > 1 and found.good is not None and len(marks) <= _MOST_FOR_THIRDS + 1:
            low, high = sorted((found.good, found.bad))
            if high - low > 2 and not any(marks[low + 1 : high]):
                positions = [low + (high - low) // 3, high - (high - low) // 3]
        for position, mark in zip(positions, run(positions), strict=True):
            marks[position] = mark


def smallest_cause(
    moved: Sequence[str], marks_of: Marking, width: int = 1, on_found: Callable[[str], None] = lambda name: None
) -> list[str]:
    """Return packages that break it together, and of which each is needed. All of `moved` together must break it.

    The packages are moved in their order until it breaks, which names one. If that one does not break it alone, the
    search goes on among those before it.
    """
    found, left = list[str](), list(moved)

    def run(lengths: list[int]) -> list[Mark]:
        return marks_of([[*found, *left[:length]] for length in lengths])

    while left:
        marks: list[Mark | None] = [Mark.GOOD, *[None] * (len(left) - 1), Mark.BAD]
        close_in(marks, len(left), -1, run, width)
        *left, needed = left[: bracket(marks, len(left), -1).bad]
        found.append(needed)
        on_found(needed)
        if left and marks_of([found]) == [Mark.BAD]:
            break
    return found
