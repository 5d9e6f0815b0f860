"""The remarks under the full table: what was seen, what was tried, and what prevented a verdict."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from harness.base.model.record import Entry, Evidence, Record
from harness.base.model.verdict import AFFECTED, Verdict
from harness.base.text import count, listed
from harness.judge import confidence
from harness.judge.spans import current_blames

from . import workarounds
from .advice import recipe_command
from .blame import describe_blame
from .cell_groups import CellGroupNames
from .grid import label, shared_traits

_MAX_REMARKS = 12
# Memory addresses, ports and temporary paths, which differ between runs of the same error.
# For example 0x7f3a2c1d, the ":8080" of 127.0.0.1:8080, and /tmp/tmpx1y2.
_VOLATILE = re.compile(r"0x[0-9a-f]{6,}|(?<=127\.0\.0\.1)\]?:\d+|/tmp/\S+")


@dataclass(frozen=True)
class Remark:
    """One remark. It has two parts, so that a page can show the second as code."""

    lead: str
    quoted: str = ""
    """The output of a run, or a command."""

    def __str__(self) -> str:
        if self.quoted:
            return f"{self.lead}: {self.quoted}"
        return self.lead


def current_cells(record: Record) -> list[Entry]:
    """Return the cells that can support a claim: plain cells with a verdict that is not stale."""
    return [entry for entry in record.cells if entry.is_plain and entry.verdict and not entry.stale]


def all_remarks(record: Record) -> list[Remark]:
    affected = [entry for entry in current_cells(record) if entry.verdict in AFFECTED]
    blames = [Remark(describe_blame(blame)) for blame in current_blames(record)]
    return [
        *_group_by_detail(record, affected, "Seen"),
        *describe_attempts(record, workarounds.newest_attempts(record)),
        *dict.fromkeys(blames),
        *obstacles(record),
        *caveats(record),
    ]


def obstacles(record: Record) -> list[Remark]:
    """Say why some cells tell nothing about the bug."""
    cells = current_cells(record)
    failed = [entry for entry in cells if entry.verdict == Verdict.OTHER_FAILURE]
    untestable = [entry for entry in cells if entry.verdict == Verdict.UNTESTABLE]
    return [
        *_group_by_detail(record, failed, "Failed for another reason"),
        *_group_by_detail(record, untestable, "Untestable"),
    ]


def caveats(record: Record) -> list[Remark]:
    """Return what a reader should know before relying on the verdicts."""
    return side_remarks(record) + limits_of_clean_runs(record) + stale_and_unfinished(record) + _lock_notes(record)


def _detail_without_version(entry: Entry) -> str:
    """Return a cell's detail. In "widget 1.0 has no wheel" the version is left out, so that releases share a remark."""
    detail = entry.detail or ""
    if entry.reason == "no-wheel":
        return detail.replace(f"{entry.subject} {entry.version} has ", "the release has ")
    return detail


def _group_by_detail(record: Record, entries: Iterable[Entry], lead: str) -> list[Remark]:
    """Return one remark for each distinct detail, starting with the newest release's."""
    groups = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.order, reverse=True):
        groups[_VOLATILE.sub("", _detail_without_version(entry))].append(entry)
    names = CellGroupNames(record)
    remarks = []
    for group in list(groups.values())[:_MAX_REMARKS]:
        remarks.append(Remark(f"{lead} on {names.name_cells(group)}", _detail_without_version(group[0])))
    omitted = len(groups) - len(remarks)
    if omitted:
        remarks.append(Remark(f"{lead} with {count(omitted, 'more message')}; see results.json"))
    return remarks


def describe_attempts(record: Record, attempts: Iterable[Entry]) -> list[Remark]:
    """Describe cells that try a workaround or a candidate. Those with the same result share a remark."""
    groups = defaultdict(list)
    for entry in attempts:
        failure = None
        if entry.reason and entry.effect in ("changes-failure", "inconclusive"):
            failure = entry.detail
        groups[_describe_attempt(entry), failure].append(entry)
    names = CellGroupNames(record)
    remarks = []
    for (result, failure), entries in groups.items():
        remarks.append(Remark(f"{result} on {names.name_cells(entries)}", failure or ""))
    return remarks


