"""Parse text from the project's files. Each function raises InputError with `label`, which says where the text is."""

import tomllib
from typing import Any

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import InvalidRequirement, Requirement

from harness.base.errors import InputError
from harness.recipes.document import ParseError, decode_bytes


def decode_text(label: str, content: bytes) -> str:
    try:
        return decode_bytes(content)
    except ParseError as fault:
        raise InputError(f"{label}:{fault.line}: {fault}") from None


def parse_toml(label: str, content: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(decode_text(label, content))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{label} cannot be read: {error}") from None


def parse_requirement(label: str, line: object) -> Requirement:
    try:
        return Requirement(str(line))
    except InvalidRequirement:
        raise InputError(f'{label}: "{line}" is not a requirement') from None


def marker_applies(label: str, marker: object, environment: dict[str, str]) -> bool:
    """Say whether an environment marker is true in the container. An absent marker always is."""
    if not marker:
        return True
    try:
        return Marker(str(marker)).evaluate(environment)
    except InvalidMarker:
        raise InputError(f'{label}: "{marker}" is not a marker') from None
