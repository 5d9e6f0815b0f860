"""Name groups of releases and cells."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain, groupby

from packaging.version import Version

from harness.base.model.record import Entry, Record
from harness.base.text import listed

from .grid import column_names


def spans(record: Record, versions: Iterable[str]) -> str:
    """Put versions in words. "A to B" is said only if every release between the two is among them."""
    chosen = {Version(version): version for version in versions}
    line = sorted({*map(Version, record.releases), *chosen})
    parts: list[str] = []
    for among, run in groupby(line, lambda version: version in chosen):
        if among:
            names = [chosen[version] for version in run]
            parts += [f"{names[0]} to {names[-1]}"] if len(names) > 2 else names
    return listed(parts)


class CellGroupNames:
    """Names groups of a record's cells."""

    def __init__(self, record: Record, cells: Sequence[Entry] = ()) -> None:
        """Prepare to name groups of cells.

        Names tell a group from the other `cells`, which are by default all of the record's.
        """
        self._record = record
        self._plain = plain = {entry.series: entry for entry in cells or record.cells if entry.is_plain}
        self._names = column_names(plain.values())
        self._having = defaultdict(set)
        for series, entry in plain.items():
            for trait in entry.traits().values():
                self._having[trait].add(series)

    def series(self, chosen: Sequence[Hashable]) -> str:
        """Name some series: by nothing if they are all, and by their one common trait if that tells them from
        the rest.
        """
        if not self._names.keys() - chosen:
            return ""
        common = (trait for trait, having in self._having.items() if len(having) > 1 and having == set(chosen))
        names = [self._names[one] for one in self._names if one in chosen]
        shown = [f"[{name}]" if "," in name else name for name in names]
        return next(
            chain(common, self._launcher_of(chosen)),
            listed(shown if len(shown) <= 4 else [*shown[:3], f"{len(shown) - 3} more series"]),
        )

    def _launcher_of(self, chosen: Sequence[Hashable]) -> Iterator[str]:
        """Yield the launcher, if these are all the series that have it."""
        tools = {series: entry.launcher.partition(":")[0] for series, entry in self._plain.items()}
        if len(chosen) > 1 and {series for series in tools if tools[series] == tools[chosen[0]]} == set(chosen):
            yield tools[chosen[0]]

    def __call__(self, entries: Sequence[Entry]) -> str:
        versions, groups = defaultdict(list), defaultdict(list)
        for entry in entries:
            versions[entry.series].append(entry.version)
        for series, some in versions.items():
            groups[briefly(self._record, some)].append(series)
        words = [f"{span} with {names}" if (names := self.series(group)) else span for span, group in groups.items()]
        return "; ".join(words if len(words) <= 3 else [*words[:2], "and more"])


def briefly(record: Record, versions: Iterable[str]) -> str:
    """Put versions in words as `spans` does, unless that gets long.

    A stretch never reaches across another release that was run.
    """
    chosen = set(versions)
    if len(said := spans(record, chosen)) <= 40:
        return said
    line = sorted(chosen | {entry.version for entry in record.cells if entry.was_run}, key=Version)
    stretches = [list(some) for among, some in groupby(line, chosen.__contains__) if among]
    if len(stretches) > 3:
        return f"{len(chosen)} releases between {stretches[0][0]} and {stretches[-1][-1]}"
    parts = ([f"{some[0]} to {some[-1]} ({len(some)} of them)"] if len(some) > 2 else some for some in stretches)
    return listed(chain.from_iterable(parts))
