"""Frozen values: how they are declared, named by content, and turned to and from JSON."""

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
    return dataclass(frozen=True, slots=True, kw_only=True)(cls)


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def to_json(item: object, indent: int | None = None) -> bytes:
    """Turn a value into JSON. It is ASCII only, so that a stranger's text stays inert on a terminal."""
    return _adapter(type(item)).dump_json(item, indent=indent, ensure_ascii=True)


def from_json(kind: type[T], text: bytes | str) -> T:
    """Read a value of that kind from JSON. Raises ValueError if the text is not JSON of that shape."""
    item: T = _adapter(kind).validate_json(text)
    return item


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=to_jsonable_python).encode()).hexdigest()


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
