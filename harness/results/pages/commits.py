"""What a search among commits found, in words."""

from collections import defaultdict
from collections.abc import Iterator

from harness.base.model.commits import Commit, CommitSearch
from harness.base.model.record import Record
from harness.base.text import listed
from harness.judge.claims import Claims

from .cell_groups import CellGroupNames
from .markdown import is_link


def _briefly(commit: Commit) -> str:
    return f'{commit.hash[:12]} "{commit.title}" ({commit.date[:10]})'


def _changes(search: CommitSearch) -> str:
    moved = [f"{name} {new}" if new else f"no {name}" for name, (_, new) in search.changed.items()]
    return f", which also requires {listed(moved[:4])}" if moved else ""


def search_in_words(search: CommitSearch) -> str:
    if commit := search.commit:
        return " ".join(filter(None, (_briefly(commit) + _changes(search), commit.link)))
    suspects = " to ".join(map(_briefly, search.suspects))
    old, new = search.old, search.new
    reasons = {
        "no-tag": f"the repository has no tag for {search.detail}; name the ends with --good and --bad",
        "ends-disagree": f"built from source, {search.detail}",
        "other-branch": f"{suspects}, which does not descend from {old}, fares as {new} does already",
        "too-rare": "the bug is too rare for clean runs to rule it out",
    }
    if search.hindrance in reasons:
        return f"no commit is named: {reasons[search.hindrance]}"
    return f"one of {search.suspect_count} commits, from {suspects}, of which some give no answer: {search.detail}"


def commit_facts(claimed: Claims, places: CellGroupNames) -> Iterator[tuple[str, str]]:
    for turn, name in (("introduced", "Began in"), ("fixed", "Fixed by")):
        groups = defaultdict(list)
        for search in (search for search in claimed.searches if search.turn == turn):
            groups[search_in_words(search)].append(search.series.series)
        for said, series in groups.items():
            names = places.series(series) if len(groups) > 1 else ""
            yield name, f"with {names}: {said}" if names else said


def commit_links(record: Record) -> set[str]:
    """Return the commits' pages, which are the only addresses in an answer that become links."""
    return {one.commit.link for one in record.commits if one.commit and one.commit.link and is_link(one.commit.link)}
