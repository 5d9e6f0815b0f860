"""Label containers with the process that owns them, so that a later invocation can clean up after a killed one.

`leases.py` also detects killed invocations, with file locks. Neither can replace the other.
An engine's containers may come from invocations with other caches, whose locks we cannot see.
A cache may be shared by invocations in other process namespaces, whose process ids mean nothing here.
"""

import hashlib
import os
import socket
from contextlib import suppress

import psutil

# A process's start time is derived from the wall clock, which may have been adjusted since.
_START_TIME_TOLERANCE_SECONDS = 600


def _host_id() -> str:
    """Return an id for this machine and process namespace."""
    namespace = ""
    with suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
    return hashlib.sha256((socket.gethostname() + namespace).encode()).hexdigest()[:10]


def name() -> str:
    """Return this process's label, as HOST-PID-START_TIME."""
    return f"{_host_id()}-{os.getpid()}-{psutil.Process().create_time():.0f}"


def is_dead(owner: str) -> bool:
    """Return whether the process with that label has ended. Return False if we cannot tell, as on another host."""
    host, _, rest = owner.partition("-")
    pid, _, started = rest.partition("-")
    if host != _host_id() or not (pid.isdigit() and started.isdigit()):
        return False
    try:
        process = psutil.Process(int(pid))
        if process.status() == psutil.STATUS_ZOMBIE:
            return True
        # With another start time, this is a new process that has got the same id.
        return abs(process.create_time() - int(started)) > _START_TIME_TOLERANCE_SECONDS
    except psutil.NoSuchProcess:
        return True
    except psutil.Error:
        return False
