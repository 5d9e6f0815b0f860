"""Refuse a stored file that is damaged, or newer than this release."""

import json
import re
from pathlib import Path

from harness.base.errors import RecordError


def check_format(path: Path, text: bytes, known: int) -> None:
    """Raise for a file that a later release wrote, whether or not the rest of it can be read."""
    first = re.match(rb'\s*\{\s*"format":\s*(\d{1,9})\b', text)
    try:
        found = int(first[1]) if first else json.loads(text)["format"]
    except (ValueError, TypeError, KeyError, RecursionError):
        found = None
    if not isinstance(found, int) or found < 1:
        raise RecordError(f"{path} is damaged: it is not JSON with a format number. Restore it or move it away")
    if found > known:
        raise RecordError(f"{path} has format {found}, and this release reads up to {known}. Upgrade repro-harness")
