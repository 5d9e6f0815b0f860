"""A record's answer and table, for a terminal and as Markdown."""

import textwrap
from collections.abc import Callable, Collection, Iterator
from functools import partial

from tabulate import tabulate

from harness.base.model.record import Entry, Record
from harness.base.text import count, escape_controls, one_line

from . import markdown as md
from .answer import Answer, build_answer
from .commits import commit_links
from .findings import describe_all_series
from .grid import Grid, full_grid, label
from .remarks import Remark, all_remarks, describe_setting

# ANSI codes: red, green, yellow and magenta.
_VERDICT_COLOURS = {"reproduced": 31, "not-reproduced": 32, "flaky": 33, "other-failure": 35}
_BOLD = 1
# tabulate puts two spaces between columns, and makes a column at least two wider than its header.
_COLUMN_GAP = 2
_HEADER_PADDING = 2
_MAX_TEXT_WIDTH = 120
_FACT_LABEL_WIDTH = 11
_MAX_FAILURE_LINE_LENGTH = 600

# A wider Markdown table is split. An answer shows at most two such tables.
_MAX_MARKDOWN_COLUMNS = 8
_MAX_ANSWER_COLUMNS = 2 * _MAX_MARKDOWN_COLUMNS
_MAX_MARKDOWN_NOTES = 5


def _split_columns(table: Grid, fits: Callable[[Grid], bool]) -> Iterator[Grid]:
    """Split a table into tables with as many columns as fit, and at least one each."""
    start = 0
    while start < len(table.columns):
        end = start + 1
        while end < len(table.columns) and fits(table.select_columns(range(start, end + 1))):
            end += 1
        yield table.select_columns(range(start, end))
        start = end


def terminal(record: Record, width: int = 120, *, colour: bool = False, verbose: bool = False, more: str = "") -> str:
    """Format a record for a terminal. `more` names the file that has the details.

    With `verbose`, the details come first, so that the answer stays on the screen.
    """
    short_answer = build_answer(record)
    text_width = min(width, _MAX_TEXT_WIDTH)
    paragraphs = []
    facts = list(short_answer.facts)
    if verbose:
        paragraphs += _terminal_details(record, width, colour=colour)
    else:
        facts.append(("Details", _where_to_find_more(more, short_answer.omitted_releases)))

    failure_lines = [
        escape_controls(line.replace("\n", " ")[:_MAX_FAILURE_LINE_LENGTH]) for line in short_answer.failure
    ]
    fact_lines = [_wrap(text, text_width, prefix=name.ljust(_FACT_LABEL_WIDTH)) for name, text in facts]
    paragraphs += [
        _terminal_heading(short_answer, text_width, colour=colour),
        _terminal_grid(short_answer.table, width, colour=colour),
        "\n".join(failure_lines),
        "\n".join(fact_lines),
    ]
    return md.document(*paragraphs)


def _terminal_details(record: Record, width: int, *, colour: bool) -> list[str]:
    return [
        _terminal_grid(full_grid(record), width, colour=colour),
        one_line(describe_all_series(record), 4000),
        md.bullets(one_line(str(remark), 2000) for remark in all_remarks(record)),
        one_line(describe_setting(record), 2000),
    ]


def _terminal_heading(short_answer: Answer, width: int, *, colour: bool) -> str:
    headline = _wrap(short_answer.headline, width)
    if colour:
        headline = _styled(headline, _BOLD)
    notes = [_wrap(note, width) for note in short_answer.notes]
    return "\n".join([_wrap(short_answer.title, width), headline, *notes])


def _where_to_find_more(file: str, omitted_releases: int) -> str:
    omitted = ""
    if omitted_releases:
        omitted = f" ({count(omitted_releases, 'more release')})"
    if file:
        return f"{file}{omitted}, or --verbose"
    return f"--verbose{omitted}"


def _terminal_grid(table: Grid, width: int, *, colour: bool) -> str:
    """Format a table for a terminal. Columns that do not fit the width go into further tables."""
    tables = []
    for part in _split_columns(table, partial(_fits_terminal, width=width)):
        headers = [one_line(name) for name in (part.subject, *part.columns)]
        rows = []
        for row in part.rows:
            rows.append([one_line(row.title), *(_terminal_cell(entry, colour=colour) for entry in row.entries)])
        tables.append(tabulate(rows, headers, disable_numparse=True))
    return "\n\n".join(tables)


