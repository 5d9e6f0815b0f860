"""Keep a search from downloading gigabytes unasked, as it would with another torch for each release."""

import threading

from harness.base.errors import Untestable
from harness.base.model.lock import Lock, Wheel
from harness.base.text import format_size
from harness.sources.clients import Sources


class DownloadLimit:
    """Allows the first large download, unless the cache already has a torch. Each further one needs the user's yes."""

    def __init__(self, sources: Sources, most_bytes: int) -> None:
        self._store = sources.store
        self._progress = sources.progress
        self._most_bytes = most_bytes
        self._guard = threading.Lock()
        self._allowed: set[str] = set()
        self._has_allowed_a_large_one = False
        self._is_refused = False

    def _is_second(self, missing: list[Wheel]) -> bool:
        if self._has_allowed_a_large_one:
            return True
        return any(wheel.name == "torch" for wheel in missing) and bool(self._store.cached_versions("torch"))

    def check(self, lock: Lock) -> None:
        """Raise Untestable if the lock needs a download that the user does not allow."""
        with self._guard:
            missing = [wheel for wheel in lock.wheels if wheel.key not in self._allowed and not self._store.has(wheel)]
            size = sum(wheel.size or 0 for wheel in missing)
            if size <= self._most_bytes:
                return
            largest = max(missing, key=lambda wheel: (wheel.name == "torch", wheel.size or 0))
            need = f"a download of {format_size(size)} for {largest.name} {largest.version}"
            if self._is_second(missing):
                # After one no, the user is not asked again.
                self._is_refused = self._is_refused or not self._progress.confirm(f"This needs {need}. Go on?")
                if self._is_refused:
                    advice = f"to allow it, add --max-download {(size >> 30) + 1}g"
                    self._progress.notice(f"Not run: what needs {need}; {advice}.")
                    raise Untestable("download", f"it needs {need}; {advice}")
            self._has_allowed_a_large_one = True
            self._allowed.update(wheel.key for wheel in missing)
