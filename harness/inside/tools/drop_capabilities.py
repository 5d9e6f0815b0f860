"""Empty the capability bounding set, and then run the command in this process.

A bubblewrap that was compiled against old kernel headers leaves the newer capabilities in that set.
This file is self-contained: its text is passed to `python -c`.
"""

import ctypes
import os
import sys

_PR_CAPBSET_DROP = 24
_CAPABILITY_VERSION_3 = 0x20080522
_THIS_PROCESS = 0


def main() -> None:
    libc = ctypes.CDLL(None)
    with open("/proc/sys/kernel/cap_last_cap") as file:
        last_capability = int(file.read())
    statuses = [libc.prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0) for capability in range(last_capability + 1)]
    # That needed CAP_SETPCAP. Now drop it too, by emptying the effective, permitted and inheritable sets.
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, _THIS_PROCESS)
    empty_sets = (ctypes.c_uint32 * 6)()
    statuses.append(libc.capset(header, empty_sets))
    if any(statuses):
        sys.exit("the sandbox's capabilities could not be dropped")
    os.execvp(sys.argv[1], sys.argv[1:])


if __name__ == "__main__":
    main()
