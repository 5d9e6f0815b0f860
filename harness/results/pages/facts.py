"""The labelled lines under an answer's table, such as "Since: 1.14.0, or maybe earlier"."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from harness.base.model.python import sorted_pythons
from harness.base.model.record import Entry, Record
from harness.base.model.state import State
from harness.base.model.verdict import Verdict
from harness.base.text import count, listed, one_line
from harness.judge.claims import Claims
from harness.judge.spans import Finding

from . import remarks, workarounds
from .cell_groups import CellGroupNames
from .commits import commit_facts
from .devices import describe_devices
from .findings import describe_by_series, describe_change, describe_newest_fix, describe_other_spans, describe_start
from .main_branch import describe_head_failure
from .runs import shorten_detail

# A label and its text.
Fact = tuple[str, str]
_MAX_SIDE_REMARKS = 3
_MAX_PINS = 4


def list_facts(record: Record, claimed: Claims, names: CellGroupNames) -> tuple[Fact, ...]:
    """Return the facts in the order in which they are shown, without those whose text is empty."""
    facts = [
        *_release_facts(record, claimed, names),
        *commit_facts(claimed, names),
        ("Main", describe_head_failure(record)),
        *_probe_facts(record),
        ("What works", "; ".join(workarounds.working_names(record, with_candidates=True))),
        ("Tried", "; ".join(workarounds.describe_unsuccessful(record))),
        ("Tested on", _describe_environment(record)),
        ("Devices", describe_devices(remarks.current_cells(record)) or record.about.devices),
        ("Models", _describe_stand_ins(record)),
        *_missing_verdict_facts(record, claimed),
        ("Counts", _explain_counts(record)),
        *_notes(record, claimed),
    ]
    return tuple((label, text) for label, text in facts if text)


def _explain_counts(record: Record) -> str:
    """Say how to read "0/3" in the table, with the numbers of one of its cells."""
    for entry in reversed(remarks.current_cells(record)):
        if entry.total and not entry.ratio:
            runs = count(entry.total, "run")
            return f"{entry.reproduced}/{entry.total} means that the bug showed in {entry.reproduced} of {runs}"
    return ""


def _release_facts(record: Record, claimed: Claims, names: CellGroupNames) -> Iterator[Fact]:
    """Say where the bug began and ended, unless the headline already does."""
    affected = claimed.affected
    yield "Since", describe_by_series(affected, partial(_describe_first_affected, record), names)
    yield "Also in", describe_by_series(affected, partial(describe_other_spans, record), names)
    if claimed.fixed_in or claimed.state is State.CHANGED:
        return
    if claimed.state is not State.REPRODUCED:
        yield "Fix", describe_by_series(affected, partial(_describe_fix_if_any, record), names)
    newest_spans = [finding.newest for finding in affected]
    changes_before_fix = [describe_change(record, span.change) for span in newest_spans if span.change and span.fix]
    yield "Changed", "; ".join(dict.fromkeys(changes_before_fix))


def _describe_first_affected(record: Record, finding: Finding) -> str:
    span = finding.newest
    return span.introduced_in or describe_start(record, span) or f"{span.affected[0].version}, or maybe earlier"


def _describe_fix_if_any(record: Record, finding: Finding) -> str:
    if not finding.newest.fix:
        return ""
    return describe_newest_fix(record, finding)


def _probe_facts(record: Record) -> Iterator[Fact]:
    """Say where the answer depends on more than the report, or on less than all of it."""
    if record.written_by:
        yield "Probe", f"written by the model {record.written_by}, and not by the reporter"
    if record.ruling and record.ruling.release:
        yield "Ruling", f"a maintainer has accepted the change in {record.ruling.release} as the fix"
    else:
        yield "Unchecked", "; ".join(record.about.unchecked)


def _describe_environment(record: Record) -> str:
    ran = [entry for entry in remarks.current_cells(record) if entry.was_run]
    if not ran:
        return ""
    pythons = listed(sorted_pythons(entry.python for entry in ran))
    architectures = listed(sorted({entry.arch for entry in ran}))
    return ", ".join([*record.about.pins[:_MAX_PINS], f"Python {pythons}", f"Linux {architectures}"])


def _describe_stand_ins(record: Record) -> str:
    if not record.about.stand_ins:
        return ""
    return f"a small stand-in with random weights took the place of {listed(record.about.stand_ins)}"


def _missing_verdict_facts(record: Record, claimed: Claims) -> Iterator[Fact]:
    """Name the cells that say nothing about the bug. If no cell does, the answer's failure lines have the details."""
    cells = remarks.current_cells(record)
    failed = [entry for entry in cells if entry.verdict == Verdict.OTHER_FAILURE]
    if failed and not claimed.is_undecided:
        yield "Not judged", _describe_other_failures(failed)

    untestable = [entry for entry in cells if entry.verdict == Verdict.UNTESTABLE]
    yield "Not run", _describe_untestable(record, untestable)

    failed_builds = [entry for entry in untestable if entry.reason == "build"]
    if failed_builds and not claimed.is_undecided:
        newest = max(failed_builds, key=lambda entry: entry.order)
        yield "Build", shorten_detail(newest, limit=400)


def _describe_other_failures(failed: list[Entry]) -> str:
    # A failure that the sandbox caused is shown first, because its detail says how to avoid it.
    example = max(failed, key=lambda entry: (entry.reason == "sandbox", entry.order))
    text = f"{example.version} fails in another way ({one_line(example.detail or '', 1000)})"
    other_versions = {entry.version for entry in failed} - {example.version}
    if other_versions:
        text += f"; also not judged: {count(len(other_versions), 'other release')}"
    return text


def _describe_untestable(record: Record, untestable: list[Entry]) -> str:
    by_reason = defaultdict(list)
    for entry in untestable:
        by_reason[entry.reason].append(entry)
    parts = []
    for reason, entries in by_reason.items():
        if reason == "no-gpu":
            parts.append("cuda (no GPU here)")
        else:
            cells = CellGroupNames(record).name_cells(entries)
            parts.append(f"{one_line(cells, 80)} ({reason})")
    return "; ".join(parts)


def _notes(record: Record, claimed: Claims) -> list[Fact]:
    notes = remarks.side_remarks(record)[:_MAX_SIDE_REMARKS] + remarks.stale_and_unfinished(record)
    if not claimed.affected:
        notes += remarks.limits_of_clean_runs(record)
    return [("Note", str(remark)) for remark in notes]
