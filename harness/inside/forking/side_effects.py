"""Notice whether imports did anything that a fork would not repeat, or would share with other runs."""

from __future__ import annotations

import _thread
import os

from ..events import HOME, RANK_VARIABLE, WORK
from ..procfs import read
from ..watchers.channel import Channel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

# These differ between the ranks of a run, or between runs.
_RANK_VARIABLES = frozenset(
    ("RANK", "LOCAL_RANK", "ROLE_RANK", "TORCHELASTIC_ERROR_FILE", "PYTHONHASHSEED", RANK_VARIABLE)
)
# A file that an import leaves in one of these would be gone in the next run.
_WRITABLE_FOLDERS = (WORK, HOME, "/tmp", "/dev/shm")
_OUTPUT_DESCRIPTORS = (1, 2)


class _RecordingEnvironment(dict):  # type: ignore[type-arg]
    """Takes the place of the dictionary behind `os.environ`, and notes each name that is looked up.

    A pass over all variables does not count, since torch's import makes one. If a module takes its rank from such a
    copy, its forked runs differ from the normal launch, and the host notices that.
    """

    def __init__(self) -> None:
        super().__init__()
        self.names_read: set[bytes] = set()
        self._rest_of_pass: list[bytes] = []

    def __iter__(self) -> Iterator[bytes]:
        self._rest_of_pass = list(self.keys())
        return dict.__iter__(self)

    def __getitem__(self, name: bytes) -> Any:
        if self._rest_of_pass[:1] == [name]:
            del self._rest_of_pass[0]
        else:
            self.names_read.add(name)
        return dict.__getitem__(self, name)


def _list_files(folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            yield f"{parent}/{name}"


def _shared_mappings() -> int:
    return read("/proc/self/maps").count(" rw-s ")


class SideEffectMonitor:
    """Watches this process from `start` until `stop`."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._environment = _RecordingEnvironment()

    def start(self) -> None:
        self._first_environment = dict(os.environ)
        self._plain_environment = os.environ._data  # type: ignore[attr-defined]
        self._environment.update(self._plain_environment)
        os.environ._data = os.environb._data = self._environment  # type: ignore[attr-defined]
        # A write to a named pipe sets its time, whichever thread, library or child has made it.
        for descriptor in _OUTPUT_DESCRIPTORS:
            os.utime(descriptor, ns=(0, 0))
        self._first_state = self._state()

    def stop(self) -> None:
        self._plain_environment.clear()
        self._plain_environment.update(self._environment.items())
        os.environ._data = os.environb._data = self._plain_environment  # type: ignore[attr-defined]

    def _state(self) -> dict[str, object]:
        return {
            "printed": [os.fstat(descriptor).st_mtime_ns for descriptor in _OUTPUT_DESCRIPTORS],
            "was seen by a watcher": self._channel.sent_count,
            "started a thread": _thread._count(),
            "started a process": read(f"/proc/self/task/{os.getpid()}/children"),
            "opened a file or a connection": sorted(os.listdir("/proc/self/fd")),
            "mapped shared memory": _shared_mappings(),
            "wrote a file": {path for folder in _WRITABLE_FOLDERS for path in _list_files(folder)},
            "changed its folder": os.getcwd(),
        }

    @property
    def variables_read(self) -> dict[str, str | None]:
        """The variables that were looked up, with the values that they had at the start."""
        names = map(os.fsdecode, self._environment.names_read)
        return {name: self._first_environment.get(name) for name in names}

    @property
    def variables_written(self) -> dict[str, str | None]:
        """The variables that were set. One that was removed has the value None."""
        first = self._first_environment
        now = {os.fsdecode(name): os.fsdecode(value) for name, value in self._environment.items()}
        return {name: now.get(name) for name in {*first, *now} if first.get(name) != now.get(name)}

    def side_effect(self) -> str | None:
        """Say what the process has done that rules it out as a server. Return None if it has done nothing such."""
        if _RANK_VARIABLES & self.variables_read.keys():
            return "read a rank's variable"
        for effect, state in self._state().items():
            if state != self._first_state[effect]:
                return effect
        return None
