"""The static site: an index, a grid for each recipe, and a page for each cell. Only a tracker's page has a script."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from harness.base.model.lock import Lock, differences
from harness.base.model.record import Entry, Record
from harness.base.model.tracker import Tracker
from harness.base.model.values import digest
from harness.base.text import plain, size
from harness.judge import run_summary
from harness.judge.claims import by_series
from harness.results.storage.locks import LockFolder
from harness.results.storage.trackers import TRACKERS

from . import remarks
from . import tracker as issues
from .commits import commit_links
from .contrast import contrasts
from .findings import outcome
from .grid import grid, label
from .markdown import is_link
from .open_questions import next_steps, not_confirmed
from .overview import Summary, by_state
from .plots import plots
from .remarks import all_remarks
from .runs import sections
from .timeline import timeline

_TEMPLATES = Path(__file__).with_name("templates")
# So that a verdict can be told without its colour.
_SIGNS = {"reproduced": "✗", "not-reproduced": "✓", "flaky": "≈", "other-failure": "!", "untestable": "∅"}
_BADGE_COLOURS = {"open": "#b42318", "affected": "#b54708", "fixed": "#1a7f37", "not reproduced": "#1a7f37"}


def page_name(entry: Entry) -> str:
    # Axes that are not set are left out, so that a page's address stays the same when an axis is added.
    axes = {
        name: choice
        for name, choice in entry.axes().items()
        if choice is not False and (choice or name != "prepared_with")
    }
    return f"{re.sub(r'[^0-9a-z.]', '_', entry.version)}-{digest(axes)[:8]}.html"


def _with_code(words: str) -> Markup:
    """Escape a sentence, and show what it has in backticks as code."""
    parts = re.split(r"`([^`\n]+)`", plain(words))
    return Markup().join(Markup("<code>%s</code>") % part if number % 2 else part for number, part in enumerate(parts))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda item: plain(item) if isinstance(item, str) and not isinstance(item, Markup) else item,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        label=label,
        page=page_name,
        size=size,
        sections=sections,
        ending=run_summary.ending,
        timeline=timeline,
        plots=plots,
        contrasts=contrasts,
        with_code=_with_code,
    )
    environment.tests["link"] = is_link
    environment.globals["signs"] = _SIGNS
    return environment


def _render(template: str, **values: Any) -> bytes:
    return _environment().get_template(template + ".j2").render(**values).encode()


def _badge(summary: Summary) -> bytes:
    left, right = (
        summary.record.recipe[:40],
        f"fixed in {summary.record.fixed_in}" if summary.record.fixed_in else summary.state,
    )
    widths = [7 * len(words) + 12 for words in (left, right)]
    return _render(
        "badge.svg", left=left, right=right, widths=widths, colour=_BADGE_COLOURS.get(summary.state, "#57606a")
    )


def is_page(path: Path) -> bool:
    """Say whether we wrote this file of the site."""
    mark = {".html": b"content=\"default-src 'none'; style-src", ".svg": b'<g fill="#fff" font-family="Verdana, DejaVu'}
    return path.suffix in mark and path.is_file() and mark[path.suffix] in path.read_bytes()


def tracker_page(tracker: Tracker, comments: Mapping[str, str], records: Mapping[str, Record]) -> bytes:
    """Draw a tracker's page.

    `comments` are those of the confirmed issues. They and the `records` are given by their folders' names.
    """
    return _render(
        "tracker.html",
        top="../",
        tracker=tracker,
        rows=issues.in_order(tracker.rows),
        states=issues.STATES,
        headline=issues.headline(tracker),
        axis=issues.release_axis(tracker),
        choices=issues.choices(tracker),
        comments=comments,
        records=records,
    )


def index_files(summaries: Sequence[Summary], trackers: Mapping[str, Tracker]) -> Iterator[tuple[str, bytes]]:
    headlines = {f"{TRACKERS}/{name}.html": issues.headline(tracker) for name, tracker in trackers.items()}
    yield "index.html", _render("index.html", groups=by_state(summaries), trackers=headlines, top="")
    yield from [("tracker.js", (_TEMPLATES / "tracker.js").read_bytes())] if trackers else []
    yield "style.css", (_TEMPLATES / "style.css").read_bytes()


def recipe_files(summary: Summary, locks: LockFolder) -> Iterator[tuple[str, bytes]]:
    record = summary.record

    def lock_of(entry: Entry | None) -> Lock | None:
        return locks.read(entry.evidence.lock) if entry and entry.evidence and locks.has(entry.evidence.lock) else None

    yield "badge.svg", _badge(summary)
    yield (
        "index.html",
        _render(
            "recipe.html",
            top="../",
            summary=summary,
            record=record,
            grid=grid(record),
            others=[entry for entry in record.cells if not entry.is_plain],
            answer=summary.answer,
            links=commit_links(record),
            outcome=outcome(record),
            remarks=all_remarks(record),
            setting=remarks.setting(record),
            not_confirmed=not_confirmed(record),
            next_steps=next_steps(record),
        ),
    )
    columns = by_series(entry for entry in record.cells if entry.evidence).values()
    neighbours = {newer.key: older for column in columns for older, newer in pairwise(column)}
    neighbours |= {column[0].key: column[1] for column in columns if len(column) > 1}
    by_key = {entry.key: entry for entry in record.cells}
    heads = [entry for head in (record.reported_commit, record.main) if head for entry in head.cells]
    for entry in (*record.cells, *heads):
        parent = entry.but(workaround=None, candidate=None, held=None)
        neighbour = neighbours.get(entry.key) if entry.is_plain else by_key.get(parent.key)
        lock, other = lock_of(entry), lock_of(neighbour)
        changes = differences(other, lock, ignoring=record.subject) if lock and other else None
        values = {"record": record, "entry": entry, "lock": lock, "neighbour": neighbour, "changes": changes}
        yield page_name(entry), _render("cell.html", top="../", **values)
