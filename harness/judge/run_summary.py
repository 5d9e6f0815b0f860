"""Describe in a sentence how a run and its ranks ended."""

import re
from collections import defaultdict

from harness.base.model.observation import ObservedError, Rank, Run
from harness.base.text import listed, one_line

# A frame of faulthandler's stack dump, such as:   File "/work/bug.py", line 3 in main
_FRAME = re.compile(r'^  File ".*", line \S+ in (?P<function>.+)$', re.MULTILINE)


def all_output(rank: Rank) -> str:
    return f"{rank.stdout}\n{rank.stderr}"


def is_importing(run: Run) -> bool:
    """Say whether any process of the run was still in an import when its stack was taken."""
    return any(stack.importing for rank in run.ranks for stack in rank.stacks)


def _main_thread_stack(rank: Rank) -> str:
    """Return the frames of the thread that crashed or, if none did, of the main thread.

    faulthandler lists the main thread last, and marks the one that crashed as current.
    """
    if not rank.stacks:
        return ""
    # The rank's own process comes first. A shell probe has only children.
    dump = min(rank.stacks, key=lambda stack: stack.child).text
    threads = re.split(r"\n\n+", dump)
    crashed = [thread for thread in threads if rank.signal and thread.startswith("Current thread")]
    _heading, _, frames = (crashed or threads)[-1].partition("\n")
    return frames


def _innermost_function(rank: Rank) -> str | None:
    frame = _FRAME.search(_main_thread_stack(rank))
    return frame["function"] if frame else None


def describe_ranks(ranks: list[Rank]) -> str:
    """Name some ranks: "rank 0", or "ranks 1 and 2"."""
    noun = "rank" if len(ranks) == 1 else "ranks"
    return f"{noun} {listed(str(rank.rank) for rank in ranks)}"


def group_ranks_by_stack(run: Run) -> list[list[Rank]]:
    """Group the ranks that have a stack, by their outcome and their stack."""
    groups = defaultdict(list)
    for rank in run.ranks:
        if rank.stacks:
            groups[rank.outcome, _main_thread_stack(rank)].append(rank)
    return list(groups.values())


def describe_hang(run: Run) -> str:
    """Say where each rank was at the timeout: "rank 0 waits in `barrier`, rank 1 in `recv`"."""
    parts: list[str] = []
    for ranks in group_ranks_by_stack(run):
        if ranks[0].outcome not in ("running", "stopped"):
            continue
        function = _innermost_function(ranks[0])
        position = f"in `{function}`" if function else "on the way out of Python"
        if parts:
            parts.append(f"{describe_ranks(ranks)} {position}")
        else:
            verb = "waits" if len(ranks) == 1 else "wait"
            parts.append(f"{describe_ranks(ranks)} {verb} {position}")

    without_stack = [rank for rank in run.ranks if rank.outcome == "running" and not rank.stacks]
    if without_stack:
        parts.append(f"{describe_ranks(without_stack)} still running, with no Python stack")
    returned = [rank for rank in run.ranks if rank.outcome == "returned"]
    if returned:
        parts.append(f"{describe_ranks(returned)} had returned")
    return ", ".join(parts)


def describe_error(seen: ObservedError) -> str:
    """Describe an exception or a warning in one line: "KeyError: 'x' (in a thread)"."""
    text = seen.type
    if seen.message:
        text += f": {seen.message}"
    if seen.where:
        return f"{one_line(text)} (in {seen.where})"
    return one_line(text)


def describe_ending(rank: Rank) -> str:
    """Say how a rank ended."""
    if rank.outcome == "raised":
        if not rank.exceptions:
            return "an exception that could not be described"
        return describe_error(rank.exceptions[0])
    if rank.outcome == "signalled":
        function = _innermost_function(rank)
        if not function:
            return str(rank.signal)
        return f"{rank.signal} in `{function}`"
    if rank.outcome == "exited":
        if rank.status == 0:
            return "exited with status 0 without returning"
        return f"exited with status {rank.status}"
    if rank.outcome == "returned" and rank.value:
        return f"returned {one_line(rank.value, 200)}"
    if rank.outcome == "skipped" and rank.note:
        return rank.note
    return rank.outcome


def describe_failure(run: Run, rank: Rank, text: str | None = None) -> str:
    """Say what happened to a rank and, if the run has several, which one failed first.

    `text` says what happened. By default, that is how the rank ended.
    """
    text = text or describe_ending(rank)
    if len(run.ranks) == 1:
        return text
    if all(describe_ending(other) == describe_ending(rank) for other in run.ranks):
        return f"{text} (on every rank)"
    failures = run.failures
    if failures and failures[0] is not rank:
        return f"rank {rank.rank}: {text}; rank {failures[0].rank} went first: {describe_ending(failures[0])}"
    if rank.failed:
        return f"rank {rank.rank} went first: {text}"
    return f"rank {rank.rank}: {text}"
