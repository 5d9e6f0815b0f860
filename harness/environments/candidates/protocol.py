"""What every kind of candidate gives, and what it may use."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from harness.base.model.cell import Cell
from harness.base.model.lock import Wheel, WheelFile
from harness.base.model.values import digest
from harness.environments.builds.builder import Builds
from harness.environments.locks.cells import CellLocks
from harness.sources.clients import Sources


class Tools(Protocol):
    """What a candidate needs to become a wheel, and to get a lock around it."""

    @property
    def sources(self) -> Sources: ...

    @property
    def locks(self) -> CellLocks: ...

    @property
    def builds(self) -> Builds: ...


@dataclass(frozen=True)
class CandidateCode:
    """Unreleased code, as it was read."""

    label: str
    """Names the content, and holds no path of the host."""
    make: Callable[[Tools, Cell, Wheel | None], WheelFile]
    """Gives its wheel for a cell, in which it replaces that released one, if the subject has any."""
    committed: datetime | None = None


class CandidateKind(Protocol):
    def read(self, given: str, sources: Sources) -> CandidateCode | None:
        """Read what the user gave, or return None if it is not of this kind."""


def labelled(name: str, *contents: bytes) -> str:
    return f"{name} ({digest([hashlib.sha256(content).hexdigest() for content in contents])[:8]})"
