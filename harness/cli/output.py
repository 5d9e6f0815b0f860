"""Results on stdout, and complaints on stderr."""

import os
import shutil
import sys
from collections.abc import Iterable, Sequence

from ..errors import HarnessError, as_machine_error
from ..ledger.records import serialise
from ..model.record import Record
from ..reports import formats, table
from ..text import plain
from .display import wants_colour


def write(text: str) -> None:
    """Text that is safe already."""
    with as_machine_error():
        try:
            sys.stdout.write(text)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader, such as `head`, has had enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say(*lines: str, aside: bool = False) -> None:
    """`aside` keeps sentences for people out of a format for programs."""
    for line in lines:
        if aside:
            print(plain(line), file=sys.stderr)
        else:
            write(plain(line) + "\n")


def width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 200


def show(records: Sequence[Record], kind: str, several: bool = False) -> None:
    if kind == "json":
        write("[\n" * several)
        for place, record in enumerate(records):
            write(",\n" * bool(place))
            for piece in serialise(record):
                write(piece.decode())
        write("]\n" * several)
    elif kind in ("csv", "junit"):
        write(formats.as_csv(records) if kind == "csv" else formats.as_junit(records))
    elif kind == "markdown":
        write("\n".join(map(table.markdown, records)))
    else:
        write("\n".join(table.terminal(record, width(), wants_colour(sys.stdout)) for record in records))


def complain(errors: Iterable[HarnessError]) -> int:
    """Print each distinct error, and return the gravest exit status."""
    distinct = {str(error): error.status for error in errors}
    say(*(f"repro: {message}" for message in list(distinct)[:5]), aside=True)
    return max(distinct.values(), default=0)
