"""Read the reporter's `pip freeze`. Of its packages, only those that the script needs are pinned later."""

import re
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.base.errors import InputError

from .user_files import read_text

# "click==8.2.1", "dask[array]==2024.1" or "click   8.2.1"
_PACKAGE_AND_VERSION = re.compile(r"(?m)^[ \t]*([A-Za-z0-9][\w.-]*)(?:\[.*\])?(?: *== *|[ \t]+)([^\s;\\]+)")


def read_freeze(path: Path) -> dict[str, str]:
    """Return the versions in the output of `pip freeze` or `pip list`, by package.

    Lines that name a URL or a folder are skipped.
    """
    versions: dict[str, str] = {}
    for package, version in _PACKAGE_AND_VERSION.findall(read_text(path)):
        with suppress(InvalidVersion):
            versions[canonicalize_name(package)] = Version(version).public
    if not versions:
        raise InputError(f"{path} has no line such as click==8.2.1, so it is not the output of `pip freeze`")
    return versions
