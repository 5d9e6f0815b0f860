"""Find the lines of a shell command's output that a report shows too.

A diagnostic is a line in which a tool reports a problem, such as "a.py:3:1: E501 line too long".
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness.judge.message_matching import DIAGNOSTIC, is_reworded

from .outcomes import MIN_DISTINCTIVE_LENGTH
from .shell import command_after_prompt
from .similarity import cached_lines

# A message of this length is recognised inside a longer line.
_MIN_MESSAGE_LENGTH = 25
_MAX_COMPARED = 40
_QUOTED_MESSAGE = re.compile(rf"`([^`\n]{{{_MIN_MESSAGE_LENGTH},200}})`")
# "a.py:3:1: " at the start of a line, or "~: " if the path was masked. It names the reporter's file, and not ours.
_LOCATION_PREFIX = re.compile(r"^\S*?(?::\d+)+: ?|^~: ?")
_SIMPLE_PROMPT = re.compile(r"(\S+ )?\S*[$%] ")


@dataclass(frozen=True)
class SharedOutput:
    """The lines that both a command's output and the report have."""

    lines: tuple[str, ...]
    """These include the diagnostics that differ from the report's in a word or a number."""
    has_diagnostic: bool
    covers_a_block: bool
    """Whether they include all that matters in one of the report's blocks."""


def _distinctive_lines(block: str, input_lines: set[str]) -> list[str]:
    """Return the lines of a block, without short ones and those that only repeat the command's input."""
    lines = cached_lines(block)
    return [
        line for line in lines if len(line) >= MIN_DISTINCTIVE_LENGTH and line.removeprefix("> ") not in input_lines
    ]


def _reported_messages(prose: str, reported_lines: Iterable[str]) -> list[str]:
    """Return the messages that the prose quotes in backticks, and those that follow a file's name in a block."""
    messages = _QUOTED_MESSAGE.findall(prose)
    messages += [_LOCATION_PREFIX.sub("", line) for line in reported_lines if _LOCATION_PREFIX.match(line)]
    return [message for message in messages if len(message) >= _MIN_MESSAGE_LENGTH][:_MAX_COMPARED]


def _diagnostics(lines: Iterable[str]) -> list[str]:
    return [line for line in lines if DIAGNOSTIC.search(line)]


def _is_covered(block: Sequence[str], shared_lines: Sequence[str]) -> bool:
    """Say whether the shared lines have all of a block's diagnostics or, if it has none, all of its output."""
    required = _diagnostics(block)
    if not required:
        required = [line for line in block if not _SIMPLE_PROMPT.match(line) and not command_after_prompt(line)]
    if not required:
        return False
    messages = (_LOCATION_PREFIX.sub("", line) for line in required)
    return all(any(message in line for line in shared_lines) for message in messages)


def shared_output(
    output: Sequence[str], *, reported_blocks: Iterable[str], prose: str, input_files: Iterable[str]
) -> SharedOutput | None:
    """Compare the normalised lines of a command's output with a report. Return None if they share no line.

    A line of `input_files` is no evidence, since a tool may echo its input.
    """
    input_lines = {line for text in input_files for line in cached_lines(text)}
    blocks = [_distinctive_lines(block, input_lines) for block in reported_blocks]
    reported_lines = [line for block in blocks for line in block]
    messages = _reported_messages(prose, reported_lines)

    diagnostics = _diagnostics(output)[:_MAX_COMPARED]
    matching = set(reported_lines)
    matching.update(line for line in diagnostics if any(message in line for message in messages))
    shared = [line for line in output if line in matching]
    if not shared:
        return None

    unmatched = [line for line in _diagnostics(reported_lines)[:_MAX_COMPARED] if line not in shared]
    reworded = [line for line in diagnostics if any(is_reworded(line, reported) for reported in unmatched)]
    return SharedOutput(
        lines=tuple(line for line in output if line in matching or line in reworded),
        has_diagnostic=any(line in diagnostics for line in shared),
        covers_a_block=any(_is_covered(block, shared) for block in blocks),
    )
