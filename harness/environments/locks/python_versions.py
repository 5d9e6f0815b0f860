"""What the resolver assumes about a version of Python."""

from datetime import datetime, timedelta

from harness.base.model.python import minor_number, release_day


def earliest_cutoff(python: str) -> datetime:
    """Return the earliest date from which dependencies are taken for a Python.

    Until half a year after a Python came out, resolvers fall back to very old pure-Python wheels for it.
    """
    return release_day(python) + timedelta(days=180)


def latest_patch(python: str) -> str:
    """Return a version that stands for a Python's newest patch release, such as "3.12.99" for "3.12"."""
    return f"3.{minor_number(python)}.99"
