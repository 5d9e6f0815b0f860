"""Judge a cell against its baseline: is it slower, does it use more memory, or is its output different?

The caller has checked that none of the runs failed.
"""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.base.model.observation import Run
from harness.base.model.record import Ratio
from harness.base.text import format_size, one_line
from harness.inside.events import MAX_COMPARED_LENGTH
from harness.recipes.symptom import Symptom

from . import ratios, run_summary
from .output_matching import is_truncated
from .stable_output import StableOutput, split_lines

FEWEST_PAIRS = 6
MOST_PAIRS = 24
_SHOWN_LINES = 6
# Less memory than this is lost in what an interpreter takes and frees by itself.
_LEAST_MEMORY = 1 << 20
# Stands for a time of zero, so that a ratio can be taken.
_LEAST_SECONDS = 1e-9
# The most seconds that measuring takes. They are in both times, and so bring a ratio nearer to 1.
_OVERHEAD = 0.001
# Below this ratio, a cell is not suspected of a slowdown that the overhead hides.
_NOTICEABLE_RATIO = 1.1
# A repr() that shows no content, such as "<widget.Result object at 0x7f00>".
_OPAQUE_REPR = re.compile(r"<[^<>]*( at 0x[0-9a-f]+|repr\(\) failed)>")
# How numpy, torch and pandas shorten a large array: "[1, 2, ..., 9]" or "[100 rows x 4 columns]".
_SHORTENED_REPR = re.compile(r"\d,\s+\.\.\.,|\[\d+ rows x \d+ columns\]")


@dataclass(frozen=True)
class ComparisonResult:
    """Whether a cell shows the symptom, compared with its baseline."""

    shows_symptom: bool | None
    """None if the runs cannot tell."""
    detail: str
    ratio: Ratio | None = None
    difference: tuple[str, ...] = ()
    """For `differs`, the first lines that differ."""
    is_final: bool = True
    """False if more pairs of runs could decide it."""


def compare(
    symptom: Symptom, *, runs: Sequence[Run], baseline_runs: Sequence[Run], subject: str, version: str, timeout: float
) -> ComparisonResult:
    """Compare the runs of this version of the subject with the baseline's, which were made in turn with them."""
    baseline = name_baseline(symptom, subject)
    if not symptom.differs:
        return _compare_measurements(symptom, runs, baseline_runs, baseline=baseline, timeout=timeout)
    if runs[0].expected_ranks != baseline_runs[0].expected_ranks:
        runs = [_as_one_process(run) for run in runs]
        baseline_runs = [_as_one_process(run) for run in baseline_runs]
    ignored = set()
    if isinstance(symptom.than, str):
        ignored = _lines_naming_the_version(
            runs[0], baseline_runs[0], subject=subject, version=version, baseline_version=symptom.than
        )
    return _compare_outputs(runs, baseline_runs, baseline=baseline, ignored_lines=ignored)


def name_baseline(symptom: Symptom, subject: str) -> str:
    """Return "widget 1.0", or "the run with launcher=python"."""
    if isinstance(symptom.than, str):
        return f"{subject} {symptom.than}"
    return f"the run with {one_line(str(symptom.than), 200)}"


def is_cut_short(symptom: Symptom, run: Run) -> bool:
    """Say whether a run was stopped for using too much of what is measured. Its measurement is then a lower bound."""
    if not run.ranks or len(run.ranks) < run.expected_ranks:
        return False
    if not all(rank.started for rank in run.ranks):
        return False
    if symptom.slower:
        return run.ending == "deadline" and not run.failures and not run_summary.is_importing(run)
    return bool(symptom.more_memory) and (run.limit or "").startswith("memory")


def _measurement(symptom: Symptom, run: Run, timeout: float) -> float | None:
    """Return the run's memory in bytes or its slowest rank's time in seconds, if that was measured."""
    if symptom.more_memory:
        if run.growth is None:
            return None
        return max(run.growth, _LEAST_MEMORY)
    if run.ending == "deadline":
        return timeout
    if any(rank.seconds is None for rank in run.ranks):
        return None
    return max((rank.seconds for rank in run.ranks if rank.seconds), default=_LEAST_SECONDS)


