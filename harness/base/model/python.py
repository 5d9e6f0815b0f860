"""Versions of Python as recipes spell them: 3.12, 3.11.2, 3.15.0rc2 or 3.14t."""

from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import takewhile

from packaging.version import Version

AUTO = "auto"
USUAL = "3.12"
OLDEST_MINOR = 7
_RELEASE_DAYS = {
    7: "2018-06-27",
    8: "2019-10-14",
    9: "2020-10-05",
    10: "2021-10-04",
    11: "2022-10-24",
    12: "2023-10-02",
}


def minor_number(python: str) -> int:
    return Version(python.removesuffix("t")).minor


def is_free_threaded(python: str) -> bool:
    return python.endswith("t")


def release_day(python: str) -> datetime:
    minor = minor_number(python)
    # Since 3.13 a release comes each year in early October.
    return datetime.fromisoformat(_RELEASE_DAYS.get(minor, f"{2011 + minor}-10-07")).replace(tzinfo=UTC)


def released() -> list[str]:
    """Return the minor versions that the harness runs, oldest first."""
    now = datetime.now(UTC)
    return list(
        takewhile(lambda python: release_day(python) <= now, (f"3.{minor}" for minor in range(OLDEST_MINOR, 99)))
    )


def in_order(pythons: Iterable[str]) -> list[str]:
    known = set(pythons) - {AUTO}
    return sorted(known, key=lambda python: (Version(python.removesuffix("t")), python))
