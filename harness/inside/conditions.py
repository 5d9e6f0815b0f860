"""What differs between machines and engines, and could change a verdict: it is set here, and recorded."""

from __future__ import annotations

import os

from .procfs import read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


# The kernel's own defaults. Docker gave 1,048,576 files before release 29, and gives 1,024 since.
OPEN_FILES = (1024, 4096)
STACK_BYTES = 8 << 20
UMASK = 0o022
# A sandbox inherits these from the user's shell. Each has the size from which on no run can notice it.
_INHERITED = {
    "RLIMIT_FSIZE": ("ulimit -f", 64 << 30),
    "RLIMIT_AS": ("ulimit -v", 1 << 40),
    "RLIMIT_DATA": ("ulimit -d", 1 << 40),
    "RLIMIT_CPU": ("ulimit -t", 86400),
}


def establish() -> None:
    # The host reads this module's constants, and may be a system without `resource`.
    import resource

    os.umask(UMASK)
    for kind, wanted in ((resource.RLIMIT_NOFILE, OPEN_FILES), (resource.RLIMIT_STACK, (STACK_BYTES, -1))):
        hard = resource.getrlimit(kind)[1]
        if hard >= 0:
            wanted = (min(wanted[0], hard), hard if wanted[1] < 0 else min(wanted[1], hard))
        resource.setrlimit(kind, wanted)
    for name in _INHERITED:
        hard = resource.getrlimit(getattr(resource, name))[1]
        resource.setrlimit(getattr(resource, name), (hard, hard))


def observed() -> dict[str, Any]:
    import resource

    return {
        "open_files": resource.getrlimit(resource.RLIMIT_NOFILE)[0],
        "stack": resource.getrlimit(resource.RLIMIT_STACK)[0],
        "umask": f"{os.umask(UMASK):03o}",
        "inherited": [
            command
            for name, (command, harmless) in _INHERITED.items()
            if 0 <= resource.getrlimit(getattr(resource, name))[0] < harmless
        ],
        "loopback": ["127.0.0.1", "::1"] if " lo" in read("/proc/net/if_inet6") else ["127.0.0.1"],
    }
