"""From a bug report to the answer, with an empty cache."""

import subprocess
import sys
import time
from collections.abc import Iterator
from subprocess import PIPE, STDOUT

from .bench import ROOT, BenchmarkContext, Row, seconds_row


def measure(context: BenchmarkContext) -> Iterator[Row]:
    context.repro("prune")
    command = [sys.executable, "-m", "harness", "try", str(ROOT / "docs/issue.md")]
    output = ""
    until_first_result = 0.0
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=context.folder, stdout=PIPE, stderr=STDOUT, text=True) as process:
        assert process.stdout
        for line in process.stdout:
            output += line
            if not until_first_result and line.startswith("So far"):
                until_first_result = time.perf_counter() - start
    if "Fixed in" not in output:
        sys.exit(f"the report got no answer:\n{output}")
    yield seconds_row("a report, empty cache: until the fix is first named", until_first_result)
    yield seconds_row("  the whole answer", time.perf_counter() - start)
