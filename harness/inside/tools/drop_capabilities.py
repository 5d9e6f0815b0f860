"""Empty the capability bounding set, then become the command. It stands alone: its text is passed to `python -c`.

A bubblewrap that was compiled against old kernel headers leaves the newer capabilities in that set.
"""

import ctypes
import os
import sys

_PR_CAPBSET_DROP = 24
_CAPABILITY_VERSION_3 = 0x20080522


def main() -> None:
    libc = ctypes.CDLL(None)
    with open("/proc/sys/kernel/cap_last_cap") as file:
        last = int(file.read())
    failed = [libc.prctl(_PR_CAPBSET_DROP, capability, 0, 0, 0) for capability in range(last + 1)]
    # That took CAP_SETPCAP, which goes now.
    failed.append(libc.capset((ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()))
    if any(failed):
        sys.exit("the sandbox's capabilities could not be dropped")
    os.execvp(sys.argv[1], sys.argv[1:])


if __name__ == "__main__":
    main()
