"""Results on stdout, and complaints on stderr."""

import json
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from harness.base.errors import HarnessError, as_machine_error
from harness.base.model.record import Record
from harness.base.text import plain
from harness.results.pages import formats, table
from harness.results.pages.summary import summary
from harness.results.storage.record_file import serialise

from .display import wants_colour


def write(text: str) -> None:
    """Write to stdout a text that is safe already."""
    with as_machine_error():
        try:
            sys.stdout.write(text)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader, such as `head`, has had enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def write_json(content: object) -> None:
    write(json.dumps(content, indent=1) + "\n")


def say(*lines: str, aside: bool = False) -> None:
    """Print lines of any origin harmlessly. `aside` keeps sentences for people out of a format for programs."""
    for line in lines:
        if aside:
            print(plain(line), file=sys.stderr)
        else:
            write(plain(line) + "\n")


def width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 200


def _json(records: Sequence[Record], *, several: bool) -> Iterator[str]:
    yield "[\n" if several else ""
    for position, record in enumerate(records):
        yield ",\n" if position else ""
        yield from (piece.decode() for piece in serialise(record))
    yield "]\n" if several else ""


def _terminal(record: Record, arguments: Namespace) -> str:
    more = str(Path(arguments.results, record.recipe, "README.md")) if arguments.results else ""
    return table.terminal(record, width(), colour=wants_colour(sys.stdout), verbose=arguments.verbose, more=more)


def show(records: Sequence[Record], arguments: Namespace, *, several: bool = False) -> None:
    """Print records in the format that was asked for. `several` makes JSON a list."""
    if arguments.format == "json":
        for piece in _json(records, several=several):
            write(piece)
    elif arguments.format == "summary":
        write_json(list(map(summary, records)) if several else summary(records[0]) if records else None)
    elif arguments.format in ("csv", "junit"):
        write(formats.as_csv(records) if arguments.format == "csv" else formats.as_junit(records))
    elif arguments.format == "markdown":
        write("\n".join(map(table.markdown, records)))
    else:
        if sys.stdout.isatty():
            write("\n")
        write("\n".join(_terminal(record, arguments) for record in records))


def complain(errors: Iterable[HarnessError]) -> int:
    """Print each distinct error, and return the gravest exit status."""
    distinct = {str(error): error.status for error in errors}
    say(*(f"repro: {message}" for message in list(distinct)[:5]), aside=True)
    return max(distinct.values(), default=0)