def _compare_measurements(
    symptom: Symptom, runs: Sequence[Run], baseline_runs: Sequence[Run], *, baseline: str, timeout: float
) -> ComparisonResult:
    pairs = []
    for run, baseline_run in zip(runs, baseline_runs, strict=False):
        measured = _measurement(symptom, run, timeout)
        baseline_measured = _measurement(symptom, baseline_run, timeout)
        if not measured or not baseline_measured:
            detail = "the probe ended or replaced its process before it could be measured, as with os._exit or exec"
            return ComparisonResult(shows_symptom=None, detail=detail)
        pairs.append((measured, baseline_measured))

    ratio = ratios.ratio_of(pairs)
    threshold = symptom.slower or symptom.more_memory or 1
    median, baseline_median = (statistics.median(side) for side in zip(*pairs, strict=True))
    if symptom.slower:
        detail = f"{ratios.format_ratio(ratio)} the time of {baseline}: {median:.3g} s against {baseline_median:.3g} s"
    else:
        sizes = f"{format_size(median)} against {format_size(baseline_median)}"
        detail = f"{ratios.format_ratio(ratio)} the memory of {baseline}: {sizes}"
    is_lower_bound = any(is_cut_short(symptom, run) for run in runs)
    if is_lower_bound:
        detail = f"at least {detail}"

    if ratio.low > threshold:
        return ComparisonResult(shows_symptom=True, detail=detail, ratio=ratio)
    if is_lower_bound:
        key = "timeout" if symptom.slower else "limits"
        detail += f"; runs were stopped, so raise `{key}`"
        return ComparisonResult(shows_symptom=None, detail=detail, ratio=ratio)
    if ratio.high >= threshold:
        detail += f"; after {len(pairs)} pairs, the true ratio may be above or below {threshold:g}"
        return ComparisonResult(shows_symptom=None, detail=detail, ratio=ratio, is_final=False)
    is_slower_without_overhead = median - _OVERHEAD > threshold * (baseline_median - _OVERHEAD)
    if symptom.slower and ratio.low > _NOTICEABLE_RATIO and is_slower_without_overhead:
        detail += "; that is too short to measure, so give the probe more to do"
        return ComparisonResult(shows_symptom=None, detail=detail, ratio=ratio)
    return ComparisonResult(shows_symptom=False, detail=detail, ratio=ratio)


def _as_one_process(run: Run) -> Run:
    """Keep one rank for each distinct output, so that runs with different numbers of ranks can be compared."""
    by_output = {(rank.stdout, rank.value): rank for rank in reversed(run.ranks) if rank.stdout or rank.value}
    return replace(run, ranks=tuple(sorted(by_output.values(), key=lambda rank: rank.rank)))


def _output_lines(run: Run) -> list[str]:
    """Return what each rank printed and, after "->", what it returned."""
    all_lines = []
    for rank in run.ranks:
        lines = split_lines(rank.stdout)
        if rank.value is not None:
            lines += split_lines(f"-> {rank.value}")
        if len(run.ranks) > 1:
            lines = [f"rank {rank.rank}: {line}" for line in lines]
        all_lines += lines
    return all_lines


def _lines_naming_the_version(
    run: Run, baseline_run: Run, *, subject: str, version: str, baseline_version: str
) -> set[str]:
    """Return the lines of both runs that differ only because they print the subject's version."""
    # Such as "widget 2.0" or "Version: 2.0".
    labelled_version = re.compile(rf"(?i).*({re.escape(subject)}|version)\W*{re.escape(version)}\W*")
    baseline_lines = _output_lines(baseline_run)
    naming_lines = set()
    for line in _output_lines(run):
        # A bare "2.0" may be a result, but "2.0.1" is not a number.
        is_bare_version = line == version and line.count(".") > 1
        if labelled_version.fullmatch(line) or is_bare_version:
            baseline_line = line.replace(version, baseline_version)
            if baseline_line in baseline_lines:
                naming_lines |= {line, baseline_line}
    return naming_lines


def _why_output_is_incomplete(runs: Sequence[Run]) -> str | None:
    """Say why equal texts need not mean equal results."""
    for run in runs:
        for rank in run.ranks:
            if is_truncated(f"{rank.stdout}{rank.value}"):
                return f"it printed more than the {MAX_COMPARED_LENGTH >> 10} KiB that are compared; print a hash"
            value = rank.value or ""
            shows_only_an_address = not rank.stdout and _OPAQUE_REPR.fullmatch(value)
            if _SHORTENED_REPR.search(value) or shows_only_an_address:
                return "the repr() of what it returns does not show all of it; return or print plain values"
    return None


def _compare_outputs(
    runs: Sequence[Run], baseline_runs: Sequence[Run], *, baseline: str, ignored_lines: set[str]
) -> ComparisonResult:
    def compared_lines(run: Run) -> list[str]:
        return [line for line in _output_lines(run) if line not in ignored_lines]

    stable = StableOutput([compared_lines(run) for run in baseline_runs])
    diffs = [stable.diff(compared_lines(run)) for run in runs]
    if all(diffs):
        # A random value may agree among a few runs of the baseline.
        if len(runs) < FEWEST_PAIRS:
            return ComparisonResult(shows_symptom=None, detail="too few runs", is_final=False)
        lines = tuple(one_line(line, 200) for line in diffs[0][:_SHOWN_LINES])
        return ComparisonResult(shows_symptom=True, detail=f"its output is not that of {baseline}", difference=lines)
    if any(diffs):
        detail = f"its output is that of {baseline} in some runs, and not in others"
        return ComparisonResult(shows_symptom=None, detail=detail, is_final=False)
    if stable.is_empty:
        detail = f"nothing that {baseline} prints or returns is the same from run to run; print the result"
        return ComparisonResult(shows_symptom=None, detail=detail)
    doubt = _why_output_is_incomplete([*runs, *baseline_runs])
    if doubt:
        return ComparisonResult(shows_symptom=None, detail=doubt)
    return ComparisonResult(shows_symptom=False, detail=f"its output is that of {baseline}")
