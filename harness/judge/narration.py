"""A run in a sentence."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import product

from ..model.observation import Rank, Run, Seen
from ..recipe import Symptom
from ..text import listed, one_line


def _main_thread(rank: Rank) -> str:
    """faulthandler lists the main thread last, and marks the one that crashed as current."""
    own = next((stack.text for stack in rank.stacks if not stack.child), "")
    threads = re.split(r"\n\n+", own)
    crashed = [thread for thread in threads if rank.signal and thread.startswith("Current thread")]
    return (crashed or threads)[-1].partition("\n")[2]


def innermost(rank: Rank) -> str | None:
    frame = re.search(r'^  File ".*", line \S+ in (.+)$', _main_thread(rank), re.M)
    return frame[1] if frame else None


def names(ranks: list[Rank]) -> str:
    return ("rank " if len(ranks) == 1 else "ranks ") + listed(str(rank.rank) for rank in ranks)


def by_stack(run: Run) -> list[list[Rank]]:
    """The ranks that have a stack, those with the same one together."""
    groups = defaultdict(list)
    for rank in run.ranks:
        if rank.stacks:
            groups[rank.outcome, _main_thread(rank)].append(rank)
    return list(groups.values())


def hang(run: Run) -> str:
    parts: list[str] = []
    for ranks in (group for group in by_stack(run) if group[0].outcome in ("running", "stopped")):
        verb = "" if parts else " waits" if len(ranks) == 1 else " wait"
        place = innermost(ranks[0])
        parts.append(f"{names(ranks)}{verb} " + (f"in `{place}`" if place else "on the way out of Python"))
    if unseen := [rank for rank in run.ranks if rank.outcome == "running" and not rank.stacks]:
        parts.append(f"{names(unseen)} still running, with no Python stack")
    if returned := [rank for rank in run.ranks if rank.outcome == "returned"]:
        parts.append(f"{names(returned)} had returned")
    return ", ".join(parts)


def error(seen: Seen) -> str:
    return one_line(f"{seen.type}: {seen.message}" if seen.message else seen.type)


def ending(rank: Rank) -> str:
    if rank.outcome == "raised":
        return error(rank.exceptions[0]) if rank.exceptions else "an exception that could not be described"
    if rank.outcome == "signalled":
        return f"{rank.signal} in `{place}`" if (place := innermost(rank)) else str(rank.signal)
    if rank.outcome == "exited":
        return f"exited with status {rank.status}" + (" without returning" if rank.status == 0 else "")
    if rank.outcome == "returned":
        return f"returned {one_line(rank.value, 200)}" if rank.value else "returned"
    return (rank.note or "skipped") if rank.outcome == "skipped" else rank.outcome


def failure(run: Run, rank: Rank, text: str | None = None) -> str:
    """What happened to a rank and, if it had company, who went first."""
    text = text or ending(rank)
    if len(run.ranks) == 1:
        return text
    if all(ending(other) == ending(rank) for other in run.ranks):
        return f"{text} (on every rank)"
    first = run.failures[0] if run.failures else rank
    if first is not rank:
        return f"rank {rank.rank}: {text}; rank {first.rank} went first: {ending(first)}"
    return f"rank {rank.rank}{' went first' if rank.failed else ''}: {text}"


def near_miss(rank: Rank, wanted: Sequence[Symptom]) -> str:
    """For an exception that meets a part of a symptom: which key it does not meet."""
    for symptom, seen in product((one for one in wanted if one.raises), rank.exceptions):
        asked = {"raises": "class", "message": "message", "pattern": "pattern", "at": "at"}
        texts = {key: f"{clue}:{text}" for key, clue in asked.items() if (text := getattr(symptom, key))}
        unmet = [key for key, text in texts.items() if text not in seen.found]
        if 0 < len(unmet) < len(texts):
            spacing = unmet == ["message"] and "".join(str(symptom.message).split()) in "".join(seen.message.split())
            how = ", in spaces or line breaks alone" if spacing else ""
            return f" (it differs from the symptom's {listed(f'`{key}`' for key in unmet)}{how})"
    return ""


def spoiled_hang(run: Run, wanted: Sequence[Symptom]) -> str:
    """For a failed run whose other ranks stood where the hang was expected: why that is not counted."""
    first = run.failures[0]
    for place in (symptom.at for symptom in wanted if symptom.hangs and symptom.at):
        there = [rank for rank in run.ranks if any(f"at:{place}" in one.found for one in rank.exceptions + rank.stacks)]
        if there and first not in there:
            cause = "waiting for a failed rank is no hang"
            return f". That left {names(there)} at `{one_line(place)}`, but {cause}; let rank {first.rank} return"
    return ""
