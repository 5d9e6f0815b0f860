"""Name this process on what it leaves around, so that a later invocation can clear up after a killed one.

`leases.py` asks the same question with file locks, and neither can replace the other. An engine's containers may come
from invocations with other caches, whose locks we cannot see. A cache may be shared by invocations in other process
namespaces, whose process ids mean nothing here.
"""

import hashlib
import os
import socket
from contextlib import suppress

import psutil


def _host() -> str:
    namespace = ""
    with suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
    return hashlib.sha256((socket.gethostname() + namespace).encode()).hexdigest()[:10]


def name() -> str:
    return f"{_host()}-{os.getpid()}-{psutil.Process().create_time():.0f}"


def is_dead(owner: str) -> bool:
    """Say whether the process with that name has ended. Where we cannot tell, as on another host, it has not."""
    host, _, rest = owner.partition("-")
    pid, _, started = rest.partition("-")
    if host != _host() or not (pid.isdigit() and started.isdigit()):
        return False
    try:
        process = psutil.Process(int(pid))
        # Start times are derived from the wall clock, which may have been adjusted since.
        return process.status() == psutil.STATUS_ZOMBIE or abs(process.create_time() - int(started)) > 600
    except psutil.NoSuchProcess:
        return True
    except psutil.Error:
        return False
