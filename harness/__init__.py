"""Find on which versions of a Python package a bug happens. docs/api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

from harness.base.platform import check_platform
from harness.base.version import __version__

if TYPE_CHECKING:
    from harness.base.errors import HarnessError, InputError, MachineError, RecordError
    from harness.base.model.record import Entry, Record
    from harness.base.model.verdict import Verdict
    from harness.base.progress import Progress
    from harness.commands.bisect import bisect
    from harness.commands.check import check
    from harness.commands.culprit import culprit
    from harness.commands.matrix import matrix
    from harness.commands.publish import publish, read_record
    from harness.commands.recheck import recheck
    from harness.commands.rule import accept, dismiss
    from harness.commands.shrink import shrink
    from harness.commands.triage import triage
    from harness.pipeline.session import Options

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
    "accept",
    "bisect",
    "check",
    "culprit",
    "dismiss",
    "matrix",
    "publish",
    "read_record",
    "recheck",
    "shrink",
    "triage",
]

# Each name is imported when it is first used, so that `repro --help` starts quickly.
_NAMES_BY_MODULE = {
    "commands.bisect": ("bisect",),
    "commands.check": ("check",),
    "commands.culprit": ("culprit",),
    "commands.matrix": ("matrix",),
    "commands.publish": ("publish", "read_record"),
    "commands.recheck": ("recheck",),
    "commands.rule": ("accept", "dismiss"),
    "commands.shrink": ("shrink",),
    "commands.triage": ("triage",),
    "base.errors": ("HarnessError", "InputError", "MachineError", "RecordError"),
    "base.progress": ("Progress",),
    "base.model.record": ("Entry", "Record"),
    "pipeline.session": ("Options",),
    "base.model.verdict": ("Verdict",),
}


def __getattr__(name: str) -> object:
    for module, names in _NAMES_BY_MODULE.items():
        if name not in names:
            continue
        if not module.startswith("base."):
            check_platform()
        return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
