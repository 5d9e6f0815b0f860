"""Cut a report's program down to the steps that a recipe needs."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.recipes.syntax.names import names_read_by

from .table_builder import TableBuilder


@dataclass(frozen=True)
class Excerpt:
    """Some of a program's steps."""

    positions: tuple[int, ...]
    may_fail: tuple[str, ...] = ()
    """The classes of the errors that the steps which only prepare may raise."""


def excerpts_for(builder: TableBuilder, rows: Sequence[int]) -> list[Excerpt]:
    """Return ever longer parts of the program that has these rows: their block, what they need, and all before them."""
    program = builder.program_of(rows[0])
    interpretation = program.interpretation
    targets = [builder.position_of(row) for row in rows]
    outcomes = builder.probe_runner.observe(program, builder.table.start).first_outcomes
    failed = {position: outcome for position, outcome in outcomes.items() if outcome.errors and position not in targets}

    def excerpt(positions: Sequence[int]) -> Excerpt:
        errors = [failed[position].errors[0].name for position in positions[:-1] if position in failed]
        return Excerpt(tuple(positions), may_fail=tuple(dict.fromkeys(errors)))

    def will_work(position: int) -> bool:
        """Say whether a step works, or lacks only a name that a failing statement before it would have set."""
        if position not in failed:
            return True
        uses_a_variable = bool(
            interpretation.variables.intersection(names_read_by(interpretation.steps[position].code))
        )
        return position > min(targets) and failed[position].lacks == "a name" and uses_a_variable

    excerpts = []
    if interpretation.kind == "session" and not program.settings.launcher:
        leading_up = {position for target in targets for position in interpretation.needed_for(target)}
        needed = sorted(position for position in leading_up if will_work(position))
        if len(targets) == 1:
            excerpts.append(excerpt(interpretation.within_block(needed)))
        if excerpt(needed) not in excerpts:
            excerpts.append(excerpt(needed))

    if program.settings.launcher and any(outcomes[target].fails for target in targets if target in outcomes):
        # Ranks that left early would keep the others waiting.
        excerpts.append(excerpt(range(len(interpretation.steps))))
    else:
        excerpts.append(excerpt(range(max(targets) + 1)))
    return excerpts
