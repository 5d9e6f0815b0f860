"""Where a symptom shows, in a form that is equal for two sightings of one bug."""

import re
from typing import NamedTuple

from harness.base.model.observation import Rank
from harness.base.model.record import Entry

_PACKAGE_FRAME = re.compile(r'File "[^"]*-packages/([^"]+)", line \d+,? in (\S+)')
_OWN_LINE = re.compile(r'File "/work/[^"]*", line \d+.*\n +(\S.*)')


class FailureLocation(NamedTuple):
    what: str
    """The class of the error or warning, the signal, or the outcome."""
    where: str
    """A function of an installed package or, if the error is raised in the probe, that line."""
    message: str
    """Without numbers and quoted names."""


def _of_rank(rank: Rank) -> FailureLocation:
    seen = next((one for one in (*rank.exceptions, *rank.strays, *rank.warnings) if one.found), None)
    # A hang is caught in a different inner function each time, so its outermost one counts.
    stacks = "" if seen else "".join(stack.text for stack in rank.stacks[:1])
    frames = _PACKAGE_FRAME.findall(rank.traceback or stacks)
    if seen and seen.name == "RecursionError":
        return FailureLocation(seen.name, ":".join(frames[0]) if frames else "", "")
    where = ":".join(frames[-1]) if frames else "".join(_OWN_LINE.findall(rank.traceback or "")[-1:])
    message = re.sub(r"0x\w+|\d+|\[.*\]", "", seen.message.partition("\n")[0]) if seen else ""
    return FailureLocation(seen.name if seen else rank.signal or rank.outcome, where, message)


def place_of(entry: Entry) -> FailureLocation | None:
    """Return the place in the first sighting: on the first rank to fail, or else on one that is still running."""
    for run in (run for run in (entry.evidence.runs if entry.evidence else ()) if run.result == "symptom"):
        ranks = run.failures or [rank for rank in run.ranks if rank.outcome == "running"] or run.ranks
        return _of_rank(ranks[0]) if ranks else None
    return None
