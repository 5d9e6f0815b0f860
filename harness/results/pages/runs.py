"""Pick out the parts of a cell's runs that the pages quote."""

import ast
import re
import textwrap
import warnings
from contextlib import suppress
from dataclasses import dataclass

from harness.base.model.observation import Rank, Run
from harness.base.model.record import Entry, Record
from harness.base.model.verdict import Verdict
from harness.base.text import one_line
from harness.judge import run_summary

# A frame in an installed package, with its line of source:
#   File "/usr/lib/python3.12/site-packages/widget/core.py", line 7, in work
#     raise ValueError
# A stack dump has no comma after the number, and an exception group starts its lines with "|".
_PACKAGE_FRAME = re.compile(
    r'File "[^"]*/site-packages/(?P<file>[^"]+)", line (?P<line>\d+),? in (?P<function>\S+)\n'
    r'[ |]+(?!File ")(?P<text>\S.*)'
)


@dataclass(frozen=True)
class SourceLine:
    """A line of an installed package. `file` is relative to site-packages."""

    file: str
    line: int
    function: str
    text: str


def shorten_detail(entry: Entry, *, limit: int) -> str:
    """Return the first line of a cell's detail. If a build's log follows, add its last line, which says most."""
    lines = (entry.detail or "").splitlines()
    if len(lines) > 2:
        lines = [lines[0], lines[-1]]
    return one_line(" ".join(lines), limit)


def representative_run(entry: Entry) -> Run | None:
    """Return the run that represents a cell: the first that showed the symptom, or else the first of all."""
    if not entry.evidence or not entry.evidence.runs:
        return None
    for run in entry.evidence.runs:
        if run.result == "symptom":
            return run
    return entry.evidence.runs[0]


def flaky_hash_seed(entry: Entry) -> str | None:
    """Return the hash seed with which a flaky cell showed the bug. None for any other cell."""
    if entry.verdict != Verdict.FLAKY:
        return None
    run = representative_run(entry)
    if not run or not run.ranks:
        return None
    return run.ranks[0].hash_seed


def _package_frames(text: str) -> list[SourceLine]:
    return [
        SourceLine(file=match["file"], line=int(match["line"]), function=match["function"], text=match["text"])
        for match in _PACKAGE_FRAME.finditer(text)
    ]


def _frames_innermost_first(rank: Rank) -> list[SourceLine]:
    # A traceback has the innermost frame last, and a stack dump has it first.
    frames = _package_frames(rank.traceback or "")
    if frames:
        return frames[::-1]
    if rank.stacks:
        return _package_frames(rank.stacks[0].text)
    return []


def _frames_of_subject(frames: list[SourceLine], subject: str) -> list[SourceLine]:
    """Guess from the names. A part of the name, as yaml is of pyyaml, counts only if no module has all of it."""
    name = subject.replace("-", "_")
    exact = [frame for frame in frames if _top_module(frame) == name]
    return exact or [frame for frame in frames if _top_module(frame) in name]


def _top_module(frame: SourceLine) -> str:
    return re.split(r"[/.]", frame.file)[0].lower()


def source_lines(run: Run, subject: str) -> list[SourceLine]:
    """Return each failed rank's innermost frame in the subject or, if it has none there, in any package."""
    lines = []
    for rank in run.failures or run.ranks:
        frames = _frames_innermost_first(rank)
        subject_frames = _frames_of_subject(frames, subject)
        if subject_frames:
            lines.append(subject_frames[0])
        elif frames:
            lines.append(frames[0])
    return list(dict.fromkeys(lines))


def failing_statement(record: Record, run: Run) -> str:
    """Return the whole statement of the probe that failed or, in a session, that printed the wrong value."""
    probe = record.about.probe or ""
    ranks = run.failures or run.ranks
    if not ranks or not probe.endswith(".py"):
        return ""
    source = record.about.files.get(probe) or ""
    # The probe is untrusted, and may be written for another Python than ours.
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        statement = _find_failing_statement(ast.parse(source), probe, ranks[0])
        if statement:
            return textwrap.dedent(ast.get_source_segment(source, statement, padded=True) or "")
    return ""


def _find_failing_statement(module: ast.Module, probe: str, rank: Rank) -> ast.stmt | None:
    line_numbers = re.findall(rf'File "[^"]*/{re.escape(probe)}", line (\d+)', rank.traceback or "")
    if line_numbers:
        innermost_line = int(line_numbers[-1])
        for node in ast.walk(module):
            if not isinstance(node, ast.stmt) or hasattr(node, "body"):
                continue
            if node.lineno <= innermost_line <= (node.end_lineno or 0):
                return node
    # A session is judged by its last statement.
    if rank.statements and module.body:
        return module.body[-1]
    return None


def output_sections(run: Run) -> list[tuple[str, str]]:
    """Return a title and a text for each output and stack of a run. Ranks with the same stack share a section."""
    sections = []
    for rank in run.ranks:
        for name, text in _outputs(rank).items():
            if text.strip():
                sections.append((f"rank {rank.rank}, {name}", text))
    for ranks in run_summary.group_ranks_by_stack(run):
        for stack in ranks[0].stacks:
            owner = f"a child of rank {ranks[0].rank}" if stack.child else run_summary.describe_ranks(ranks)
            sections.append((f"stack of {owner}", stack.text))
    if run.ending == "launcher" and run.launcher_output:
        sections.append(("launcher", run.launcher_output))
    return sections


def _outputs(rank: Rank) -> dict[str, str]:
    outputs = {"stdout": rank.stdout, "stderr": rank.stderr}
    if rank.traceback:
        last_line = rank.traceback.strip().rpartition("\n")[2]
        # Do not show the traceback twice.
        if last_line not in rank.stderr:
            outputs["traceback"] = rank.traceback
    outputs["warnings"] = "\n".join(run_summary.describe_error(warning) for warning in rank.warnings)
    return outputs