def _describe_attempt(entry: Entry) -> str:
    if entry.candidate is None:
        name = f'Workaround "{entry.workaround}"'
        effects = {"works": "works", "no-effect": "has no effect"}
    else:
        name = f"Candidate {entry.candidate}"
        effects = {"works": "fixes it", "no-effect": "does not fix it"}
    if entry.predates_bug:
        effect = workarounds.OLDER_THAN_THE_BUG
    elif entry.effect == "changes-failure":
        effect = "changes the failure"
    else:
        effect = effects.get(entry.effect or "", "is inconclusive")
    return f"{name} {effect}: {label(entry)}"


def side_remarks(record: Record) -> list[Remark]:
    """Return what the runs showed besides the symptom, such as an error in a thread."""
    first_texts: dict[str, str] = {}
    groups = defaultdict(list)
    for entry in current_cells(record):
        for text in entry.remarks:
            first_text = first_texts.setdefault(_VOLATILE.sub("", text), text)
            groups[first_text].append(entry)
    names = CellGroupNames(record)
    shown = list(groups.items())[:_MAX_REMARKS]
    return [Remark(f"On {names.name_cells(entries)}", text) for text, entries in shown]


def limits_of_clean_runs(record: Record) -> list[Remark]:
    """Say what the clean runs do not rule out."""
    cells = current_cells(record)
    run_counts = [entry.total for entry in cells if entry.verdict == Verdict.NOT_REPRODUCED and not entry.ratio]
    if not run_counts:
        return []
    remarks = [Remark(confidence.describe_clean_runs(min(run_counts)) + ".")]
    if not any(entry.reproduced or entry.as_of == "latest" for entry in cells):
        lead = "Nothing reproduced. The bug may need newer dependencies; to try them, set this in the recipe"
        remarks.append(Remark(lead, "as_of: latest"))
    return remarks


def stale_and_unfinished(record: Record) -> list[Remark]:
    """Count the cells that need a run, and give the command for it."""
    remarks = []
    # Only plain cells count. A stale workaround says so in its own remark, and no command reruns an old experiment.
    stale_count = sum(entry.stale for entry in record.cells if entry.is_plain)
    if stale_count:
        reason = "the recipe, the lock or the harness's rules changed"
        lead = f"Stale: {count(stale_count, 'cell')}, because {reason}. To rerun them"
        remarks.append(Remark(lead, "repro recheck"))
    unfinished_count = sum(entry.verdict is None for entry in record.cells)
    if unfinished_count:
        lead = f"Unfinished: {count(unfinished_count, 'cell')}. To finish them"
        remarks.append(Remark(lead, recipe_command(record, "matrix", "--resume")))
    return remarks


def _lock_notes(record: Record) -> list[Remark]:
    notes = dict.fromkeys(note for entry in current_cells(record) if entry.evidence for note in entry.evidence.notes)
    return [Remark(note) for note in notes][:_MAX_REMARKS]


def _describe_engine(evidence: Evidence) -> str:
    engine = f"{evidence.engine} {evidence.engine_version}"
    if evidence.unenforced:
        engine += f" (limits not enforced: {', '.join(evidence.unenforced)})"
    return engine


def describe_setting(record: Record) -> str:
    """Say where and how the cells ran. Empty if none has current runs."""
    all_evidence = [entry.evidence for entry in record.cells if entry.evidence and not entry.stale]
    if not all_evidence:
        return ""
    shared = shared_traits(entry for entry in record.cells if entry.is_plain)
    engines = dict.fromkeys(_describe_engine(evidence) for evidence in all_evidence)
    bases = dict.fromkeys(evidence.base for evidence in all_evidence)
    torch_builds = dict.fromkeys(evidence.torch for evidence in all_evidence if evidence.torch)

    sentences = ["k/n: the symptom showed in k of n runs."]
    if shared:
        sentences.append(f"Every cell: {', '.join(shared)}.")
    sentences.append(f"Engine: {listed(engines)}.")
    sentences.append(f"Base image: {listed(bases)}.")
    if torch_builds:
        sentences.append(f"torch is {listed(torch_builds, 'or')}.")
    return " ".join(sentences)
