"""Let a forked run that has ended well skip the interpreter's teardown, which takes a second with torch."""

from __future__ import annotations

import atexit
import os
import sys
import time

from ..events import STATE

_ENDED_FOLDER = STATE + "/at-exit"
_WAIT_FOR_RANKS_SECONDS = 0.3


class QuickExit:
    """Exits the process after its threads and `atexit` functions have ended, once `allow` has been called.

    Make it before the first import, so that its own `atexit` function is the last to run.
    """

    def __init__(self) -> None:
        self._allowed_pid: int | None = None
        self._rank_count = 1
        atexit.register(self._exit)

    def allow(self, rank_count: int) -> None:
        self._allowed_pid = os.getpid()
        self._rank_count = rank_count

    def _have_all_ranks_ended(self) -> bool:
        os.makedirs(f"{_ENDED_FOLDER}/{os.getpid()}")
        give_up_at = time.monotonic() + _WAIT_FOR_RANKS_SECONDS
        while len(os.listdir(_ENDED_FOLDER)) < self._rank_count:
            if time.monotonic() > give_up_at:
                return False
            time.sleep(0.005)
        return True

    def _exit(self) -> None:
        # A rank that is still working must not lose its peer sooner than after a normal launch.
        if os.getpid() == self._allowed_pid and self._have_all_ranks_ended():
            try:
                sys.stdout.flush()
                sys.stderr.flush()
            except Exception:
                return
            os._exit(0)
