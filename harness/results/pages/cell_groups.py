"""Short names for groups of releases, series and cells, such as "1.0 to 1.4 with torchrun"."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from itertools import groupby
from typing import TypeVar

from packaging.version import Version

from harness.base.model.record import Entry, Record
from harness.base.text import listed

from .grid import column_names

T = TypeVar("T")

_MAX_BRIEF_LENGTH = 40
_MAX_BRIEF_RANGES = 3
_MAX_SERIES_NAMES = 4
_MAX_CELL_GROUPS = 3


def _consecutive_groups(ordered: Iterable[T], chosen: Collection[T]) -> list[list[T]]:
    """Return the chosen items, split wherever another item lies between two of them."""
    return [list(group) for is_chosen, group in groupby(ordered, lambda item: item in chosen) if is_chosen]


def describe_versions(record: Record, versions: Iterable[str]) -> str:
    """List versions: "1.0, 1.2 to 1.5 and 2.0". A range is used only if every release in it is among `versions`."""
    names = {Version(version): version for version in versions}
    all_versions = sorted({*map(Version, record.releases), *names})
    parts = []
    for group in _consecutive_groups(all_versions, names):
        if len(group) > 2:
            parts.append(f"{names[group[0]]} to {names[group[-1]]}")
        else:
            parts += [names[version] for version in group]
    return listed(parts)


def describe_versions_briefly(record: Record, versions: Iterable[str]) -> str:
    """List versions exactly if that is short, and otherwise with counts: "1.0 to 2.0 (6 of them)".

    Such a range may skip releases that were not run, but never one that was.
    """
    chosen = set(versions)
    exact = describe_versions(record, chosen)
    if len(exact) <= _MAX_BRIEF_LENGTH:
        return exact
    versions_run = {entry.version for entry in record.cells if entry.was_run}
    groups = _consecutive_groups(sorted(chosen | versions_run, key=Version), chosen)
    if len(groups) > _MAX_BRIEF_RANGES:
        return f"{len(chosen)} releases between {groups[0][0]} and {groups[-1][-1]}"
    parts = []
    for group in groups:
        if len(group) > 2:
            parts.append(f"{group[0]} to {group[-1]} ({len(group)} of them)")
        else:
            parts += group
    return listed(parts)


class CellGroupNames:
    """Names a group of series or cells by what sets it apart from the rest.

    Say that a record has the series "python", "torchrun:1" and "torchrun:2". The last two together are named
    "torchrun", and all three together need no name.
    """

    def __init__(self, record: Record, cells: Sequence[Entry] = ()) -> None:
        """Prepare to tell groups apart among `cells`. If there are none, all cells of the record are used."""
        self._record = record
        examples = {entry.series: entry for entry in cells or record.cells if entry.is_plain}
        self._column_names = column_names(examples.values())
        series_by_trait = defaultdict(set)
        series_by_launcher = defaultdict(set)
        for series, entry in examples.items():
            for trait in entry.traits().values():
                series_by_trait[trait].add(series)
            launcher_without_ranks = entry.launcher.partition(":")[0]
            series_by_launcher[launcher_without_ranks].add(series)
        self._named_groups = [*series_by_trait.items(), *series_by_launcher.items()]

    def name_series(self, chosen: Sequence[Hashable]) -> str:
        """Name some series, if possible by a trait that only they have. The name is empty if they are all series."""
        chosen_set = set(chosen)
        if chosen_set.issuperset(self._column_names):
            return ""
        if len(chosen_set) > 1:
            for name, group in self._named_groups:
                if group == chosen_set:
                    return name
        names = [_bracket_if_list(name) for series, name in self._column_names.items() if series in chosen_set]
        if len(names) > _MAX_SERIES_NAMES:
            shown = names[: _MAX_SERIES_NAMES - 1]
            names = [*shown, f"{len(names) - len(shown)} more series"]
        return listed(names)

    def prefix_with_series(self, text: str, chosen: Sequence[Hashable]) -> str:
        """Say which series a text is about, unless it is about all: "with torchrun: fixed in 1.2"."""
        series_name = self.name_series(chosen)
        if not series_name:
            return text
        return f"with {series_name}: {text}"

    def name_cells(self, entries: Sequence[Entry]) -> str:
        """Name some cells by their versions and series: "1.0 to 1.4 with torchrun; 1.4 with plain python"."""
        versions_by_series = defaultdict(list)
        for entry in entries:
            versions_by_series[entry.series].append(entry.version)
        series_by_versions = defaultdict(list)
        for series, versions in versions_by_series.items():
            series_by_versions[describe_versions_briefly(self._record, versions)].append(series)

        parts = []
        for versions_text, group in series_by_versions.items():
            series_name = self.name_series(group)
            if series_name:
                parts.append(f"{versions_text} with {series_name}")
            else:
                parts.append(versions_text)
        if len(parts) > _MAX_CELL_GROUPS:
            parts = [*parts[: _MAX_CELL_GROUPS - 1], "and more"]
        return "; ".join(parts)


def _bracket_if_list(name: str) -> str:
    """Put brackets around a name with commas, so that it stays one item in a list of names."""
    if "," in name:
        return f"[{name}]"
    return name
