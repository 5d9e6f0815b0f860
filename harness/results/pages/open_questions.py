"""What a record does not confirm, and the commands that would confirm it."""

from collections.abc import Iterator

from packaging.version import Version

from harness.base.model.python import sorted_pythons
from harness.base.model.record import Record
from harness.base.model.state import State
from harness.base.model.verdict import AFFECTED
from harness.base.text import listed
from harness.judge.claims import claims
from harness.judge.spans import Finding

from . import remarks, workarounds
from .advice import recipe_command
from .cell_groups import describe_versions
from .remarks import Remark


def not_confirmed(record: Record) -> list[Remark]:
    """Return what was not run, the open questions of the recipe's author, and the cells without a clear result."""
    unclear_attempts = [entry for entry in workarounds.newest_attempts(record) if not workarounds.is_conclusive(entry)]
    return [
        *(Remark(line) for line in _not_run(record)),
        *(Remark(question) for question in record.about.unconfirmed),
        *remarks.describe_attempts(record, unclear_attempts),
        *remarks.obstacles(record),
        *remarks.caveats(record),
    ]


def _not_run(record: Record) -> Iterator[str]:
    ran = [entry for entry in remarks.current_cells(record) if entry.was_run]
    versions_run = {entry.order for entry in ran}
    other_releases = [release for release in record.releases if Version(release) not in versions_run]
    if other_releases:
        yield f"Not run: {record.subject} {describe_versions(record, other_releases)}."

    if ran:
        pythons = listed(sorted_pythons(entry.python for entry in ran))
        architectures = listed(sorted({entry.arch for entry in ran}))
        yield f"Not run: any Python other than {pythons}, or any platform other than Linux on {architectures}."
        uses_torch = any(entry.evidence and entry.evidence.torch for entry in ran)
        if uses_torch and all(entry.variant != "cuda" for entry in ran):
            yield "Not run: on a real GPU, or with NCCL."
        if all(entry.as_of != "latest" for entry in ran):
            yield "Not run: today's dependencies. Each release ran with the dependencies of an earlier date."

    tried = {entry.workaround for entry in workarounds.newest_attempts(record) if entry.was_run and not entry.stale}
    for name in record.about.workarounds:
        if name not in tried:
            yield f'Not run: the workaround "{name}".'


def _needs_bisection(finding: Finding) -> bool:
    """Say whether `repro bisect` could tell more about where the bug begins or ends."""
    may_begin_earlier = not finding.spans[0].start and finding.entries[0].verdict in AFFECTED
    has_unclear_boundary = any(not boundary.supports_claim and not boundary.blame for boundary in finding.boundaries)
    return may_begin_earlier or has_unclear_boundary


def next_steps(record: Record) -> dict[str, str]:
    """Return the commands that would tell more, each with the words that introduce it."""
    recheck = recipe_command(record, "recheck")
    claimed = claims(record)
    steps = {}
    if claimed.state is State.OPEN:
        steps[recheck] = "When the next release is out"
        test_fix = recipe_command(record, "matrix", "--candidate", "FIX")
        steps[test_fix] = "To test a fix, where FIX is a patch, a branch or a pull request"
    elif claimed.state is not State.FIXED:
        steps[recheck] = "To test the latest release"
    if any(_needs_bisection(finding) for finding in claimed.affected):
        steps[recipe_command(record, "bisect")] = "To find the first and the last affected release"
    if any(entry.reason == "no-gpu" for entry in record.cells):
        steps[recipe_command(record, "matrix", "--resume")] = "On a machine with GPUs"
    if not steps:
        steps[recheck] = "To see that it stays fixed in later releases"
    return steps
