"""The answer to a report without evidence: where a statement's outcome changes, with both sides quoted."""

from collections.abc import Iterator

from harness.base.model.record import Change, Record


def change_headline(record: Record) -> str:
    change = record.changes[0]
    where = f"in {record.subject} {change.new.version}" if change.exact else _between(record, change)
    if record.ruling:
        return f"Fixed {where}: a maintainer has accepted this change as the fix."
    return f"Changed {where}. The new outcome is not known to be what the report asks for, so this is not called a fix."


def _between(record: Record, change: Change) -> str:
    return f"after {record.subject} {change.old.version}, by {change.new.version}"


def both_sides(record: Record) -> Iterator[str]:
    for change in record.changes:
        yield from change.statement.splitlines()
        for side in (change.old, change.new):
            first, *rest = side.outcome.splitlines() or [""]
            name = f"  {side.version}, Python {side.python}: "
            yield from (name + first, *(" " * len(name) + line for line in rest))
