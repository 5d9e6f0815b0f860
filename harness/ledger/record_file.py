"""A record as the bytes of its file."""

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from packaging.version import Version
from pydantic import ValidationError

from ..errors import RecordError
from ..model.record import FORMAT, Entry, Record
from ..model.values import from_json, to_json
from ..model.verdict import Verdict
from ..recipe import spelling
from ..text import one_line
from .formats import check_format

_LISTS = ("cells", "history")


def serialise(record: Record) -> Iterator[bytes]:
    """JSON with one line for each cell, so that a large record is never held twice."""
    head = to_json(replace(record, cells=(), history=()), 1)
    yield head[: head.rindex(b',\n "cells"')]
    for name in _LISTS:
        yield b',\n "%s": [' % name.encode()
        for place, entry in enumerate(getattr(record, name)):
            yield (b",\n" if place else b"\n") + to_json(entry)
        yield b"\n ]"
    yield b"\n}\n"


def _parse(text: bytes) -> Record:
    """Line by line where the file is as we wrote it, which takes a fraction of the memory."""
    head, *parts = text.split(b',\n "cells": [\n', 1)
    with suppress(ValueError):
        (rest,) = parts
        lists = (b"\n" + rest).removesuffix(b"\n ]\n}\n").split(b'\n ],\n "history": [')
        cells, history = ([from_json(Entry, line.rstrip(b",")) for line in part.split(b"\n") if line] for part in lists)
        if text.endswith(b"\n ]\n}\n"):
            return replace(from_json(Record, head + b"}"), cells=tuple(cells), history=tuple(history))
    return from_json(Record, text)


def checked_entry(entry: Entry, subject: str) -> Entry:
    """A record may be a stranger's, and its axes end up in paths and requirements. Raises ValueError or KeyError."""
    for name, version in (entry.versions | (entry.held or {})).items():
        if spelling.package(name) != name or not Version(version):
            raise ValueError(name)
    for axis in ("python", "launcher", "variant", "as_of"):
        if getattr(spelling, axis)(getattr(entry, axis)) != getattr(entry, axis):
            raise ValueError(axis)
    # Tools that sort a file's keys must not change which package a cell is about.
    versions = {subject: entry.versions[subject], **entry.versions}
    return entry if entry.subject == subject else replace(entry, versions=versions)


def load_record(path: Path) -> Record:
    text = path.read_bytes()
    if conflict := re.search(rb"(?m)^(<<<<<<<|>>>>>>>) ", text):
        line = text.count(b"\n", 0, conflict.start()) + 1
        raise RecordError(f"{path}:{line}: a merge conflict was left here. Keep one side, or restore the file")
    check_format(path, text, FORMAT)
    try:
        record = _parse(text)
        for version in (*record.releases, *record.seen_releases, *record.published, *record.yanked):
            Version(version)
        list(map(datetime.fromisoformat, record.published.values()))
        record = replace(record, cells=tuple(checked_entry(entry, record.subject) for entry in record.cells))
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
    first_places: dict[Hashable, int] = {}
    for place, entry in enumerate(record.cells):
        first = first_places.setdefault(entry.key, place)
        fault = (
            _contradiction(entry) if record.cells[first] == entry else f"is also cells[{first}], with another result"
        )
        if fault:
            raise RecordError(
                f"{path} contradicts itself, as after a bad merge: cells[{place}] ({one_line(entry.describe())}) "
                f"{fault}. It was left as it is; delete the wrong line, or restore the file"
            )
