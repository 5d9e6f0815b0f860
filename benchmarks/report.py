"""From a report as it was filed to the answer, with an empty cache."""

import subprocess
import sys
import time
from collections.abc import Iterator
from subprocess import PIPE

from .bench import ROOT, Bench, Row, took


def measure(bench: Bench) -> Iterator[Row]:
    bench.repro("prune")
    words = [sys.executable, "-m", "harness", "try", str(ROOT / "docs/issue.md")]
    began, first, said = time.perf_counter(), 0.0, ""
    with subprocess.Popen(words, cwd=bench.folder, stdout=PIPE, stderr=subprocess.STDOUT, text=True) as process:
        for line in process.stdout or ():
            said += line
            if not first and line.startswith("So far"):
                first = time.perf_counter() - began
    if "Fixed in" not in said:
        sys.exit(f"the report got no answer:\n{said}")
    yield took("a report, empty cache: the first word of the fix", first)
    yield took("  the whole answer", time.perf_counter() - began)
