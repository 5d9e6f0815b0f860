"""Print results on stdout, and errors on stderr."""

import json
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.base.errors import HarnessError, as_machine_error
from harness.base.model.record import Record
from harness.base.model.values import to_json
from harness.base.text import escape_controls
from harness.results.pages import formats, table
from harness.results.pages.summary import summary
from harness.results.storage.record_file import serialise

from .display import wants_colour

_MAX_ERRORS = 5
_WIDTH_IN_A_PIPE = 200


def write(text: str) -> None:
    """Write to stdout. The text must hold no control characters from a stranger."""
    with as_machine_error():
        try:
            sys.stdout.write(text)
            sys.stdout.flush()
        except BrokenPipeError:
            # The reader, such as `head`, needs no more. The rest is discarded.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def write_json(content: object) -> None:
    """Write plain lists and dictionaries as JSON."""
    write(json.dumps(content, indent=1) + "\n")


def write_value(value: object) -> None:
    """Write one of the library's frozen values as JSON."""
    write(to_json(value, 1).decode() + "\n")


def print_lines(*lines: str) -> None:
    """Print lines of any origin on stdout, with their control characters escaped."""
    for line in lines:
        write(escape_controls(line) + "\n")


def print_to_stderr(*lines: str) -> None:
    """Print lines of any origin on stderr, with their control characters escaped."""
    for line in lines:
        print(escape_controls(line), file=sys.stderr)


def print_remarks(lines: Iterable[str], arguments: Namespace) -> None:
    """Print sentences for people. They go to stderr if stdout holds a format for programs."""
    if arguments.format == "table":
        print_lines(*lines)
    else:
        print_to_stderr(*lines)


def print_errors(errors: Iterable[HarnessError]) -> int:
    """Print the first few distinct errors, and return the highest exit status of all."""
    status_by_message = {str(error): error.status for error in errors}
    for message in list(status_by_message)[:_MAX_ERRORS]:
        print_to_stderr(f"repro: {message}")
    return max(status_by_message.values(), default=0)


def _write_records_as_json(records: Sequence[Record], *, as_list: bool) -> None:
    if as_list:
        write("[\n")
    for position, record in enumerate(records):
        if position:
            write(",\n")
        for piece in serialise(record):
            write(piece.decode())
    if as_list:
        write("]\n")


def _write_summaries(records: Sequence[Record], *, as_list: bool) -> None:
    summaries = [summary(record) for record in records]
    if as_list:
        write_json(summaries)
    elif summaries:
        write_json(summaries[0])
    else:
        write_json(None)


def _write_tables(records: Sequence[Record], arguments: Namespace) -> None:
    width = _WIDTH_IN_A_PIPE
    if sys.stdout.isatty():
        width = shutil.get_terminal_size().columns
        write("\n")
    colour = wants_colour(sys.stdout)
    tables = []
    for record in records:
        full_page = ""
        if arguments.results:
            full_page = str(Path(arguments.results, record.recipe, "README.md"))
        tables.append(table.terminal(record, width, colour=colour, verbose=arguments.verbose, more=full_page))
    write("\n".join(tables))


def print_records(records: Sequence[Record], arguments: Namespace, *, as_list: bool) -> None:
    """Print records in the format that --format names. `as_list` makes JSON a list, even of one record."""
    match arguments.format:
        case "json":
            _write_records_as_json(records, as_list=as_list)
        case "summary":
            _write_summaries(records, as_list=as_list)
        case "csv":
            write(formats.as_csv(records))
        case "junit":
            write(formats.as_junit(records))
        case "markdown":
            write("\n".join(table.markdown(record) for record in records))
        case _:
            _write_tables(records, arguments)


def print_record(record: Record, arguments: Namespace) -> None:
    """Print one record in the format that --format names."""
    print_records([record], arguments, as_list=False)
