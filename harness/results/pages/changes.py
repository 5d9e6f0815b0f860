"""The answer to a report that does not say what is right: where a statement's outcome changes, and how."""

from harness.base.model.record import Record, Side


def change_headline(record: Record) -> str:
    change = record.changes[0]
    if change.exact:
        where = f"in {record.subject} {change.new.version}"
    else:
        where = f"after {record.subject} {change.old.version} and no later than {change.new.version}"
    if record.ruling:
        return f"Fixed {where}: a maintainer has accepted this change as the fix."
    return f"Changed {where}. The new outcome is not known to be what the report asks for, so this is not called a fix."


def quote_both_sides(record: Record) -> list[str]:
    """Return the lines of each changed statement, followed by its old and its new outcome."""
    lines = []
    for change in record.changes:
        lines += change.statement.splitlines()
        lines += _quote_side(change.old)
        lines += _quote_side(change.new)
    return lines


def _quote_side(side: Side) -> list[str]:
    prefix = f"  {side.version}, Python {side.python}: "
    indent = " " * len(prefix)
    first_line, *other_lines = side.outcome.splitlines() or [""]
    return [prefix + first_line, *(indent + line for line in other_lines)]
