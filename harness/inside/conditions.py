"""Set and record the conditions that differ between machines and engines, and that could change a verdict."""

from __future__ import annotations

import os

from .procfs import read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


# The kernel's defaults. Docker allows 1,048,576 open files before release 29, and 1,024 from then on.
OPEN_FILES = (1024, 4096)
STACK_BYTES = 8 << 20
UMASK = 0o022
_UNLIMITED = -1
# A sandbox inherits these limits from the user's shell. Each has the command that sets it, and a value that is too high
# for any run to reach.
_INHERITED_LIMITS = {
    "RLIMIT_FSIZE": ("ulimit -f", 64 << 30),
    "RLIMIT_AS": ("ulimit -v", 1 << 40),
    "RLIMIT_DATA": ("ulimit -d", 1 << 40),
    "RLIMIT_CPU": ("ulimit -t", 86400),
}


def capped(wanted: int, hard_limit: int) -> int:
    """Return the lower of two resource limits. A negative limit means no limit."""
    if hard_limit < 0:
        return wanted
    if wanted < 0:
        return hard_limit
    return min(wanted, hard_limit)


def establish() -> None:
    """Set the umask and the resource limits, as far as the hard limits allow."""
    # The host reads this module's constants, and may be a system without `resource`.
    import resource

    os.umask(UMASK)
    wanted_limits = {resource.RLIMIT_NOFILE: OPEN_FILES, resource.RLIMIT_STACK: (STACK_BYTES, _UNLIMITED)}
    for kind, (wanted_soft, wanted_hard) in wanted_limits.items():
        _, hard = resource.getrlimit(kind)
        resource.setrlimit(kind, (capped(wanted_soft, hard), capped(wanted_hard, hard)))
    for name in _INHERITED_LIMITS:
        kind = getattr(resource, name)
        _, hard = resource.getrlimit(kind)
        resource.setrlimit(kind, (hard, hard))


def describe() -> dict[str, Any]:
    """Return the envelope's `conditions`."""
    import resource

    inherited = []
    for name, (command, harmless_value) in _INHERITED_LIMITS.items():
        soft, _ = resource.getrlimit(getattr(resource, name))
        if 0 <= soft < harmless_value:
            inherited.append(command)
    loopback = ["127.0.0.1"]
    if " lo" in read("/proc/net/if_inet6"):
        loopback.append("::1")
    return {
        "open_files": resource.getrlimit(resource.RLIMIT_NOFILE)[0],
        "stack": resource.getrlimit(resource.RLIMIT_STACK)[0],
        "umask": f"{os.umask(UMASK):03o}",
        "inherited": inherited,
        "loopback": loopback,
    }
