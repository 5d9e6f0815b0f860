"""A record's table, for a terminal and as Markdown."""

import textwrap
from collections.abc import Callable, Collection, Iterator

from tabulate import tabulate

from harness.base.model.record import Entry, Record
from harness.base.text import count, one_line, plain

from . import markdown as md
from . import remarks
from .answer import answer
from .commits import commit_links
from .findings import outcome
from .grid import Grid, grid, label
from .remarks import Remark, all_remarks

_COLOURS = {"reproduced": 31, "not-reproduced": 32, "flaky": 33, "other-failure": 35}
_MOST_COLUMNS = 8
_LABEL = 11


def _parts(whole: Grid, fits: Callable[[Grid], bool]) -> Iterator[Grid]:
    first = 0
    while first < len(whole.columns):
        end = first + 1
        while end < len(whole.columns) and fits(whole.part(first, end + 1)):
            end += 1
        yield whole.part(first, end)
        first = end


def draw(whole: Grid, width: int, text_of: Callable[[Entry | None], str] = label, *, colour: bool = False) -> str:
    """Draw a table for a terminal. Columns that do not fit the width go into further tables."""

    def fits(part: Grid) -> bool:
        cells = zip(*([row.title, *map(text_of, row.entries)] for row in part.rows), strict=True)
        names = (part.subject, *part.columns)
        return (
            sum(max(len(name) + 2, *map(len, column)) + 2 for name, column in zip(names, cells, strict=True)) <= width
        )

    def painted(entry: Entry | None) -> str:
        code = _COLOURS.get(entry.verdict or "") if entry and colour and not entry.stale else None
        return f"\x1b[{code}m{text_of(entry)}\x1b[0m" if code else text_of(entry)

    return "\n\n".join(
        tabulate(
            [[one_line(row.title), *map(painted, row.entries)] for row in part.rows],
            [one_line(name) for name in (part.subject, *part.columns)],
            disable_numparse=True,
        )
        for part in _parts(whole, fits)
    )


def _wrapped(text: str, width: int, first: str = "", rest: str = "") -> str:
    lines = textwrap.wrap(
        one_line(text, 2000),
        width,
        initial_indent=first,
        subsequent_indent=rest,
        break_on_hyphens=False,
        break_long_words=False,
    )
    return "\n".join(lines)


def terminal(record: Record, width: int = 120, *, colour: bool = False, verbose: bool = False, more: str = "") -> str:
    """Draw a record for a terminal.

    The answer comes last, where it stays on the screen. `more` names the file that has the rest.
    """
    given, text_width = answer(record), min(width, 120)

    def drawn(table: Grid) -> str:
        return draw(table, width, lambda entry: one_line(label(entry)), colour=colour)

    details = [
        drawn(grid(record)),
        one_line(outcome(record), 4000),
        md.bullets(one_line(str(remark), 2000) for remark in all_remarks(record)),
        one_line(remarks.setting(record), 2000),
    ]
    left_out = f" ({count(given.left_out, 'more release')})" if given.left_out else ""
    pointer = [] if verbose else [("More", f"{more}{left_out}, or --verbose" if more else f"--verbose{left_out}")]
    headline = _wrapped(given.headline, text_width)
    return md.document(
        *(details if verbose else ()),
        "\n".join(
            [
                _wrapped(given.title, text_width),
                f"\x1b[1m{headline}\x1b[0m" if colour else headline,
                *(_wrapped(note, text_width) for note in given.notes),
            ]
        ),
        drawn(given.table),
        "\n".join(plain(line.replace("\n", " ")[:600]) for line in given.failure),
        "\n".join(
            _wrapped(said, text_width, name.ljust(_LABEL), " " * _LABEL) for name, said in (*given.facts, *pointer)
        ),
    )


def markdown_remark(remark: Remark) -> str:
    return md.text(remark.lead) + (f": {md.code(remark.quoted)}" if remark.quoted else "")


def markdown_grid(whole: Grid) -> str:
    return "\n\n".join(
        md.table(
            [md.text(name) for name in (part.subject, *part.columns)],
            [
                [md.text(row.title), *(md.text(label(entry)) if entry else "" for entry in row.entries)]
                for row in part.rows
            ],
        )
        for part in _parts(whole, lambda part: len(part.columns) <= _MOST_COLUMNS)
    )


def _with_link(said: str, links: Collection[str]) -> str:
    words, _, last = said.rpartition(" ")
    return f"{md.text(words)} {md.link(last)}" if last in links else md.text(said)


def markdown_answer(record: Record, heading: str) -> list[str | None]:
    given = answer(record)
    return [
        f"{heading} {md.text(given.title, 300)}",
        f"**{md.text(given.headline)}**",
        *map(md.text, given.notes[:5]),
        markdown_grid(given.table.part(0, 2 * _MOST_COLUMNS)),
        md.block("\n".join(line[:600] for line in given.failure)) if given.failure else None,
        md.bullets(
            [
                *(f"**{name}:** {_with_link(said, commit_links(record))}" for name, said in given.facts),
                *([f"**Reported at:** {md.link(record.about.source[:500])}"] if record.about.source else []),
            ]
        ),
    ]


def markdown(record: Record) -> str:
    return md.document(
        *markdown_answer(record, "#"),
        md.details(
            "Every cell, and what was seen",
            markdown_grid(grid(record)),
            md.text(outcome(record), 4000),
            md.bullets(map(markdown_remark, all_remarks(record))),
            md.text(f"{remarks.setting(record)} Checked on {(record.checked or 'no day yet')[:10]}."),
        ),
    )
