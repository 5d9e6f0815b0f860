"""The commands that the pages suggest, in a form that can be pasted into a shell."""

import shlex

from harness.base.model.record import Record


def recipe_command(record: Record, command: str, *flags: str) -> str:
    """Return a command that takes the record's recipe, such as "repro matrix recipes/bug.yaml --resume"."""
    return shlex.join(["repro", command, record.about.path or record.recipe, *flags])


def accept_command(record: Record) -> str:
    """Return the command that accepts a change as the fix. It takes the record's name, and not a path."""
    return shlex.join(["repro", "accept", record.recipe])
