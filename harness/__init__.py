"""Find on which versions of a Python package a bug happens. docs/api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

from .version import __version__

if TYPE_CHECKING:
    from .commands.bisect import bisect
    from .commands.check import check
    from .commands.matrix import matrix
    from .commands.publish import publish, read_record
    from .commands.recheck import recheck
    from .commands.shrink import shrink
    from .commands.triage import triage
    from .errors import HarnessError, InputError, MachineError, RecordError
    from .model.record import Entry, Record
    from .model.verdict import Verdict
    from .pipeline.session import Options
    from .progress import Progress

__all__ = [
    "Entry",
    "HarnessError",
    "InputError",
    "MachineError",
    "Options",
    "Progress",
    "Record",
    "RecordError",
    "Verdict",
    "__version__",
    "bisect",
    "check",
    "matrix",
    "publish",
    "read_record",
    "recheck",
    "shrink",
    "triage",
]

# Each is imported when first used, so that `repro --help` pays for none.
_HOMES = {
    "commands.bisect": ("bisect",),
    "commands.check": ("check",),
    "commands.matrix": ("matrix",),
    "commands.publish": ("publish", "read_record"),
    "commands.recheck": ("recheck",),
    "commands.shrink": ("shrink",),
    "commands.triage": ("triage",),
    "errors": ("HarnessError", "InputError", "MachineError", "RecordError"),
    "progress": ("Progress",),
    "model.record": ("Entry", "Record"),
    "pipeline.session": ("Options",),
    "model.verdict": ("Verdict",),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
