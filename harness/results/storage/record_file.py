"""Convert a record to the bytes of results.json, and read and validate that file."""

import codecs
import json
import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import fields, replace
from datetime import datetime
from pathlib import Path

from packaging.version import Version
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from harness.base.errors import RecordError
from harness.base.model.record import FORMAT, Entry, Record
from harness.base.model.values import from_json, to_json
from harness.base.model.verdict import Verdict
from harness.base.text import one_line
from harness.recipes import normalise

from .formats import check_format

_ENTRY_LISTS = ("cells", "history")
_CONFLICT_MARKER = re.compile(rb"^(<<<<<<<|>>>>>>>) ", re.MULTILINE)


def serialise(record: Record) -> Iterator[bytes]:
    """Yield a record as JSON, with one line for each field and each entry.

    That layout merges well in git. It comes in pieces, so that a large record is never in memory twice.
    """
    separator = b"{"
    for field in fields(record):
        yield b'%s\n "%s": ' % (separator, field.name.encode())
        content = getattr(record, field.name)
        if field.name in _ENTRY_LISTS:
            yield from _serialise_entries(content)
        else:
            yield json.dumps(to_jsonable_python(content)).encode()
        separator = b","
    yield b"\n}\n"


def _serialise_entries(entries: Iterable[Entry]) -> Iterator[bytes]:
    yield b"["
    separator = b"\n"
    for entry in entries:
        yield separator + to_json(entry)
        separator = b",\n"
    yield b"\n ]"


def validate_entry(entry: Entry, subject: str) -> Entry:
    """Check the axes of an entry that was read from disk, and return it with the subject first in `versions`.

    A record may be untrusted, and its axes end up in paths and requirements. Raises ValueError or KeyError.
    """
    all_versions = entry.versions | (entry.held or {})
    for name, version in all_versions.items():
        if normalise.package(name) != name:
            raise ValueError(name)
        Version(version)
    axes = (
        (entry.python, normalise.python),
        (entry.launcher, normalise.launcher),
        (entry.variant, normalise.variant),
        (entry.as_of, normalise.as_of),
    )
    for choice, normalise_choice in axes:
        if normalise_choice(choice) != choice:
            raise ValueError(choice)
    # A tool that sorts the file's keys must not change which package a cell is about.
    versions = {subject: entry.versions[subject], **entry.versions}
    if entry.subject == subject:
        return entry
    return replace(entry, versions=versions)


def load_record(path: Path) -> Record:
    """Read a record. Raises RecordError if the file is damaged, has a newer format, or contradicts itself."""
    text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    conflict = _CONFLICT_MARKER.search(text)
    if conflict:
        line = text.count(b"\n", 0, conflict.start()) + 1
        raise RecordError(f"{path}:{line}: a merge conflict was left here. Keep one side, or restore the file")
    check_format(path, text, FORMAT)
    try:
        record = _parse(text)
    except (ValueError, KeyError) as error:
        cause = _describe_damage(error)
        raise RecordError(f"{path} is damaged ({cause}). It was left as it is; restore it or move it away") from None
    _check_consistent(path, record)
    return record


def _parse(text: bytes) -> Record:
    """Parse a record. Raises ValueError or KeyError if a field, a version, a date or an axis is not valid."""
    record = from_json(Record, text)
    for version in (*record.releases, *record.seen_releases, *record.published, *record.yanked):
        Version(version)
    if record.reported and record.reported.last_seen:
        Version(record.reported.last_seen)
    for moment in record.published.values():
        datetime.fromisoformat(moment)
    cells = tuple(validate_entry(entry, record.subject) for entry in record.cells)
    # A ruling counts only if it comes from its own file.
    return replace(record, cells=cells, ruling=None)


def _describe_damage(error: ValueError | KeyError) -> str:
    if not isinstance(error, ValidationError):
        return "a version, a date or one of a cell's axes is not valid"
    first_error = error.errors()[0]
    location = ".".join(str(part) for part in first_error["loc"])
    return f"{location} {first_error['msg']}".strip()


def _counts_fit_verdict(entry: Entry) -> bool:
    match entry.verdict:
        case Verdict.REPRODUCED:
            return 0 < entry.reproduced == entry.total
        case Verdict.NOT_REPRODUCED:
            return 0 == entry.reproduced < entry.total
        case Verdict.FLAKY:
            return 0 < entry.reproduced < entry.total
        case Verdict.OTHER_FAILURE:
            return 0 <= entry.reproduced <= entry.total
        case _:
            return entry.reproduced == 0


def _find_contradiction(entry: Entry) -> str | None:
    """Say how an entry's verdict, counts and runs disagree, if they do."""
    counts = f"{entry.reproduced} of {entry.total} runs with the symptom"
    if not _counts_fit_verdict(entry):
        return f"is {entry.verdict or 'unfinished'}, and has {counts}"
    if not (entry.was_run and entry.evidence and entry.evidence.runs):
        return None
    results = [run.result for run in entry.evidence.runs]
    with_symptom = results.count("symptom")
    if with_symptom != entry.reproduced or len(results) != entry.total:
        return f"counts {counts}, and holds {with_symptom} of {len(results)}"
    if entry.verdict == Verdict.NOT_REPRODUCED and "failed" in results:
        return "is not-reproduced, and holds a run that failed"
    return None


def _check_consistent(path: Path, record: Record) -> None:
    first_positions: dict[Hashable, int] = {}
    for position, entry in enumerate(record.cells):
        first_position = first_positions.setdefault(entry.key, position)
        if record.cells[first_position] == entry:
            problem = _find_contradiction(entry)
        else:
            problem = f"is also cells[{first_position}], with another result"
        if problem:
            raise RecordError(
                f"{path} contradicts itself, as after a bad merge: cells[{position}] ({one_line(entry.describe())}) "
                f"{problem}. It was left as it is; delete the wrong line, or restore the file"
            )
