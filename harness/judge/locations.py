"""Where a symptom shows, in a form that is equal for two runs that show the same bug."""

import re
from typing import NamedTuple

from harness.base.model.collectives import Desync
from harness.base.model.observation import Rank, Run
from harness.base.model.record import Entry

# A frame in an installed package: File "/usr/lib/site-packages/widget/core.py", line 3, in work
_PACKAGE_FRAME = re.compile(r'File "[^"]*-packages/([^"]+)", line \d+,? in (\S+)')
# A frame in the probe. The group is the line of code below it.
_PROBE_LINE = re.compile(r'File "/work/[^"]*", line \d+.*\n +(\S.*)')
# Addresses, numbers and lists.
_VARYING_PARTS = re.compile(r"0x\w+|\d+|\[.*\]")


class FailureLocation(NamedTuple):
    """What failed and where, such as ("KeyError", "widget/core.py:work", "no such row: ")."""

    what: str
    """The class of the error or warning, the signal, or the outcome."""
    where: str
    """A function of an installed package or, if the error is raised in the probe, that line."""
    message: str
    """The first line, without addresses, numbers and lists."""


def locate_failure(entry: Entry) -> FailureLocation | None:
    """Return where the symptom showed, in the cell's first run that has it."""
    if entry.divergence:
        return FailureLocation(what=entry.divergence.what, where="", message=_explanation_of(entry))
    if not entry.evidence:
        return None
    for run in entry.evidence.runs:
        if run.result == "symptom":
            return _locate_in_run(run)
    return None


def _explanation_of(entry: Entry) -> str:
    """Return how a training differs, without the names of its parameters and the number of its steps."""
    assert entry.divergence
    explanation = (entry.seen or "").partition(". ")[2].partition(". ")[0]
    return _VARYING_PARTS.sub("", explanation.replace(entry.divergence.tensor, "")).replace(".", "")


def _locate_in_collectives(desync: Desync) -> FailureLocation:
    operations = " ".join(str(call.op) for call in desync.calls)
    functions = " ".join(frame.function for call in desync.calls for frame in call.frames)
    return FailureLocation(what=desync.difference, where=functions, message=operations)


def _locate_in_run(run: Run) -> FailureLocation | None:
    """Look at the ranks' disagreement, or else at the first rank to fail, or else at one that is still running."""
    # What follows from a disagreement differs from run to run.
    if run.desync:
        return _locate_in_collectives(run.desync)
    running = [rank for rank in run.ranks if rank.outcome == "running"]
    ranks = run.failures or running or run.ranks
    if not ranks:
        return None
    return _locate_in_rank(ranks[0])


def _locate_in_rank(rank: Rank) -> FailureLocation:
    error = next((error for error in (*rank.exceptions, *rank.strays, *rank.warnings) if error.found), None)
    trace = rank.traceback or ""
    if not trace and not error and rank.stacks:
        # A stack dump ends with the outermost frame. That suits a hang, whose inner function differs each time.
        trace = rank.stacks[0].text
    functions = [f"{file}:{function}" for file, function in _PACKAGE_FRAME.findall(trace)]

    if error and error.name == "RecursionError":
        # The limit may be hit in any function of the cycle, so the place where the package was entered counts.
        outermost = functions[0] if functions else ""
        return FailureLocation(what=error.name, where=outermost, message="")

    places = functions or _PROBE_LINE.findall(rank.traceback or "")
    where = places[-1] if places else ""
    if not error:
        return FailureLocation(what=rank.signal or rank.outcome, where=where, message="")
    message = _VARYING_PARTS.sub("", error.message.partition("\n")[0])
    return FailureLocation(what=error.name, where=where, message=message)
