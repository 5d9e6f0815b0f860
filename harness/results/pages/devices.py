"""Say what the ranks ran on."""

from collections.abc import Iterable

from harness.base.model.cell import SIMULATED_GPUS
from harness.base.model.record import Entry
from harness.base.text import listed


def _device_of(entry: Entry) -> str | None:
    if entry.is_simulated:
        return SIMULATED_GPUS
    if not entry.evidence:
        return None
    runs = entry.evidence.runs
    if entry.variant == "cuda":
        names = dict.fromkeys(name for run in runs if run.gpu for name in run.gpu.names)
        return listed(names) or "real GPUs"
    if not entry.evidence.torch:
        return None
    if any(rank.backend == "gloo" for run in runs for rank in run.ranks) or entry.evidence.trial.ranks > 1:
        return "CPU and gloo"
    return "CPU"


def describe_devices(entries: Iterable[Entry]) -> str:
    """Return a text such as "CPU and gloo; simulated GPUs". It is empty if these cells have nothing to do with GPUs."""
    devices = dict.fromkeys(_device_of(entry) for entry in entries if entry.was_run)
    if "CPU and gloo" in devices:
        devices.pop("CPU", None)
    return "; ".join(device for device in devices if device)
