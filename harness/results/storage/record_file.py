"""A record as the bytes of its file."""

import codecs
import json
import re
from collections.abc import Hashable, Iterator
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

_LISTS = ("cells", "history")


def serialise(record: Record) -> Iterator[bytes]:
    """Write a record as JSON with a line for each field and each cell, which merges well and never holds a large record
    twice.
    """
    for position, field in enumerate(fields(record)):
        yield b'%s\n "%s": ' % (b"," if position else b"{", field.name.encode())
        content = getattr(record, field.name)
        if field.name not in _LISTS:
            yield json.dumps(to_jsonable_python(content)).encode()
            continue
        yield b"["
        yield from ((b",\n" if number else b"\n") + to_json(entry) for number, entry in enumerate(content))
        yield b"\n ]"
    yield b"\n}\n"


def checked_entry(entry: Entry, subject: str) -> Entry:
    """Check the axes of an entry that was read.

    A record may be a stranger's, and its axes end up in paths and requirements. Raises ValueError or KeyError.
    """
    for name, version in (entry.versions | (entry.held or {})).items():
        if normalise.package(name) != name or not Version(version):
            raise ValueError(name)
    for axis in ("python", "launcher", "variant", "as_of"):
        if getattr(normalise, axis)(getattr(entry, axis)) != getattr(entry, axis):
            raise ValueError(axis)
    # Tools that sort a file's keys must not change which package a cell is about.
    versions = {subject: entry.versions[subject], **entry.versions}
    return entry if entry.subject == subject else replace(entry, versions=versions)


def load_record(path: Path) -> Record:
    text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if conflict := re.search(rb"(?m)^(<<<<<<<|>>>>>>>) ", text):
        line = text.count(b"\n", 0, conflict.start()) + 1
        raise RecordError(f"{path}:{line}: a merge conflict was left here. Keep one side, or restore the file")
    check_format(path, text, FORMAT)
    try:
        record = from_json(Record, text)
        last_seen = (record.reported and record.reported.last_seen) or "0"
        for version in (*record.releases, *record.seen_releases, *record.published, *record.yanked, last_seen):
            Version(version)
        list(map(datetime.fromisoformat, record.published.values()))
        cells = tuple(checked_entry(entry, record.subject) for entry in record.cells)
        # A ruling counts only from its own file.
        record = replace(record, cells=cells, ruling=None)
    except (ValueError, KeyError, StopIteration) as error:
        first = error.errors()[0] if isinstance(error, ValidationError) else None
        cause = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip() if first else "a cell's axes are wrong"
        raise RecordError(f"{path} is damaged ({cause}). It was left as it is; restore it or move it away") from None
    _check_consistent(path, record)
    return record


def _contradiction(entry: Entry) -> str | None:
    shown, total = entry.reproduced, entry.total
    fits: dict[Verdict | None, bool] = {
        Verdict.REPRODUCED: 0 < shown == total,
        Verdict.NOT_REPRODUCED: 0 == shown < total,
        Verdict.FLAKY: 0 < shown < total,
        Verdict.OTHER_FAILURE: 0 <= shown <= total,
    }
    if not fits.get(entry.verdict, shown == 0):
        return f"is {entry.verdict or 'unfinished'}, and has {shown} of {total} runs with the symptom"
    results = [run.result for run in entry.evidence.runs] if entry.evidence and entry.was_run else []
    if results and (results.count("symptom"), len(results)) != (shown, total):
        return (
            f"counts {shown} of {total} runs with the symptom, and holds {results.count('symptom')} of {len(results)}"
        )
    if entry.verdict == Verdict.NOT_REPRODUCED and "failed" in results:
        return "is not-reproduced, and holds a run that failed"
    return None


def _check_consistent(path: Path, record: Record) -> None:
    first_positions: dict[Hashable, int] = {}
    for position, entry in enumerate(record.cells):
        first = first_positions.setdefault(entry.key, position)
        fault = (
            _contradiction(entry) if record.cells[first] == entry else f"is also cells[{first}], with another result"
        )
        if fault:
            raise RecordError(
                f"{path} contradicts itself, as after a bad merge: cells[{position}] ({one_line(entry.describe())}) "
                f"{fault}. It was left as it is; delete the wrong line, or restore the file"
            )
