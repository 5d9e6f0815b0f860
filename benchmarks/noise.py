"""How often a comparison is wrong on a busy machine: for two releases that do the same work, and for a factor of 2."""

import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack

from .bench import BenchmarkContext, Row, numbered

COMPARISONS = 100
# This runs once for each core. It works and rests in random bursts, and disturbs the processor's caches.
_BACKGROUND_LOAD = """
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


def _count_verdicts(context: BenchmarkContext, *, factor: int) -> dict[str, int]:
    name = f"noise_{factor}"
    recipe = context.write_recipe(
        name,
        _PROBE,
        probe=f"{name}.py:work",
        matrix={"iniconfig": "2.1.0"},
        symptom={"slower": 1.5, "than": "2.0.0"},
        env={"FACTOR": str(factor), "N": numbered(COMPARISONS)},
    )
    context.repro("matrix", recipe)
    return dict(Counter(cell["verdict"] for cell in context.recorded_cells(name)))


def measure(context: BenchmarkContext) -> Iterator[Row]:
    with ExitStack() as stack:
        for _ in range(os.cpu_count() or 1):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", _BACKGROUND_LOAD]))
            stack.callback(process.kill)
        for engine in context.engines():
            same_work = _count_verdicts(context, factor=1)
            twice_the_work = _count_verdicts(context, factor=2)
            yield Row(f"{engine}: the same work", str(same_work))
            yield Row("  twice the work", str(twice_the_work))
