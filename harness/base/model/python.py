"""Python versions as recipes write them: 3.12, 3.11.2, 3.15.0rc2 or 3.14t."""

from collections.abc import Iterable
from datetime import UTC, datetime

from packaging.version import Version

# The harness picks a Python for each release.
AUTO = "auto"
# The Python to use when nothing calls for another.
DEFAULT_PYTHON = "3.12"
OLDEST_MINOR = 7
_RELEASE_DAYS = {
    7: "2018-06-27",
    8: "2019-10-14",
    9: "2020-10-05",
    10: "2021-10-04",
    11: "2022-10-24",
    12: "2023-10-02",
}


def _parse(python: str) -> Version:
    return Version(python.removesuffix("t"))


def minor_number(python: str) -> int:
    return _parse(python).minor


def is_free_threaded(python: str) -> bool:
    return python.endswith("t")


def release_day(python: str) -> datetime:
    """Return the day on which this minor version came out. From 3.13 on, it is an estimate."""
    minor = minor_number(python)
    # A release comes each year in early October: 3.13 in 2024, 3.14 in 2025, and so on.
    estimate = f"{2011 + minor}-10-07"
    return datetime.fromisoformat(_RELEASE_DAYS.get(minor, estimate)).replace(tzinfo=UTC)


def released_pythons() -> list[str]:
    """Return the minor versions that have come out and that the harness can run, oldest first."""
    now = datetime.now(UTC)
    pythons = []
    minor = OLDEST_MINOR
    while release_day(f"3.{minor}") <= now:
        pythons.append(f"3.{minor}")
        minor += 1
    return pythons


def sorted_pythons(pythons: Iterable[str]) -> list[str]:
    """Sort versions from old to new, without duplicates and without "auto"."""
    versions = set(pythons) - {AUTO}
    return sorted(versions, key=lambda python: (_parse(python), python))
