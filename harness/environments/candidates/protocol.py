"""The interface of a kind of candidate: what it returns, and what it may use."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from harness.base.model.cell import Cell
from harness.base.model.lock import Wheel, WheelFile
from harness.base.model.values import digest
from harness.environments.builds.builder import WheelBuilder
from harness.environments.locks.cells import CellLocks
from harness.sources.clients import Sources


class CandidateContext(Protocol):
    """What is needed to make a candidate's wheel and its lock. The pipeline's `RunContext` has all of it."""

    @property
    def sources(self) -> Sources: ...

    @property
    def locks(self) -> CellLocks: ...

    @property
    def builds(self) -> WheelBuilder: ...


@dataclass(frozen=True)
class CandidateCode:
    """Unreleased code that has been read, and not yet built."""

    label: str
    """Names the content, and holds no path of the host."""
    make: Callable[[CandidateContext, Cell, Wheel | None], WheelFile]
    """Makes its wheel for a cell. The last argument is the released wheel that it replaces, if there is one."""
    committed: datetime | None = None


class CandidateKind(Protocol):
    """A module that reads one kind of candidate, such as `patch.py`."""

    def read(self, argument: str, sources: Sources) -> CandidateCode | None:
        """Read what the user's argument names, or return None if it is not of this kind."""


def label_with_hash(name: str, contents: Iterable[bytes]) -> str:
    """Return a label that changes with the content, such as "fix.patch (1a2b3c4d)"."""
    hashes = [hashlib.sha256(content).hexdigest() for content in contents]
    return f"{name} ({digest(hashes)[:8]})"
