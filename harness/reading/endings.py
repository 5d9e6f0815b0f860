"""Group runs by how they ended, and word a symptom that tells one group from the others. Pure."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

from packaging.version import Version

from ..judge import narration, withheld
from ..judge.verdicts import judge_run
from ..model.observation import Run, Seen
from ..model.record import Entry
from ..recipe import Symptom
from .draft import WATCHING

# What differs from run to run, or from machine to machine.
_VOLATILE = re.compile(r"0x[0-9a-f]+|(?<!\w)/[^\s'\")]+|\d+(?:\.\d+)*")


def steady_part(message: str) -> str:
    """The longest part of an error's first line that is the same on every machine."""
    parts = re.split(rf"""['"]?\w*(?:{_VOLATILE.pattern})\w*['"]?""", message)
    return max(parts, key=len).strip(" :(,").rstrip(".")[:120]


def own_lines(traceback: str) -> list[str]:
    """The source lines of a traceback that are the script's own."""
    return re.findall(r'File "/work/.*\n +(\S.*)', traceback)


@dataclass
class Group:
    name: str
    said: str = ""
    symptom: dict[str, Any] | None = None
    """None for clean runs, and for endings that are no bug's symptom, such as a limit."""
    is_import: bool = False
    is_stray: bool = False
    missing_module: str | None = None
    is_importing: bool = False
    """Whether time was up while the script was still importing."""
    runs: Counter[Hashable] = field(default_factory=Counter)
    """By the cell's key."""
    versions: set[Version] = field(default_factory=set)

    @property
    def is_answer(self) -> bool:
        return self.name == "clean" or self.symptom is not None

    def agree(self, symptom: dict[str, Any] | None) -> None:
        """Keep only what this ending has in common with the group's."""
        if self.symptom and symptom:
            self.symptom = {key: wanted for key, wanted in self.symptom.items() if symptom.get(key) == wanted}


def _raised(error: Seen, traceback: str, said: str, is_stray: bool = False) -> tuple[Hashable, Group]:
    name, line = error.type.rpartition(".")[2], error.message.strip().partition("\n")[0]
    symptom = {"raises": name, "message": steady_part(line)}
    own = own_lines(traceback)
    if len(symptom["message"]) < 4 and own:
        # Bare assertions differ only in where they stand.
        symptom["at"] = own[-1][:120]
    importing = error.type == "ModuleNotFoundError" or bool(own and re.match(r"(from \S+ )?import ", own[-1]))
    group = Group(name, said, symptom, is_import=importing, is_stray=is_stray, missing_module=error.missing_module)
    return (name, _VOLATILE.sub("", line).rstrip("."), symptom.get("at"), importing), group


def _returned(run: Run) -> tuple[Hashable, Group]:
    for rank in run.ranks:
        if rank.exit_signal and run.is_script and len(run.ranks) == 1:
            return rank.exit_signal, Group(rank.exit_signal, "as the script exited", {"signal": rank.exit_signal})
        if rank.strays and not withheld.lack(run) and not withheld.absent_server(run):
            return _raised(rank.strays[0], "", narration.error(rank.strays[0]), is_stray=True)
    return "clean", Group("clean")


def _ending(run: Run) -> tuple[Hashable, Group]:
    judged = judge_run(run, [Symptom.model_validate(WATCHING)])
    if judged.result == "clean":
        return _returned(run)
    if port := withheld.absent_server(run):
        return port, Group("no answer (server)", withheld.server_in_words(port))
    is_importing = any(stack.importing for rank in run.ranks for stack in rank.stacks)
    if judged.result == "symptom":
        places = filter(None, (narration.innermost(rank) for rank in run.ranks if rank.outcome == "running"))
        place = next((one for one in places if one.isidentifier()), None)
        # A busy loop is caught in a different function each time, so only a wait on several ranks is narrowed.
        narrowed = {"at": place} if place and len(run.ranks) > 1 else {}
        return "hang", Group("hang", narration.hang(run), {**WATCHING, **narrowed}, is_importing=is_importing)
    rank = run.failures[0] if run.failures else None
    if not rank or not rank.started or judged.reason in ("limit", "sandbox") or rank.outcome == "skipped":
        group = Group(f"no answer ({judged.reason})", judged.detail, is_importing=is_importing)
        return (judged.reason, run.limit, is_importing, withheld.lack(run)), group
    if rank.signal:
        return rank.signal, Group(rank.signal, judged.detail, {"signal": rank.signal})
    if rank.strays and not rank.exceptions:
        return _raised(rank.strays[0], "", judged.detail)
    if rank.outcome == "exited" or not rank.exceptions:
        return rank.status, Group(f"exit {rank.status}", judged.detail, {"exit": rank.status})
    return _raised(rank.exceptions[0], rank.traceback or "", judged.detail)


def group_endings(entries: Iterable[Entry]) -> list[Group]:
    groups: dict[Hashable, Group] = {}
    for entry in sorted(entries, key=lambda entry: entry.order):
        for run in entry.evidence.runs if entry.evidence and entry.was_run else ():
            key, own = _ending(run)
            group = groups.setdefault(key, own)
            group.agree(own.symptom)
            group.runs[entry.key] += 1
            group.versions.add(entry.order)
    names, seen = Counter(group.name for group in groups.values()), Counter[str]()
    for group in groups.values():
        group.symptom = group.symptom and {key: wanted for key, wanted in group.symptom.items() if wanted != ""}
        if names[group.name] > 1:
            seen[group.name] += 1
            group.name += f" #{seen[group.name]}"
    return list(groups.values())
