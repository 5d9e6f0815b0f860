"""Requirements that a stranger wrote, as far as they hold in a cell."""

import re
from collections.abc import Iterable
from contextlib import suppress
from email.parser import BytesHeaderParser

from packaging.requirements import InvalidRequirement, Requirement

from harness.base.errors import InputError
from harness.base.model.python import minor_number


def markers_of(python: str, arch: str) -> dict[str, str]:
    """Return what a marker sees in a cell. `python` is a full version."""
    platform = {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix", "platform_machine": arch}
    return platform | {"python_version": f"3.{minor_number(python)}", "python_full_version": python}


def applicable(label: str, lines: Iterable[object], python: str, arch: str, extras: Iterable[str] = ()) -> list[str]:
    """Return the requirements that hold in a cell, without their markers.

    One with a URL could make the host build code.
    """
    kept = []
    for line in lines:
        try:
            requirement = Requirement(str(line))
        except InvalidRequirement:
            raise InputError(f'{label}: "{line}" is not a requirement') from None
        marker, requirement.marker = requirement.marker, None
        if not marker or any(marker.evaluate(markers_of(python, arch) | {"extra": extra}) for extra in ("", *extras)):
            if requirement.url or "===" in str(requirement):
                raise InputError(f'{label} requires "{line}", and only releases of the index can be installed')
            kept.append(str(requirement))
    return kept


def _readable(line: str) -> str:
    """Return a requirement without its bounds, if those name what is no version today, as `pytz (>=2011k)` does."""
    wanted, semicolon, marker = line.partition(";")
    unbounded = re.sub(r"\s*\(?\s*[<>=!~].*", "", wanted) + semicolon + marker
    for spelling in (line, unbounded):
        with suppress(InvalidRequirement):
            return str(Requirement(spelling))
    return line


def _fields(metadata: bytes, name: str) -> list[str]:
    return [" ".join(str(line).split()) for line in BytesHeaderParser().parsebytes(metadata).get_all(name, [])]


def required_by(metadata: bytes) -> list[str]:
    return [_readable(line) for line in _fields(metadata, "Requires-Dist")]


def safe_requirements(metadata: bytes) -> list[str]:
    """Return what may be shown to uv. A requirement with a URL would have the host fetch and build code."""
    kept = []
    for line in required_by(metadata):
        with suppress(InvalidRequirement):
            if not Requirement(line).url:
                kept.append(line)
    return kept


def extras_of(metadata: bytes) -> list[str]:
    return _fields(metadata, "Provides-Extra")