def _fits_terminal(table: Grid, *, width: int) -> bool:
    widths = [len(header) + _HEADER_PADDING for header in (table.subject, *table.columns)]
    for row in table.rows:
        texts = [row.title, *(_terminal_cell(entry, colour=False) for entry in row.entries)]
        widths = [max(column_width, len(text)) for column_width, text in zip(widths, texts, strict=True)]
    return sum(widths) + _COLUMN_GAP * len(widths) <= width


def _terminal_cell(entry: Entry | None, *, colour: bool) -> str:
    text = one_line(label(entry))
    if not colour or not entry or entry.stale:
        return text
    if entry.verdict in _VERDICT_COLOURS:
        return _styled(text, _VERDICT_COLOURS[entry.verdict])
    return text


def _styled(text: str, ansi_code: int) -> str:
    return f"\x1b[{ansi_code}m{text}\x1b[0m"


def _wrap(text: str, width: int, *, prefix: str = "") -> str:
    """Wrap a text without breaking its words. The first line starts with `prefix`, and the others are aligned."""
    return textwrap.fill(
        one_line(text, 2000),
        width,
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_on_hyphens=False,
        break_long_words=False,
    )


def markdown(record: Record) -> str:
    """Return a recipe's README: the answer, and the details in a collapsed section."""
    checked = f"Checked on {record.checked[:10]}." if record.checked else "Not checked yet."
    details = md.details(
        "Every cell, and what was seen",
        _markdown_grid(full_grid(record)),
        md.text(describe_all_series(record), 4000),
        md.bullets(_markdown_remark(remark) for remark in all_remarks(record)),
        md.text(f"{describe_setting(record)} {checked}"),
    )
    return md.document(*markdown_answer(record, "#"), details)


def markdown_answer(record: Record, heading: str) -> list[str]:
    """Return the paragraphs of a record's answer. `heading` is the marker before the title, such as "##"."""
    short_answer = build_answer(record)
    paragraphs = [f"{heading} {md.text(short_answer.title, 300)}", f"**{md.text(short_answer.headline)}**"]
    paragraphs += [md.text(note) for note in short_answer.notes[:_MAX_MARKDOWN_NOTES]]

    column_count = min(len(short_answer.table.columns), _MAX_ANSWER_COLUMNS)
    paragraphs.append(_markdown_grid(short_answer.table.select_columns(range(column_count))))
    if short_answer.failure:
        paragraphs.append(md.block("\n".join(line[:_MAX_FAILURE_LINE_LENGTH] for line in short_answer.failure)))

    links = commit_links(record)
    facts = [f"**{name}:** {_markdown_fact(text, links)}" for name, text in short_answer.facts]
    if record.about.source:
        facts.append(f"**Reported at:** {md.link(record.about.source[:500])}")
    paragraphs.append(md.bullets(facts))
    return paragraphs


def _markdown_fact(text: str, links: Collection[str]) -> str:
    """Escape the text of a fact. Its last word becomes a link if it is one of `links`."""
    start, _, last_word = text.rpartition(" ")
    if last_word in links:
        return f"{md.text(start)} {md.link(last_word)}"
    return md.text(text)


def _markdown_remark(remark: Remark) -> str:
    if remark.quoted:
        return f"{md.text(remark.lead)}: {md.code(remark.quoted)}"
    return md.text(remark.lead)


def _markdown_grid(table: Grid) -> str:
    tables = []
    for part in _split_columns(table, lambda part: len(part.columns) <= _MAX_MARKDOWN_COLUMNS):
        headers = [md.text(name) for name in (part.subject, *part.columns)]
        rows = [[md.text(row.title), *map(_markdown_cell, row.entries)] for row in part.rows]
        tables.append(md.table(headers, rows))
    return "\n\n".join(tables)


def _markdown_cell(entry: Entry | None) -> str:
    if not entry:
        return ""
    return md.text(label(entry))
