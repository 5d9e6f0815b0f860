"""The reporter's `pip freeze`. Of its packages, only those that the script needs are pinned."""

import re
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from harness.base.errors import InputError
from harness.recipes.document import Fault, decode

from .script import read_file


def read_freeze(path: Path) -> dict[str, str]:
    """Read the versions in the output of `pip freeze`.

    Also reads the columns of `pip list`. Lines that name a URL or a folder are passed over.
    """
    try:
        text = decode(read_file(path))
    except Fault as fault:
        raise InputError(f"{path}:{fault.line}: {fault}") from None
    frozen: dict[str, str] = {}
    for name, version in re.findall(r"(?m)^[ \t]*([A-Za-z0-9][\w.-]*)(?:\[.*\])?(?: *== *|[ \t]+)([^\s;\\]+)", text):
        with suppress(InvalidVersion):
            frozen[canonicalize_name(name)] = Version(version).public
    if not frozen:
        raise InputError(f"{path} has no line such as click==8.2.1, so it is not the output of `pip freeze`")
    return frozen
