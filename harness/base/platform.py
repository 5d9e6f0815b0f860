"""The operating systems on which the harness itself can run."""

import sys

from .errors import MachineError


def check_platform() -> None:
    """Refuse native Windows. The cache needs long paths, counts of hard links and executable bits."""
    if sys.platform == "win32":
        raise MachineError(
            "repro-harness does not run on Windows itself. Install it inside WSL2 (`wsl --install` sets that up), "
            "and keep your files in the Linux file system there"
        )
