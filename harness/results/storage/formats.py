"""Refuse a stored file that is damaged, or newer than this release."""

import json
import re
from pathlib import Path

from harness.base.errors import RecordError

# The start of a file as we write it: {"format": 1
_LEADING_FORMAT = re.compile(rb'\s*\{\s*"format":\s*(\d{1,9})\b')


def _format_number(text: bytes) -> object:
    """Return the file's "format" field, or None. If the field comes first, the rest of the file is not parsed."""
    match = _LEADING_FORMAT.match(text)
    if match:
        return int(match[1])
    try:
        return json.loads(text)["format"]
    except (ValueError, TypeError, KeyError, RecursionError):
        return None


def check_format(path: Path, text: bytes, known: int) -> None:
    """Raise RecordError if the file has no format number, or a higher one than `known`."""
    number = _format_number(text)
    if not isinstance(number, int) or number < 1:
        raise RecordError(f"{path} is damaged: it is not JSON with a format number. Restore it or move it away")
    if number > known:
        raise RecordError(f"{path} has format {number}, and this release reads up to {known}. Upgrade repro-harness")
