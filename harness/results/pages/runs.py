"""What a run's ranks did, as plain text for the note and the site."""

import ast
import re
import textwrap
import warnings
from contextlib import suppress
from dataclasses import dataclass

from harness.base.model.observation import Run
from harness.base.model.record import Entry, Record
from harness.base.model.verdict import Verdict
from harness.judge import run_summary

_FRAME = re.compile(r'File "[^"]*/site-packages/([^"]+)", line (\d+),? in (\S+)\n[ |]+(?!File ")(\S.*)')


@dataclass(frozen=True)
class SourceLine:
    file: str
    line: int
    function: str
    text: str


def telling_run(entry: Entry) -> Run | None:
    runs = entry.evidence.runs if entry.evidence else ()
    return next((run for run in runs if run.result == "symptom"), runs[0] if runs else None)


def telling_seed(entry: Entry) -> str | None:
    run = telling_run(entry)
    return run.ranks[0].hash_seed if run and run.ranks and entry.verdict == Verdict.FLAKY else None


def source_lines(run: Run, subject: str) -> list[SourceLine]:
    """Return for each rank, the innermost frame in the subject or, failing that, in any package."""
    lines = []
    for rank in run.failures or run.ranks:
        inward = _FRAME.findall(rank.traceback or "")
        outward = inward[::-1] or [frame for stack in rank.stacks[:1] for frame in _FRAME.findall(stack.text)]
        own = [frame for frame in outward if re.split(r"[/.]", frame[0])[0].lower() in subject.replace("-", "_")]
        lines += [SourceLine(file, int(line), function, text) for file, line, function, text in (own or outward)[:1]]
    return list(dict.fromkeys(lines))


def failing_statement(record: Record, run: Run) -> str:
    """Return the whole statement of the probe that failed or, in a session, that printed the wrong value."""
    probe = record.about.probe or ""
    source, rank = record.about.files.get(probe) or "", next(iter(run.failures or run.ranks), None)
    if not rank or not probe.endswith(".py"):
        return ""
    lines = re.findall(rf'File "[^"]*/{re.escape(probe)}", line (\d+)', rank.traceback or "")
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        module = ast.parse(source)
        simple = (node for node in ast.walk(module) if isinstance(node, ast.stmt) and not hasattr(node, "body"))
        around = [node for node in simple if lines and node.lineno <= int(lines[-1]) <= (node.end_lineno or 0)]
        for node in around[:1] or module.body[-1:] * bool(rank.statements):
            return textwrap.dedent(ast.get_source_segment(source, node, padded=True) or "")
    return ""


def sections(run: Run) -> list[tuple[str, str]]:
    """Return titles and texts, sorted by rank. Ranks with the same stack share one."""
    found = []
    for rank in run.ranks:
        texts = {"stdout": rank.stdout, "stderr": rank.stderr}
        if rank.traceback and rank.traceback.strip().rpartition("\n")[2] not in rank.stderr:
            texts["traceback"] = rank.traceback
        texts["warnings"] = "\n".join(map(run_summary.error, rank.warnings))
        found += [(f"rank {rank.rank}, {name}", text) for name, text in texts.items() if text.strip()]
    for ranks in run_summary.by_stack(run):
        for stack in ranks[0].stacks:
            whose = f"a child of rank {ranks[0].rank}" if stack.child else run_summary.names(ranks)
            found.append((f"stack of {whose}", stack.text))
    return found + ([("launcher", run.launcher_output)] if run.ending == "launcher" and run.launcher_output else [])
