"""Find a smallest set of upgraded packages that breaks something. The caller does the runs.

Say that a, b, c, d and e were upgraded, and that it takes both b and d to break a test:

1. Bisect for the shortest prefix of the list that breaks it. That is [a, b, c, d], so d is needed.
2. d alone does not break it, so something before d is needed too.
3. With d always upgraded, bisect [a, b, c] in the same way. The shortest prefix is [a, b], so b is needed.
4. [d, b] breaks it, and is the answer.
"""

from collections.abc import Callable, Sequence

from .bracket import BACKWARD, Mark, Marks, bracket, next_position

# Takes several sets of packages. For each, it upgrades only those, runs, and gives a mark. It may do that side by side.
TryUpgrades = Callable[[list[list[str]]], list[Mark]]
# Cutting in thirds takes fewer rounds than cutting in halves, and more runs. Up to this many packages, it takes 8.
_MOST_FOR_THIRDS = 81


def smallest_cause(
    upgraded: Sequence[str], marks_of: TryUpgrades, width: int = 1, on_found: Callable[[str], None] = lambda name: None
) -> list[str]:
    """Return packages that break it together, and of which each is needed. The one found first comes first.

    Upgrading all the packages must break it, and upgrading none must not.
    `width` is how many sets can be run side by side. `on_found` is called with each package as it is found.
    """
    needed: list[str] = []
    suspects = list(upgraded)
    while suspects:
        length = _shortest_breaking_prefix(suspects, marks_of, always_upgraded=needed, width=width)
        package = suspects[length - 1]
        needed.append(package)
        on_found(package)
        suspects = suspects[: length - 1]
        if suspects and marks_of([needed]) == [Mark.BAD]:
            break
    return needed


def _shortest_breaking_prefix(
    suspects: Sequence[str], marks_of: TryUpgrades, *, always_upgraded: Sequence[str], width: int
) -> int:
    """Return how many of the suspects, counted from the first, must be upgraded to break it."""
    # marks[n] is the result with the first n suspects upgraded. Both ends are known without a run.
    all_upgraded = len(suspects)
    marks: list[Mark | None] = [None] * (all_upgraded + 1)
    marks[0] = Mark.GOOD
    marks[all_upgraded] = Mark.BAD

    while lengths := _next_lengths(marks, width):
        package_sets = [[*always_upgraded, *suspects[:length]] for length in lengths]
        for length, mark in zip(lengths, marks_of(package_sets), strict=True):
            marks[length] = mark
    return bracket(marks, all_upgraded, BACKWARD).bad


def _next_lengths(marks: Marks, width: int) -> list[int]:
    """Return one or two positions to try next, or none if the search is over."""
    all_upgraded = len(marks) - 1
    middle = next_position(marks, all_upgraded, BACKWARD)
    if middle is None:
        return []
    if width < 2 or all_upgraded > _MOST_FOR_THIRDS:
        return [middle]

    known = bracket(marks, all_upgraded, BACKWARD)
    assert known.good is not None
    third = (known.bad - known.good) // 3
    # If a set between the two gave no answer, `next_position` knows best how to step around it.
    has_unknown = any(marks[known.good + 1 : known.bad])
    if third == 0 or has_unknown:
        return [middle]
    return [known.good + third, known.bad - third]
