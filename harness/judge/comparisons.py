"""Judge a cell against its baseline: slower, larger or different. Every run given here came through without failing."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from harness.base.model.observation import Run
from harness.base.model.record import Ratio
from harness.base.text import one_line, size
from harness.inside.events import MOST_COMPARED
from harness.recipes.symptom import Symptom

from . import ratios, stable_output

FEWEST_PAIRS, MOST_PAIRS = 6, 24
_SHOWN_LINES = 6
# Seconds of the measuring itself, at most. They are in both figures, and so bring a ratio nearer to 1.
_OVERHEAD = 0.001
_OPAQUE = re.compile(r"<[^<>]*( at 0x[0-9a-f]+|repr\(\) failed)>")
# As numpy, torch and pandas show a large array.
_SHORTENED = re.compile(r"\d,\s+\.\.\.,|\[\d+ rows x \d+ columns\]")
_CUT = re.compile(r"\n\[\.\.\. \d+ (bytes|characters) left out \.\.\.\]\n")


@dataclass(frozen=True)
class ComparisonResult:
    shows: bool | None
    """None if the runs cannot tell."""
    detail: str
    ratio: Ratio | None = None
    difference: tuple[str, ...] = ()
    is_final: bool = True
    """Whether more pairs would be of no use."""


def is_cut_short(symptom: Symptom, run: Run) -> bool:
    """Say whether it was stopped for the very thing that is measured. Its figure is then a lower bound."""
    if not run.ranks or len(run.ranks) < run.expected_ranks or not all(rank.started for rank in run.ranks):
        return False
    if symptom.slower:
        importing = any(stack.importing for rank in run.ranks for stack in rank.stacks)
        return run.ending == "deadline" and not run.failures and not importing
    return bool(symptom.more_memory) and (run.limit or "").startswith("memory")


def _figure(symptom: Symptom, run: Run, timeout: float) -> float | None:
    if symptom.more_memory:
        return None if run.growth is None else max(run.growth, ratios.LEAST_MEMORY)
    seconds = [rank.seconds for rank in run.ranks]
    return (
        timeout if run.ending == "deadline" else None if None in seconds else max(filter(None, seconds), default=1e-9)
    )


def _by_ratio(
    symptom: Symptom, ours: Sequence[Run], theirs: Sequence[Run], than: str, timeout: float
) -> ComparisonResult:
    figures = [
        (_figure(symptom, one, timeout), _figure(symptom, other, timeout))
        for one, other in zip(ours, theirs, strict=False)
    ]
    pairs = [(one, other) for one, other in figures if one and other]
    if len(pairs) < len(figures):
        return ComparisonResult(
            None, "the probe left its process before it could be measured, as with os._exit or exec"
        )
    ratio, threshold = ratios.ratio_of(pairs), symptom.slower or symptom.more_memory or 1
    medians = [statistics.median(side) for side in zip(*pairs, strict=True)]
    amounts = " against ".join(f"{amount:.3g} s" if symptom.slower else size(amount) for amount in medians)
    is_bound = any(is_cut_short(symptom, run) for run in ours)
    what = "the time" if symptom.slower else "the memory"
    detail = f"{'at least ' if is_bound else ''}{ratios.in_words(ratio)} {what} of {than}: {amounts}"
    if ratio.low > threshold:
        return ComparisonResult(True, detail, ratio)
    if is_bound:
        return ComparisonResult(
            None, f"{detail}; runs were stopped, so raise `{'timeout' if symptom.slower else 'limits'}`", ratio
        )
    may_be_masked = ratio.low > 1.1 and medians[0] - _OVERHEAD > threshold * (medians[1] - _OVERHEAD)
    if ratio.high < threshold and symptom.slower and may_be_masked:
        return ComparisonResult(None, f"{detail}; that is too short to measure, so give the probe more to do", ratio)
    if ratio.high < threshold:
        return ComparisonResult(False, detail, ratio)
    return ComparisonResult(
        None, f"{detail}; after {len(pairs)} pairs, that may be either side of {threshold:g}", ratio, is_final=False
    )


def _said(run: Run) -> list[str]:
    lines = []
    for rank in run.ranks:
        own = stable_output.lines_of(rank.stdout) + stable_output.lines_of(
            "" if rank.value is None else f"-> {rank.value}"
        )
        lines += [f"rank {rank.rank}: {line}" if len(run.ranks) > 1 else line for line in own]
    return lines


def _version_lines(ours: Sequence[str], theirs: Sequence[str], subject: str, versions: tuple[str, str]) -> set[str]:
    """Return the lines of both sides that differ only in telling which release this is."""
    own, other = versions
    tells = rf"(?i).*({re.escape(subject)}|version)\W*{re.escape(own)}\W*"
    telling = (line for line in ours if re.fullmatch(tells, line) or (line == own and line.count(".") > 1))
    pairs = ((line, line.replace(own, other)) for line in telling)
    return {line for pair in pairs if pair[1] in theirs for line in pair}


def _blind_spot(run: Run) -> str | None:
    """Say why equal texts need not mean equal results."""
    for rank in run.ranks:
        if _CUT.search(f"{rank.stdout}{rank.value}"):
            return f"it printed more than the {MOST_COMPARED >> 10} KiB that are compared; print a hash"
        if _SHORTENED.search(rank.value or "") or (not rank.stdout and _OPAQUE.fullmatch(rank.value or "")):
            return "the repr() of what it returns does not show all of it; return or print plain values"
    return None


def _by_output(ours: Sequence[Run], theirs: Sequence[Run], subject: str, versions: tuple[str, str]) -> ComparisonResult:
    than = f"{subject} {versions[1]}"
    beside_the_point = _version_lines(_said(ours[0]), _said(theirs[0]), subject, versions)

    def compared(run: Run) -> list[str]:
        return [line for line in _said(run) if line not in beside_the_point]

    usual = stable_output.StableOutput(list(map(compared, theirs)))
    departures = [usual.departure(compared(run)) for run in ours]
    if all(departures):
        lines = tuple(one_line(line, 200) for line in departures[0][:_SHOWN_LINES])
        # A value that is drawn by chance may agree among a few runs.
        if len(ours) < FEWEST_PAIRS:
            return ComparisonResult(None, "too few runs", is_final=False)
        return ComparisonResult(True, f"its output is not that of {than}", difference=lines)
    if any(departures):
        return ComparisonResult(None, f"its output is that of {than} in some runs, and not in others", is_final=False)
    if usual.is_empty:
        return ComparisonResult(
            None, f"nothing that {than} prints or returns is the same from run to run; print the result"
        )
    if doubt := next(filter(None, map(_blind_spot, (*ours, *theirs))), None):
        return ComparisonResult(None, doubt)
    return ComparisonResult(False, f"its output is that of {than}")


def compare(
    symptom: Symptom, ours: Sequence[Run], theirs: Sequence[Run], subject: str, version: str, timeout: float
) -> ComparisonResult:
    """Compare a cell with its baseline.

    `ours` are the runs of that release of the subject, and `theirs` the baseline's, in turn with them.
    """
    if symptom.differs:
        return _by_output(ours, theirs, subject, (version, str(symptom.than)))
    return _by_ratio(symptom, ours, theirs, f"{subject} {symptom.than}", timeout)
