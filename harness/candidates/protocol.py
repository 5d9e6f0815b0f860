"""What every kind of candidate gives, and what it may use."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from ..builds.builder import Builds
from ..executors import Executor
from ..inputs.supply import Supply
from ..locks.cells import CellLocks
from ..model.cell import Cell
from ..model.lock import Wheel, WheelFile
from ..model.values import digest
from ..sources.wiring import Sources


@dataclass(frozen=True)
class Workshop:
    """What it takes to get from a cell of one recipe to its runs."""

    sources: Sources
    locks: CellLocks
    builds: Builds
    executor: Executor
    supply: Supply


@dataclass(frozen=True)
class Change:
    """Unreleased code, as it was read."""

    label: str
    """Names the content, and holds no path of the host."""
    make: Callable[[Workshop, Cell, Wheel | None], WheelFile]
    """Gives its wheel for a cell, in which it replaces that released one, if the subject has any."""
    committed: datetime | None = None


class CandidateKind(Protocol):
    def read(self, given: str, sources: Sources) -> Change | None:
        """None if what the user gave is not of this kind."""


def labelled(name: str, *contents: bytes) -> str:
    return f"{name} ({digest([hashlib.sha256(content).hexdigest() for content in contents])[:8]})"
