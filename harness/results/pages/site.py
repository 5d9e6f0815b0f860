"""The static site: an index, and a page for each recipe, cell and tracker. Only a tracker's page has a script."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from harness.base.model.lock import differences
from harness.base.model.record import Entry, Record
from harness.base.model.tracker import Tracker
from harness.base.model.values import digest
from harness.base.text import escape_controls, format_size
from harness.judge import run_summary
from harness.judge.claims import by_series
from harness.results.storage.locks import LockFolder
from harness.results.storage.trackers import TRACKERS

from . import tracker as issues
from .answer import example_cell
from .collectives import collective_table
from .commits import commit_links
from .contrast import contrasts
from .error_plot import error_plot
from .findings import describe_all_series
from .grid import full_grid, label
from .markdown import is_link
from .open_questions import next_steps, not_confirmed
from .overview import Summary, group_by_heading
from .plots import plots
from .remarks import all_remarks, describe_setting
from .runs import output_sections
from .timeline import timeline

_TEMPLATES = Path(__file__).with_name("templates")
# With these, a reader can tell the verdicts apart without their colours.
_VERDICT_SIGNS = {"reproduced": "✗", "not-reproduced": "✓", "flaky": "≈", "other-failure": "!", "untestable": "∅"}
# Text that every generated file of that type contains. It comes from page.html.j2 and badge.svg.j2.
_GENERATED_MARKERS = {
    ".html": b"content=\"default-src 'none'; style-src",
    ".svg": b'<g fill="#fff" font-family="Verdana, DejaVu',
}

_BADGE_COLOURS = {"open": "#b42318", "affected": "#b54708", "fixed": "#1a7f37", "not reproduced": "#1a7f37"}
_BADGE_DEFAULT_COLOUR = "#57606a"
_BADGE_MAX_NAME_LENGTH = 40
# In pixels.
_BADGE_CHARACTER_WIDTH = 7
_BADGE_PADDING = 12


def cell_page_name(entry: Entry) -> str:
    """Return the file name of a cell's page: its version, and a digest of its axes."""
    axes = entry.axes()
    # These are left out when they are not set, so that adding such an axis does not change a page's URL.
    for optional_axis in ("auto_python", "prepared_with"):
        if not axes[optional_axis]:
            del axes[optional_axis]
    version = re.sub(r"[^0-9a-z.]", "_", entry.version)
    return f"{version}-{digest(axes)[:8]}.html"


def tracker_page_path(name: str) -> str:
    return f"{TRACKERS}/{name}.html"


def is_generated(path: Path) -> bool:
    """Say whether the harness wrote this file of the site."""
    marker = _GENERATED_MARKERS.get(path.suffix)
    if not marker or not path.is_file():
        return False
    return marker in path.read_bytes()


def _backticks_to_code(text: str) -> Markup:
    """Escape a text for HTML, and show the parts in backticks as code."""
    html = Markup()
    # The parts alternate: text, code, text, and so on.
    for index, part in enumerate(re.split(r"`([^`\n]+)`", escape_controls(text))):
        if index % 2:
            html += Markup("<code>%s</code>") % part
        else:
            html += part
    return html


def _escape_control_characters(item: object) -> object:
    if isinstance(item, str) and not isinstance(item, Markup):
        return escape_controls(item)
    return item


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_escape_control_characters,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        label=label,
        page=cell_page_name,
        size=format_size,
        sections=output_sections,
        ending=run_summary.describe_ending,
        timeline=timeline,
        plots=plots,
        error_plot=error_plot,
        collective_table=collective_table,
        contrasts=contrasts,
        with_code=_backticks_to_code,
    )
    environment.tests["link"] = is_link
    environment.globals["signs"] = _VERDICT_SIGNS
    return environment


def _render(template: str, **values: Any) -> bytes:
    """Render a template. For a page, `root` is the relative path to the top of the site."""
    return _environment().get_template(template + ".j2").render(**values).encode()


