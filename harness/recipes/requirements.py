"""Read requirements from untrusted sources, and keep those that are safe and apply in a cell."""

import re
from collections.abc import Iterable
from contextlib import suppress
from email.parser import BytesHeaderParser

from packaging.requirements import InvalidRequirement, Requirement

from harness.base.errors import InputError
from harness.base.model.python import minor_number

# What follows the name in `pytz (>=2011k)` or `pytz>=2011k`.
_VERSION_BOUNDS = re.compile(r"\s*\(?\s*[<>=!~].*")


def marker_environment(python: str, arch: str) -> dict[str, str]:
    """Return the values that environment markers have in a cell. `python` is a full version, such as 3.12.4."""
    return {
        "sys_platform": "linux",
        "platform_system": "Linux",
        "os_name": "posix",
        "platform_machine": arch,
        "python_version": f"3.{minor_number(python)}",
        "python_full_version": python,
    }


def applicable_requirements(
    label: str, lines: Iterable[object], python: str, arch: str, extras: Iterable[str] = ()
) -> list[str]:
    """Return the requirements that apply in a cell, without their markers.

    Raises InputError for one with a URL, which could make the host build code. `label` names their owner in messages.
    """
    requirements = []
    for line in lines:
        try:
            requirement = Requirement(str(line))
        except InvalidRequirement:
            raise InputError(f'{label}: "{line}" is not a requirement') from None
        if requirement.marker:
            environment = marker_environment(python, arch)
            if not any(requirement.marker.evaluate(environment | {"extra": extra}) for extra in ("", *extras)):
                continue
            requirement.marker = None
        if requirement.url or "===" in str(requirement):
            raise InputError(f'{label} requires "{line}", but only releases from the package index can be installed')
        requirements.append(str(requirement))
    return requirements


def _repair_legacy_requirement(line: str) -> str:
    """Normalise a requirement. Its bounds are dropped if they are not valid today, as in `pytz (>=2011k)`."""
    name_and_bounds, semicolon, marker = line.partition(";")
    without_bounds = _VERSION_BOUNDS.sub("", name_and_bounds) + semicolon + marker
    for text in (line, without_bounds):
        with suppress(InvalidRequirement):
            return str(Requirement(text))
    return line


def _header_values(metadata: bytes, name: str) -> list[str]:
    headers = BytesHeaderParser().parsebytes(metadata)
    return [" ".join(str(header).split()) for header in headers.get_all(name, [])]


def requirements_of(metadata: bytes) -> list[str]:
    """Return the requirements in a package's METADATA."""
    return [_repair_legacy_requirement(line) for line in _header_values(metadata, "Requires-Dist")]


def safe_requirements(metadata: bytes) -> list[str]:
    """Return the requirements in a package's METADATA that may be passed to uv.

    A requirement with a URL would make the host fetch and build code.
    """
    requirements = []
    for line in requirements_of(metadata):
        with suppress(InvalidRequirement):
            if not Requirement(line).url:
                requirements.append(line)
    return requirements


def extras_of(metadata: bytes) -> list[str]:
    return _header_values(metadata, "Provides-Extra")
