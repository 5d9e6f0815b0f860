"""`python: auto`: a series stays on one Python while that suits, and other releases get the nearest to 3.12.

A Python suits a release that allows it, came out no more than a year before it or has a wheel for it, and can be
installed on it with its dependencies. A series takes, of those that had been out for half a year at its oldest release,
the one that suits most of its releases: 3.12 among equals, or else the newest.

Where the recipe pins a torch that the cache holds for some Python, that Python comes first: torch is gigabytes.
"""

from collections.abc import Callable, Hashable, Sequence
from datetime import timedelta

from harness.base.errors import Untestable
from harness.base.host.threads import Once
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock
from harness.base.model.python import OLDEST_MINOR, USUAL, minor_number, release_day, released
from harness.base.model.release import ReleaseLookup
from harness.sources import tags

from .resolve import python_floor

# A release that is older than its Python by more than this often imports what that Python has since removed.
_LONG_BEFORE = timedelta(days=365)
_FEW_WHEELS = 2


class Pythons:
    def __init__(
        self,
        releases: ReleaseLookup,
        lock: Callable[[Cell], Lock],
        planned: Sequence[Cell],
        *,
        build: bool,
        with_torch: Sequence[str] = (),
    ) -> None:
        self._with_torch = with_torch
        self._releases, self._lock, self._planned, self._build = releases, lock, planned, build
        self._common: Once[str] = Once()

    def likely(self, cell: Cell) -> list[str]:
        """Return the Pythons that suit the cell's release as far as the index's list tells, oldest first."""
        if not (release := self._releases(cell.subject).get(cell.order)):
            return []

        def suits(python: str) -> bool:
            files = tags.usable_files(release, f"{python}.99", cell.arch, build=self._build)
            made_for_it = any(f"-cp{python.replace('.', '')}-" in file.filename for file in files)
            recent = not release.published or release_day(python) - release.published <= _LONG_BEFORE
            return bool(files) and (made_for_it or recent or minor_number(python) == OLDEST_MINOR)

        return list(filter(suits, released()))

    def _installs(self, cell: Cell, python: str) -> bool:
        try:
            return not self._lock(cell.but(python=python)).base.prerelease
        except Untestable:
            return False

    def _nearest(self, cell: Cell, wanted: str) -> str | None:
        def distance(python: str) -> tuple[bool, float]:
            return python != wanted, abs(minor_number(python) - minor_number(USUAL) - 0.1)

        ordered = sorted(self.likely(cell), key=distance)
        return next((python for python in ordered if self._installs(cell, python)), None)

    def _for_series(self, series: Hashable) -> str:
        """Choose the Python of a series: that of its oldest release's day which suits most.

        A younger one would bring later dependencies.
        """
        cells = [cell for cell in self._planned if cell.series == series and self.likely(cell)]
        if not cells:
            return USUAL
        oldest, suiting = min(cells, key=lambda cell: cell.order), list(map(self.likely, cells))
        day = self._releases(oldest.subject)[oldest.order].published

        def merit(python: str) -> tuple[bool, int, bool, int]:
            is_of_its_day = not day or python_floor(python) <= day
            suited = sum(python in likely for likely in suiting)
            return is_of_its_day, suited, python == USUAL, minor_number(python) * (1 if is_of_its_day else -1)

        ordered = sorted(self.likely(oldest), key=merit, reverse=True)
        # With hardly a dependency, the day matters less than a second Python's download.
        for python in [python for python in ordered if all(python in likely for likely in suiting)][:1]:
            if self._installs(oldest, python) and len(self._lock(oldest.but(python=python)).wheels) <= _FEW_WHEELS:
                return python
        return next((python for python in ordered if self._installs(oldest, python)), USUAL)

    def choose(self, cell: Cell) -> str:
        """Choose a cell's Python. If none suits, it is the one whose failure says most."""
        for python in self._with_torch:
            if self._installs(cell, python):
                return python
        wanted = self._common.get(cell.series, lambda: self._for_series(cell.series))
        likely = self.likely(cell)
        return self._nearest(cell, wanted) or (wanted if wanted in likely or not likely else likely[-1])
