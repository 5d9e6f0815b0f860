"""What a record does not confirm, and the commands that would."""

import shlex

from packaging.version import Version

from harness.base.model.python import in_order
from harness.base.model.record import Record
from harness.base.model.state import State
from harness.base.model.verdict import AFFECTED
from harness.base.text import listed
from harness.judge.claims import claims

from . import remarks
from .cell_groups import spans
from .remarks import Remark


def not_confirmed(record: Record) -> list[Remark]:
    """Return what follows from the cells that were not run, and the author's own open questions."""
    ran = [entry for entry in remarks.current(record) if entry.was_run]
    tested = {entry.order for entry in ran}
    lines = []
    if missing := [release for release in record.releases if Version(release) not in tested]:
        lines.append(f"Not run: {record.subject} {spans(record, missing)}.")
    if ran:
        pythons = listed(in_order(entry.python for entry in ran))
        lines.append(
            f"Not run: any Python but {pythons}, or any platform but Linux on {listed(sorted({e.arch for e in ran}))}."
        )
    if any(entry.evidence and entry.evidence.torch for entry in ran) and all(entry.variant != "cuda" for entry in ran):
        lines.append("Not run: a GPU, and so NCCL.")
    if ran and all(entry.as_of != "latest" for entry in ran):
        lines.append("Not run: today's dependencies. Each release had those of an earlier day.")
    tried = {entry.workaround for entry in remarks.tried_remedies(record) if entry.was_run and not entry.stale}
    lines += [f'Not run: the workaround "{name}".' for name in record.about.workarounds if name not in tried]
    own = map(Remark, (*lines, *record.about.unconfirmed))
    return [*own, *remarks.remedies(record, settled=False), *remarks.obstacles(record), *remarks.caveats(record)]


def next_steps(record: Record) -> dict[str, str]:
    """Return each command, and when it is of use."""
    name, now = shlex.quote(record.about.path or record.recipe), claims(record).state
    affected = claims(record).affected
    steps = {}
    if now is not State.FIXED:
        steps[f"repro recheck {name}"] = (
            "When the next release is out" if now is State.OPEN else "For the latest release"
        )
    if now is State.OPEN:
        steps[f"repro matrix {name} --candidate FIX"] = "For a proposed fix (a patch, a branch or a pull request)"
    searched = all(one.spans[0].start or one.entries[0].verdict not in AFFECTED for one in affected)
    if not searched or any(not edge.holds and not edge.blame for one in affected for edge in one.boundaries):
        steps[f"repro bisect {name}"] = "For the ends of the affected range"
    if any(entry.reason == "no-gpu" for entry in record.cells):
        steps[f"repro matrix {name} --resume"] = "On a machine with GPUs"
    return steps or {f"repro recheck {name}": "To see that it stays fixed in later releases"}
