"""Group runs by how they ended, and word a symptom that tells one group from the others. Pure."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from packaging.version import Version

from ..judge import narration
from ..judge.verdicts import judge_run
from ..model.observation import Run
from ..model.record import Entry
from ..recipe import Symptom

# With nothing known of the bug, runs are made under this symptom: it has the supervisor tell a hang from slowness.
WATCHING = {"hangs": True}
# What differs from run to run, or from machine to machine.
_VOLATILE = re.compile(r"0x[0-9a-f]+|(?<!\w)/[^\s'\")]+|\d+(?:\.\d+)*")


@dataclass
class Group:
    name: str
    said: str = ""
    symptom: dict[str, Any] | None = None
    """None for clean runs, and for endings that are no bug's symptom, such as a limit."""
    runs: Counter[Hashable] = field(default_factory=Counter)
    """By the cell's key."""
    versions: set[Version] = field(default_factory=set)

    def agree(self, symptom: dict[str, Any] | None) -> None:
        """Keep only what this ending has in common with the group's."""
        if self.symptom and symptom:
            self.symptom = {key: wanted for key, wanted in self.symptom.items() if symptom.get(key) == wanted}


def _ending(run: Run) -> tuple[Hashable, Group]:
    judged = judge_run(run, [Symptom.model_validate(WATCHING)])
    if judged.result == "clean":
        return "clean", Group("clean")
    if judged.result == "symptom":
        places = filter(None, (narration.innermost(rank) for rank in run.ranks if rank.outcome == "running"))
        place = next((one for one in places if one.isidentifier()), None)
        # A busy loop is caught in a different function each time, so only a wait on several ranks is narrowed.
        narrowed = {"at": place} if place and len(run.ranks) > 1 else {}
        return "hang", Group("hang", narration.hang(run), WATCHING | narrowed)
    rank = run.failures[0] if run.failures else None
    if not rank or not rank.started or judged.reason == "limit" or rank.outcome == "skipped":
        return (judged.reason, judged.detail.partition(":")[0]), Group(f"no answer ({judged.reason})", judged.detail)
    if rank.signal:
        return rank.signal, Group(rank.signal, judged.detail, {"signal": rank.signal})
    if rank.outcome == "exited" or not rank.exceptions:
        return rank.status, Group(f"exit {rank.status}", judged.detail, {"exit": rank.status})
    error = rank.exceptions[0]
    name, line = error.type.rpartition(".")[2], error.message.strip().partition("\n")[0]
    steady = max(re.split(rf"""['"]?\w*(?:{_VOLATILE.pattern})\w*['"]?""", line), key=len)
    symptom = {"raises": name, "message": steady.strip(" :(,")[:120]}
    own = re.findall(r'File "/work/.*\n +(\S.*)', rank.traceback or "")
    if len(symptom["message"]) < 4 and own:
        # Bare assertions differ only in where they stand.
        symptom["at"] = own[-1][:120]
    return (name, _VOLATILE.sub("", line), symptom.get("at")), Group(name, judged.detail, symptom)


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


def likeliest_bug(groups: Sequence[Group], reported: str | None) -> Group | None:
    """The reporter's own ending if their version is known; else the newest, since old releases just lack features."""

    def merit(group: Group) -> tuple[object, ...]:
        theirs = bool(reported) and Version(reported or "0") in group.versions
        return theirs, not group.name.startswith("ModuleNotFoundError"), max(group.versions), group.runs.total()

    return max((group for group in groups if group.symptom), key=merit, default=None)
