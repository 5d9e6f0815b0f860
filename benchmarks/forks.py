"""Forked runs against `--no-fork`, warm: the shipped int64_mean recipe, a cell with 8 ranks, and `shrink`."""

import re
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path

from .bench import ROOT, BenchmarkContext, Row, ratio_row

_SHIPPED_RECIPE = ROOT / "recipes/int64_mean.yaml"
_CELL = {
    "matrix": {"accelerate": "1.15.0"},
    "pins": {"torch": "2.15.0"},
    "symptom": {"raises": "RuntimeError", "message": "can't be cast to the desired output type Long"},
}
_PROBE = """import torch
from accelerate import Accelerator

accelerator = Accelerator(cpu=True)
count = torch.tensor([10 * (accelerator.process_index + 1)])
accelerator.reduce(count, reduction="mean")
"""
_UNNEEDED_LINES = "".join(f"size_{number} = {number} * 2\nprint(size_{number})\n" for number in range(6))


def _anonymous_memory() -> int:
    """Return the memory of all processes on this machine, without the files that they map."""
    kibibytes = re.search(r"AnonPages:\s*(\d+)", Path("/proc/meminfo").read_text())
    assert kibibytes
    return int(kibibytes[1]) * 1024


def _seconds_and_memory(context: BenchmarkContext, *arguments: str | Path) -> tuple[float, int]:
    """Run `repro`, and return its time and how far the machine's memory rose meanwhile."""
    samples = [_anonymous_memory()]
    has_ended = threading.Event()

    def sample() -> None:
        while not has_ended.wait(0.05):
            samples.append(_anonymous_memory())

    threading.Thread(target=sample, daemon=True).start()
    seconds = context.repro(*arguments).seconds
    has_ended.set()
    return seconds, max(samples) - samples[0]


def _compare(context: BenchmarkContext, label: str, *arguments: str | Path) -> Iterator[Row]:
    forked_seconds, forked_memory = _seconds_and_memory(context, *arguments)
    plain_seconds, plain_memory = _seconds_and_memory(context, *arguments, "--no-fork")
    yield Row(f"{label}: forked / --no-fork", f"{forked_seconds:.1f} s / {plain_seconds:.1f} s")
    yield ratio_row("  time", forked_seconds, plain_seconds)
    yield Row("  memory", f"{forked_memory / 1e9:.2f} GB / {plain_memory / 1e9:.2f} GB")


def measure(context: BenchmarkContext) -> Iterator[Row]:
    eight_ranks = context.write_recipe("eight", _PROBE, launcher="torchrun:8", **_CELL)
    long_probe = _PROBE.replace("\n\n", f"\n\n{_UNNEEDED_LINES}") + _UNNEEDED_LINES
    to_shrink = context.write_recipe("unshrunk", long_probe, launcher="torchrun:2", **_CELL)
    for engine in context.engines():
        shutil.rmtree(context.results, ignore_errors=True)
        # These two calls download and build, and do not count.
        context.repro("matrix", _SHIPPED_RECIPE, "--runs", "1")
        context.matrix(to_shrink, "reproduced")
        yield from _compare(context, f"{engine}: int64_mean", "matrix", _SHIPPED_RECIPE)
        yield from _compare(context, f"{engine}: 8 ranks", "matrix", eight_ranks, "--expect", "reproduced")
        yield from _compare(context, f"{engine}: shrink", "shrink", to_shrink)
