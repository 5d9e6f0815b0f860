"""What a run's ranks did, as plain text for the note and the site."""

import re
from dataclasses import dataclass

from ..judge import narration
from ..model.observation import Run
from ..model.record import Entry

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


def source_lines(run: Run, subject: str) -> list[SourceLine]:
    """For each rank, the innermost frame in the subject or, failing that, in any package."""
    lines = []
    for rank in run.failures or run.ranks:
        inward = _FRAME.findall(rank.traceback or "")
        outward = inward[::-1] or [frame for stack in rank.stacks[:1] for frame in _FRAME.findall(stack.text)]
        own = [frame for frame in outward if re.split(r"[/.]", frame[0])[0].lower() in subject.replace("-", "_")]
        lines += [SourceLine(file, int(line), function, text) for file, line, function, text in (own or outward)[:1]]
    return list(dict.fromkeys(lines))


def sections(run: Run) -> list[tuple[str, str]]:
    """Titles and texts, sorted by rank. Ranks with the same stack share one."""
    found = []
    for rank in run.ranks:
        texts = {"stdout": rank.stdout, "stderr": rank.stderr}
        if rank.traceback and rank.traceback.strip().rpartition("\n")[2] not in rank.stderr:
            texts["traceback"] = rank.traceback
        texts["warnings"] = "\n".join(map(narration.error, rank.warnings))
        found += [(f"rank {rank.rank}, {name}", text) for name, text in texts.items() if text.strip()]
    for ranks in narration.by_stack(run):
        for stack in ranks[0].stacks:
            whose = f"a child of rank {ranks[0].rank}" if stack.child else narration.names(ranks)
            found.append((f"stack of {whose}", stack.text))
    return found + ([("launcher", run.launcher_output)] if run.ending == "launcher" and run.launcher_output else [])
