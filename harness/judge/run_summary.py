"""A run in a sentence."""

import difflib
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import product

from harness.base.model.observation import ObservedError, Rank, Run
from harness.base.text import listed, one_line, straight
from harness.inside.plain_text import contains
from harness.recipes import Symptom


def _main_thread(rank: Rank) -> str:
    """Return the main thread's part of a stack dump.

    faulthandler lists the main thread last, and marks the one that crashed as current.
    """
    # A shell probe has only children.
    own = next((stack.text for stack in sorted(rank.stacks, key=lambda stack: stack.child)), "")
    threads = re.split(r"\n\n+", own)
    crashed = [thread for thread in threads if rank.signal and thread.startswith("Current thread")]
    return (crashed or threads)[-1].partition("\n")[2]


def innermost(rank: Rank) -> str | None:
    frame = re.search(r'^  File ".*", line \S+ in (.+)$', _main_thread(rank), re.M)
    return frame[1] if frame else None


def names(ranks: list[Rank]) -> str:
    return ("rank " if len(ranks) == 1 else "ranks ") + listed(str(rank.rank) for rank in ranks)


def by_stack(run: Run) -> list[list[Rank]]:
    """Return the ranks that have a stack, those with the same one together."""
    groups = defaultdict(list)
    for rank in run.ranks:
        if rank.stacks:
            groups[rank.outcome, _main_thread(rank)].append(rank)
    return list(groups.values())


def hang(run: Run) -> str:
    parts: list[str] = []
    for ranks in (group for group in by_stack(run) if group[0].outcome in ("running", "stopped")):
        verb = "" if parts else " waits" if len(ranks) == 1 else " wait"
        position = innermost(ranks[0])
        parts.append(f"{names(ranks)}{verb} " + (f"in `{position}`" if position else "on the way out of Python"))
    if unseen := [rank for rank in run.ranks if rank.outcome == "running" and not rank.stacks]:
        parts.append(f"{names(unseen)} still running, with no Python stack")
    if returned := [rank for rank in run.ranks if rank.outcome == "returned"]:
        parts.append(f"{names(returned)} had returned")
    return ", ".join(parts)


def error(seen: ObservedError) -> str:
    said = one_line(f"{seen.type}: {seen.message}" if seen.message else seen.type)
    return f"{said} (in {seen.where})" if seen.where else said


def ending(rank: Rank) -> str:
    if rank.outcome == "raised":
        return error(rank.exceptions[0]) if rank.exceptions else "an exception that could not be described"
    if rank.outcome == "signalled":
        return f"{rank.signal} in `{position}`" if (position := innermost(rank)) else str(rank.signal)
    if rank.outcome == "exited":
        return f"exited with status {rank.status}" + (" without returning" if rank.status == 0 else "")
    if rank.outcome == "returned":
        return f"returned {one_line(rank.value, 200)}" if rank.value else "returned"
    return (rank.note or "skipped") if rank.outcome == "skipped" else rank.outcome


def failure(run: Run, rank: Rank, text: str | None = None) -> str:
    """Return what happened to a rank and, if it had company, who went first."""
    text = text or ending(rank)
    if len(run.ranks) == 1:
        return text
    if all(ending(other) == ending(rank) for other in run.ranks):
        return f"{text} (on every rank)"
    first = run.failures[0] if run.failures else rank
    if first is not rank:
        return f"rank {rank.rank}: {text}; rank {first.rank} went first: {ending(first)}"
    return f"rank {rank.rank}{' went first' if rank.failed else ''}: {text}"


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _how_it_differs(key: str, wanted: str, seen: ObservedError) -> str:
    """Say how two texts differ, if they are nearly the same."""
    if key == "raises":
        name, asked = seen.type.rpartition(".")[2], wanted.rpartition(".")[2]
        close = difflib.get_close_matches(asked.lower(), [name.lower()], cutoff=0.85)
        return f"; write {name}" if close else ""
    if key == "message" and _squeezed(wanted) in _squeezed(seen.message):
        return ", in spaces or line breaks alone"
    if key == "message" and _squeezed(wanted).lower() in _squeezed(seen.message).lower():
        return ", in letter case alone"
    if key == "message" and wanted.partition(": ")[2] and wanted.partition(": ")[2] in seen.message:
        return f', which must not begin with "{one_line(wanted.partition(": ")[0])}: "'
    return ""


def differs_in_quotes(rank: Rank, wanted: Sequence[Symptom]) -> str | None:
    """Return a symptom's text that a clean rank showed but for the curl of a quote.

    That is a slip, or else the very bug.
    """
    messages = "\n".join(one.message for one in (*rank.warnings, *rank.strays))
    pairs = [(one.output, f"{rank.stdout}\n{rank.stderr}") for one in wanted] + [
        (one.message, messages) for one in wanted
    ]
    alike = (
        text
        for text, shown in pairs
        if text and contains(straight(shown), straight(text)) and not contains(shown, text)
    )
    return next(map(one_line, alike), None)


def is_misspelt(seen: ObservedError, wanted: Sequence[Symptom], key: str) -> bool:
    """Say whether a symptom names this very class in other letter case, so that it could never have matched."""
    name = seen.type.rpartition(".")[2]
    asked = [str(getattr(symptom, key)).rpartition(".")[2] for symptom in wanted]
    return name not in asked and name.lower() in map(str.lower, asked)


def near_miss(seen: Sequence[ObservedError], wanted: Sequence[Symptom], key: str = "raises") -> str:
    """Say which key of a symptom is not met, for an exception or a warning that all but meets it."""
    for symptom, one in product((symptom for symptom in wanted if getattr(symptom, key)), seen):
        clues = {key: "class", "message": "message", "pattern": "pattern", "at": "at"}
        asked = {name: text for name in clues if (text := getattr(symptom, name))}
        unmet = [name for name, text in asked.items() if f"{clues[name]}:{text}" not in one.found]
        how = _how_it_differs("raises" if unmet == [key] else unmet[0], asked[unmet[0]], one) if len(unmet) == 1 else ""
        if how or 0 < len(unmet) < len(asked):
            return f" (it differs from the symptom's {listed(f'`{name}`' for name in unmet)}{how})"
    return ""


def spoiled_hang(run: Run, wanted: Sequence[Symptom]) -> str:
    """Say why a failed run is not counted, if its other ranks stood where the hang was expected."""
    first = run.failures[0]
    for position in (symptom.at for symptom in wanted if symptom.hangs and symptom.at):
        there = [
            rank for rank in run.ranks if any(f"at:{position}" in one.found for one in rank.exceptions + rank.stacks)
        ]
        if there and first not in there:
            cause = "waiting for a failed rank is no hang"
            return f". That left {names(there)} at `{one_line(position)}`, but {cause}; let rank {first.rank} return"
    return ""
