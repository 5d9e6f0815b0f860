"""Write a turn up as changes, each with both sides, and find out whether a dependency is the cause."""

from collections.abc import Iterator

from packaging.version import Version

from ..model.lock import differences
from ..model.record import Change, Entry, Side
from ..reading.outcomes import Did
from .bench import Bench, Program
from .suspects import Suspect
from .turns import Turn

_MOST_CHANGES = 3
_MOST_LINES = 20


def follows_dependencies(bench: Bench, program: Program, turn: Turn) -> list[Suspect]:
    """The steps for which the other release, with this one's Python and dependencies, does just as this one."""
    same, other = (bench.watch(program, one).entry for one in (turn.last_same, turn.first_other))
    ours, theirs = bench.lock(program.draft, same), bench.lock(program.draft, other)
    if same.python == other.python and not differences(ours, theirs, ignoring=same.subject):
        return []
    held = {name: version for name, version in ours.versions.items() if name != same.subject}
    mixed = bench.watch(program, other.but(python=same.python, auto_python=False, held=held))
    return [one for one, _ in turn.changed if one.compared_with(mixed.steady(one.place)) == "same"]


def _own_lines(did: Did, other: Did) -> str:
    """The outcome in words; of a long output, only the lines that the other lacks."""
    lines, others = did.in_words().splitlines(), set(other.in_words().splitlines())
    own = [line for line in lines if line not in others] or ["(none of those lines)"]
    return "\n".join((own if len(lines) > 6 and set(lines) != others else lines)[:_MOST_LINES])[:2000]


def changes_at(bench: Bench, program: Program, turn: Turn) -> Iterator[Change]:
    def side(version: Version, did: Did, other: Did) -> Side:
        entry: Entry = bench.watch(program, version).entry
        pins = bench.lock(program.draft, entry).versions
        return Side(version=entry.version, python=entry.python, pins=pins, outcome=_own_lines(did, other))

    for suspect, did in turn.changed[:_MOST_CHANGES]:
        sides = [side(turn.last_same, suspect.did, did), side(turn.first_other, did, suspect.did)]
        old, new = sorted(sides, key=lambda one: Version(one.version))
        steps = program.reading.steps if program.reading.is_shell else [suspect.step]
        yield Change(statement="\n".join(step.code for step in steps), old=old, new=new, exact=turn.is_exact)
