"""Choose the Python for `python: auto`. A series stays on one Python, and other releases get the nearest to 3.12.

A Python suits a release if all of these hold:

- the release allows that Python;
- the release has a wheel for it, or came out no more than a year before it;
- the release can be installed on it, with its dependencies.

A series chooses among the Pythons that had been out for half a year when its oldest release came out. It takes the one
that suits most of its releases. If several do, it takes 3.12, or else the newest.

If the recipe pins a torch that the cache holds for some Python, that Python comes first, because torch is gigabytes.
"""

from collections.abc import Callable, Hashable, Sequence
from datetime import timedelta

from harness.base.errors import Untestable
from harness.base.host.threads import Once
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock
from harness.base.model.python import DEFAULT_PYTHON, OLDEST_MINOR, minor_number, release_day, released_pythons
from harness.base.model.release import Release, ReleaseLookup
from harness.sources import tags

from .python_versions import earliest_cutoff, latest_patch

# A release that is older than its Python by more than this often imports what that Python has since removed.
_LARGEST_AGE_GAP = timedelta(days=365)
_FEW_WHEELS = 2


class PythonChooser:
    """Chooses the Python of each cell, by the rules at the top of this file.

    `lock` tries to lock a cell, `planned` are all cells of the recipe, and `preferred` are Pythons to try first.
    """

    def __init__(
        self,
        releases: ReleaseLookup,
        lock: Callable[[Cell], Lock],
        planned: Sequence[Cell],
        *,
        build: bool,
        preferred: Sequence[str] = (),
    ) -> None:
        self._releases = releases
        self._lock = lock
        self._planned = planned
        self._build = build
        self._preferred = preferred
        self._by_series: Once[str] = Once()

    def choose(self, cell: Cell) -> str:
        """Choose a cell's Python. If none suits, return the one whose failure will tell the user most."""
        python = self._first_that_installs(cell, self._preferred)
        if python:
            return python
        series_python = self._by_series.get(cell.series, lambda: self._choose_for_series(cell.series))
        likely = self.likely(cell)

        def distance(python: str) -> tuple[bool, int, int]:
            # Of two Pythons that are equally near, the newer comes first.
            minor = minor_number(python)
            return python != series_python, abs(minor - minor_number(DEFAULT_PYTHON)), -minor

        python = self._first_that_installs(cell, sorted(likely, key=distance))
        if python:
            return python
        if likely and series_python not in likely:
            return likely[-1]
        return series_python

    def likely(self, cell: Cell) -> list[str]:
        """Return the Pythons that suit the cell's release as far as the index tells, oldest first."""
        release = self._releases(cell.subject).get(cell.order)
        if not release:
            return []
        return [python for python in released_pythons() if self._may_suit(release, python, cell.arch)]

    def _may_suit(self, release: Release, python: str, arch: str) -> bool:
        files = tags.usable_files(release, latest_patch(python), arch, build=self._build)
        if not files:
            return False
        python_tag = "cp" + python.replace(".", "")
        has_its_own_wheel = any(f"-{python_tag}-" in file.filename for file in files)
        is_recent = not release.published or release_day(python) - release.published <= _LARGEST_AGE_GAP
        return has_its_own_wheel or is_recent or minor_number(python) == OLDEST_MINOR

    def _installs(self, cell: Cell, python: str) -> bool:
        """Say whether the cell can be locked on a final release of that Python."""
        try:
            lock = self._lock(cell.but(python=python))
        except Untestable:
            return False
        return not lock.base.prerelease

    def _first_that_installs(self, cell: Cell, pythons: Sequence[str]) -> str | None:
        for python in pythons:
            if self._installs(cell, python):
                return python
        return None

    def _choose_for_series(self, series: Hashable) -> str:
        """Choose, of the Pythons that were current at the series' oldest release, the one that suits most releases.

        A newer Python would bring newer dependencies.
        """
        cells = [cell for cell in self._planned if cell.series == series and self.likely(cell)]
        if not cells:
            return DEFAULT_PYTHON
        oldest = min(cells, key=lambda cell: cell.order)
        likely_by_cell = [self.likely(cell) for cell in cells]
        published = self._releases(oldest.subject)[oldest.order].published

        def suited_cells(python: str) -> int:
            return sum(python in likely for likely in likely_by_cell)

        def merit(python: str) -> tuple[bool, int, bool, int]:
            was_established = not published or earliest_cutoff(python) <= published
            # The nearest to the release date wins: the newest Python before it, or else the oldest after it.
            nearness = minor_number(python) if was_established else -minor_number(python)
            return was_established, suited_cells(python), python == DEFAULT_PYTHON, nearness

        ranked = sorted(self.likely(oldest), key=merit, reverse=True)
        suiting_all = [python for python in ranked if suited_cells(python) == len(cells)]
        # With hardly a dependency, the release date matters less than the download of a second Python.
        if suiting_all and self._installs_with_few_wheels(oldest, suiting_all[0]):
            return suiting_all[0]
        return self._first_that_installs(oldest, ranked) or DEFAULT_PYTHON

    def _installs_with_few_wheels(self, cell: Cell, python: str) -> bool:
        return self._installs(cell, python) and len(self._lock(cell.but(python=python)).wheels) <= _FEW_WHEELS
