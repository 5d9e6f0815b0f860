"""Say which commit introduced or fixed a bug, or why a search could not name one."""

from collections import defaultdict
from collections.abc import Iterator

from harness.base.model.commits import Commit, CommitSearch
from harness.base.model.record import Record
from harness.base.text import listed
from harness.judge.claims import Claims

from .cell_groups import CellGroupNames
from .markdown import is_link

_FACT_LABELS = {"introduced": "Began in", "fixed": "Fixed by"}
_MAX_REQUIREMENTS = 4


def _name_commit(commit: Commit) -> str:
    return f'{commit.hash[:12]} "{commit.title}" ({commit.date[:10]})'


def _describe_found_commit(commit: Commit, search: CommitSearch) -> str:
    text = _name_commit(commit)
    requirements = []
    for name, (_, new_version) in search.changed.items():
        if new_version:
            requirements.append(f"{name} {new_version}")
        else:
            requirements.append(f"no {name}")
    if requirements:
        text += f", which also requires {listed(requirements[:_MAX_REQUIREMENTS])}"
    # The pages look for the link in the last word.
    if commit.link:
        text += f" {commit.link}"
    return text


def describe_search(search: CommitSearch) -> str:
    """Name the commit that a search found, or say why it found none."""
    if search.commit:
        return _describe_found_commit(search.commit, search)
    suspects = " to ".join(_name_commit(commit) for commit in search.suspects)
    match search.hindrance:
        case "no-tag":
            reason = f"the repository has no tag for {search.detail}; give bisect two commits with --good and --bad"
        case "ends-disagree":
            reason = f"built from source, {search.detail}"
        case "other-branch":
            reason = (
                f"{suspects} already gives the same verdict as {search.new}, and does not descend from {search.old}"
            )
        case "too-rare":
            reason = "the bug is too rare for clean runs to rule it out"
        case _:
            return (
                f"one of {search.suspect_count} commits, from {suspects}, of which some give no answer: {search.detail}"
            )
    return f"no commit is named: {reason}"


def commit_facts(claimed: Claims, names: CellGroupNames) -> Iterator[tuple[str, str]]:
    """Yield a label and a text for each distinct result. The series are named only if their results differ."""
    for turn, label in _FACT_LABELS.items():
        series_by_text = defaultdict(list)
        for search in claimed.searches:
            if search.turn == turn:
                series_by_text[describe_search(search)].append(search.series.series)
        for text, series in series_by_text.items():
            if len(series_by_text) > 1:
                yield label, names.prefix_with_series(text, series)
            else:
                yield label, text


def commit_links(record: Record) -> set[str]:
    """Return the URLs of the commits. No other URL in an answer's facts becomes a link."""
    urls = [search.commit.link for search in record.commits if search.commit]
    return {url for url in urls if url and is_link(url)}