def index_files(summaries: Sequence[Summary], trackers: Mapping[str, Tracker]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the content of each file at the top of the site."""
    headlines = {tracker_page_path(name): issues.headline(tracker) for name, tracker in trackers.items()}
    yield "index.html", _render("index.html", root="", groups=group_by_heading(summaries), trackers=headlines)
    if trackers:
        yield "tracker.js", (_TEMPLATES / "tracker.js").read_bytes()
    yield "style.css", (_TEMPLATES / "style.css").read_bytes()


def tracker_page(tracker: Tracker, comments: Mapping[str, str], records: Mapping[str, Record]) -> bytes:
    """Render a tracker's page. `comments` has one for each confirmed issue. Both mappings are keyed by folder name."""
    return _render(
        "tracker.html",
        root="../",
        tracker=tracker,
        rows=issues.sorted_issues(tracker.rows),
        states=issues.STATE_LABELS,
        headline=issues.headline(tracker),
        axis=issues.release_axis(tracker),
        choices=issues.filter_choices(tracker),
        comments=comments,
        records=records,
    )


def recipe_files(summary: Summary, locks: LockFolder) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the content of each file in a recipe's folder of the site."""
    yield "badge.svg", _badge(summary)
    yield "index.html", _recipe_page(summary)

    record = summary.record
    entries = list(record.cells)
    for head in (record.reported_commit, record.main):
        if head:
            entries += head.cells
    neighbours = _neighbouring_releases(record)
    cells_by_key = {entry.key: entry for entry in record.cells}
    for entry in entries:
        # A page shows how the cell's dependencies differ from those of the most similar other cell.
        if entry.is_plain:
            neighbour = neighbours.get(entry.key)
        else:
            plain_cell = entry.but(workaround=None, candidate=None, held=None)
            neighbour = cells_by_key.get(plain_cell.key)
        yield cell_page_name(entry), _cell_page(record, entry, neighbour=neighbour, locks=locks)


def _badge(summary: Summary) -> bytes:
    record = summary.record
    left = record.recipe[:_BADGE_MAX_NAME_LENGTH]
    right = f"fixed in {record.fixed_in}" if record.fixed_in else summary.state
    widths = [_BADGE_CHARACTER_WIDTH * len(text) + _BADGE_PADDING for text in (left, right)]
    colour = _BADGE_COLOURS.get(summary.state, _BADGE_DEFAULT_COLOUR)
    return _render("badge.svg", left=left, right=right, widths=widths, colour=colour)


def _recipe_page(summary: Summary) -> bytes:
    record = summary.record
    return _render(
        "recipe.html",
        root="../",
        summary=summary,
        record=record,
        answer=summary.answer,
        example=example_cell(record),
        links=commit_links(record),
        grid=full_grid(record),
        all_series=describe_all_series(record),
        remarks=all_remarks(record),
        not_confirmed=not_confirmed(record),
        next_steps=next_steps(record),
        other_cells=[entry for entry in record.cells if not entry.is_plain],
        setting=describe_setting(record),
    )


def _neighbouring_releases(record: Record) -> dict[Hashable, Entry]:
    """Return, by a cell's key, the previous release that was run in its series. The oldest gets the next one."""
    neighbours = {}
    for column in by_series(entry for entry in record.cells if entry.evidence).values():
        for older, newer in pairwise(column):
            neighbours[newer.key] = older
        if len(column) > 1:
            neighbours[column[0].key] = column[1]
    return neighbours


def _cell_page(record: Record, entry: Entry, *, neighbour: Entry | None, locks: LockFolder) -> bytes:
    lock = locks.lock_of(entry)
    neighbour_lock = locks.lock_of(neighbour) if neighbour else None
    changes = None
    if lock and neighbour_lock:
        changes = differences(neighbour_lock, lock, ignoring=record.subject)
    return _render("cell.html", root="../", record=record, entry=entry, lock=lock, neighbour=neighbour, changes=changes)
