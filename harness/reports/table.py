"""A record's table, for a terminal and as Markdown."""

from collections.abc import Callable, Iterator

from tabulate import tabulate

from ..model.record import Entry, Record
from ..text import one_line
from . import markdown as md
from . import sentences
from .grid import Grid, grid, label

_COLOURS = {"reproduced": 31, "not-reproduced": 32, "flaky": 33, "other-failure": 35}
_MOST_COLUMNS = 8


def _parts(whole: Grid, fits: Callable[[Grid], bool]) -> Iterator[Grid]:
    first = 0
    while first < len(whole.columns):
        end = first + 1
        while end < len(whole.columns) and fits(whole.part(first, end + 1)):
            end += 1
        yield whole.part(first, end)
        first = end


def draw(whole: Grid, width: int, text_of: Callable[[Entry | None], str] = label, colour: bool = False) -> str:
    """Columns that do not fit the width go into further tables."""

    def fits(part: Grid) -> bool:
        cells = zip(*([row.name, *map(text_of, row.entries)] for row in part.rows), strict=True)
        names = (part.subject, *part.columns)
        return (
            sum(max(len(name) + 2, *map(len, column)) + 2 for name, column in zip(names, cells, strict=True)) <= width
        )

    def painted(entry: Entry | None) -> str:
        code = _COLOURS.get(entry.verdict or "") if entry and colour and not entry.stale else None
        return f"\x1b[{code}m{text_of(entry)}\x1b[0m" if code else text_of(entry)

    return "\n\n".join(
        tabulate(
            [[one_line(row.name), *map(painted, row.entries)] for row in part.rows],
            [one_line(name) for name in (part.subject, *part.columns)],
            disable_numparse=True,
        )
        for part in _parts(whole, fits)
    )


def terminal(record: Record, width: int = 120, colour: bool = False) -> str:
    about = record.about
    heading = [record.recipe + (f": {about.title}" if about.title else ""), *about.notes]
    return md.document(
        "\n".join(one_line(line, 2000) for line in heading),
        draw(grid(record), width, lambda entry: one_line(label(entry)), colour),
        one_line(sentences.finding(record), 4000),
        md.bullets(one_line(str(remark), 2000) for remark in sentences.remarks(record)),
        one_line(sentences.setting(record), 2000),
    )


def markdown_remark(remark: sentences.Remark) -> str:
    return md.text(remark.lead) + (f": {md.code(remark.quoted)}" if remark.quoted else "")


def markdown_grid(whole: Grid) -> str:
    return "\n\n".join(
        md.table(
            [md.text(name) for name in (part.subject, *part.columns)],
            [
                [md.text(row.name), *(md.text(label(entry)) if entry else "" for entry in row.entries)]
                for row in part.rows
            ],
        )
        for part in _parts(whole, lambda part: len(part.columns) <= _MOST_COLUMNS)
    )


def markdown(record: Record) -> str:
    about = record.about
    return md.document(
        "# " + md.text(about.title or record.recipe),
        about.source and "Reported at " + md.link(about.source),
        *map(md.text, about.notes),
        markdown_grid(grid(record)),
        f"**{md.text(sentences.finding(record), 4000)}**",
        md.bullets(map(markdown_remark, sentences.remarks(record))),
        md.text(f"{sentences.setting(record)} Checked on {(record.checked or 'no day yet')[:10]}."),
    )
