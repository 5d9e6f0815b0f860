"""Frozen values: how they are declared, hashed, and converted to and from JSON."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeVar, dataclass_transform

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

T = TypeVar("T")


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def value(cls: type[T]) -> type[T]:
    """Declare a frozen dataclass with slots and keyword-only fields."""
    return dataclass(frozen=True, slots=True, kw_only=True)(cls)


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def to_json(item: object, indent: int | None = None) -> bytes:
    """Convert a value to JSON. The result is ASCII only, so that untrusted text cannot control a terminal."""
    return _adapter(type(item)).dump_json(item, indent=indent, ensure_ascii=True)


def from_json(kind: type[T], text: bytes | str) -> T:
    """Parse a value of that type from JSON. Raises ValueError if the text is not JSON of that shape."""
    item: T = _adapter(kind).validate_json(text)
    return item


def digest(*parts: object) -> str:
    """Return the SHA-256 of some values, in hex. Digests are stored, so the encoding must never change."""
    encoded = json.dumps(parts, sort_keys=True, default=to_jsonable_python).encode()
    return hashlib.sha256(encoded).hexdigest()


def timestamp(moment: datetime | None = None) -> str:
    """Format a time, by default the present, as "2025-01-31T12:00:00Z". Such strings sort by time."""
    if moment is None:
        moment = datetime.now(UTC)
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
