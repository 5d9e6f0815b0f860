"""Comparisons beside a busy neighbour: of a release with itself, and with a true factor of 2."""

import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack

from .bench import Bench, Row

COMPARISONS = 100
# As many processes as cores, which work and rest in random bursts, and stir the memory caches.
_NEIGHBOUR = """
import random, time
while True:
    end = time.time() + random.uniform(0.02, 1)
    while time.time() < end:
        bytes(bytearray(8 << 20))
    time.sleep(random.uniform(0, 0.3))
"""
_PROBE = """
import os
from importlib.metadata import version

STEPS = 2_000_000 * (1 if version("iniconfig") == "2.0.0" else int(os.environ["FACTOR"]))


def work():
    sum(range(STEPS))
"""


def _verdicts(bench: Bench, factor: int) -> Counter[str]:
    name = f"noise_{factor}"
    keys = {"matrix": {"iniconfig": "2.1.0"}, "symptom": {"slower": 1.5, "than": "2.0.0"}}
    env = {"FACTOR": str(factor), "N": list(map(str, range(COMPARISONS)))}
    bench.repro("matrix", bench.recipe(name, _PROBE, probe=f"{name}.py:work", env=env, **keys))
    return Counter(cell["verdict"] for cell in bench.cells(name))


def measure(bench: Bench) -> Iterator[Row]:
    with ExitStack() as stack:
        for _ in range(os.cpu_count() or 1):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", _NEIGHBOUR])).kill)
        for engine in bench.engines():
            same, twice = _verdicts(bench, 1), _verdicts(bench, 2)
            yield Row(f"{engine}: the same work", str(dict(same)))
            yield Row("  twice the work", str(dict(twice)))
