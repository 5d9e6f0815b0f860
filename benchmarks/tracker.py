"""`triage` on a tracker on loopback: a hundred light issues, a second call with nothing new, and 2,000 issues."""

import shutil
import sys
from collections.abc import Iterator, Sequence

from .bench import BenchmarkContext, Row, Timed, memory_row, ratio_row, seconds_row
from .loopback_github import Issue, serving

# annotated-types has about ten releases, and `Unit` came with 0.7.0.
_FIXED_ISSUE = """With annotated-types 0.5.0:
```python
import annotated_types
annotated_types.Unit("m{number}")
```
```
AttributeError: module 'annotated_types' has no attribute 'Unit'
```
"""
_ISSUE_WITHOUT_CODE = "It would be good if number {number} had a name. " * 40


def _time_triage(context: BenchmarkContext, bodies: Sequence[str], *, keep_results: bool = False) -> Timed:
    if not keep_results:
        shutil.rmtree(context.results, ignore_errors=True)
        shutil.rmtree(context.folder / "recipes", ignore_errors=True)
    issues = [Issue(number, "No unit", body.format(number=number)) for number, body in enumerate(bodies, 1)]
    with serving("team/annotated-types", issues) as address:
        result = context.repro("triage", address)
    if f"{bodies.count(_FIXED_ISSUE)} can be closed" not in result.output:
        sys.exit(f"the tracker got another answer:\n{result.output[-2000:]}")
    return result


def measure(context: BenchmarkContext) -> Iterator[Row]:
    for engine in context.engines():
        # The first call downloads and builds, and does not count.
        _time_triage(context, [_FIXED_ISSUE])
        issues = [_FIXED_ISSUE] * 100
        first_call = _time_triage(context, issues)
        yield seconds_row(f"{engine}: each of 100 light issues, warm", first_call.seconds / len(issues))
        second_call = _time_triage(context, issues, keep_results=True)
        yield seconds_row("  a second call", second_call.seconds)
    few = _time_triage(context, [_ISSUE_WITHOUT_CODE] * 200)
    many = _time_triage(context, [_ISSUE_WITHOUT_CODE] * 2000)
    yield memory_row("2,000 issues with nothing to run: memory", many)
    yield ratio_row("  their time over that of 200", many.seconds, few.seconds)
