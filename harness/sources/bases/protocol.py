"""What every source of bases does."""

from pathlib import Path
from typing import Protocol

from harness.base.model.lock import Base

from .rootfs import Rootfs


class BaseSource(Protocol):
    def current(self, python: str, arch: str) -> Base:
        """Return the source's newest base for that Python. Raises SourceError if it does not answer."""

    def check(self, base: Base) -> None:
        """Raise SourceError unless it still has this base."""

    def write(self, base: Base, scratch: Path, out: Rootfs) -> None:
        """Write the base's files."""
