"""What the reporter saw, and the symptom that follows from it once a run has shown the same."""

import difflib
import re
from dataclasses import dataclass
from itertools import product
from typing import Any

from ...judge import printed
from ...model.observation import Rank, Run, Seen
from ...text import one_line
from ..endings import own_lines, steady_part
from .blocks import ERROR_LINE, parses

_WARNING = re.compile(r"(?m)(?:^|:\d+: )(?:\w+\.)*(\w*Warning): (.+)")
_LAST_LINE = re.compile(r"(?m)^Traceback \(most recent call last\):\n(?:[ \t].*\n|\n)+([\w.]+)(?::[ \t]*(.*))?$")
_SIGNALS = {
    "SIGSEGV": r"segfault|segmentation fault|SIGSEGV|core dump|crash",
    "SIGABRT": r"abort|core dump|crash|double free",
    "SIGFPE": r"floating point exception|SIGFPE|crash",
    "SIGBUS": r"bus error|SIGBUS|crash",
}
_HANG = re.compile(
    r"(?i)\b(hangs?|hanging|never (returns|ends|finishes|terminates)|infinite loop|endless|forever|deadlocks?"
    r"|freezes?|stuck)\b"
)
_COMPLAINT = re.compile(r"(?i)error|fail|not found|cannot|can't|invalid|unable|no such|unexpected")
_STEADY_ENOUGH = 12


@dataclass(frozen=True)
class Reported:
    errors: tuple[tuple[str, str], ...] = ()
    """Each class and the first line of its message."""
    warnings: tuple[tuple[str, str], ...] = ()
    typed: tuple[str, ...] = ()
    """What a session showed, all of which a run must print."""
    commented: tuple[str, ...] = ()
    """What comments beside the code may say that it printed."""
    outputs: tuple[str, ...] = ()
    """Other texts that may be what the script printed."""
    right: str | None = None
    """What the same session showed where it worked."""
    prose: str = ""

    @property
    def hangs(self) -> bool:
        return bool(_HANG.search(self.prose))

    @property
    def is_empty(self) -> bool:
        crashes = any(re.search(words, self.prose, re.I) for words in _SIGNALS.values())
        named = re.search(r"[A-Z]\w+(Error|Exception|Warning)", self.prose)
        return not (self.errors or self.warnings or self.has_output or self.hangs or crashes or named)

    @property
    def has_output(self) -> bool:
        return bool(self.typed or self.commented or self.outputs)

    def in_words(self) -> str:
        if self.errors or self.warnings:
            return one_line(": ".join(filter(None, (self.errors or self.warnings)[0])), 120)
        return "the reported output" if self.has_output else "what it describes"


def errors_in(text: str) -> list[tuple[str, str]]:
    """The last first, since a chain ends with the error that ended the script."""
    found = sorted((*_LAST_LINE.finditer(text), *ERROR_LINE.finditer(text)), key=lambda match: -match.end())
    return list(dict.fromkeys((match[1].rpartition(".")[2], (match[2] or "").strip()) for match in found))


def warnings_in(text: str) -> list[tuple[str, str]]:
    return _WARNING.findall(text)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d]{2,}", re.sub(r"0x[0-9a-f]+|\S*[/\\]\S*", "", text))


def _says_the_same(reported: str, observed: str) -> bool:
    """Paths, addresses and numbers differ between machines, and a pasted line may be cut short."""
    ours, theirs = _words(observed.partition("\n")[0]), _words(reported)
    if reported.endswith("...") or not reported:
        return ours[: max(0, len(theirs) - 1)] == theirs[:-1]
    if not theirs:
        return not ours
    return ours == theirs or (len(theirs) > 3 and difflib.SequenceMatcher(None, ours, theirs).ratio() >= 0.8)


def _narrowed(key: str, name: str, seen: Seen, reported: str, traceback: str = "") -> dict[str, Any]:
    line = seen.message.strip().partition("\n")[0]
    steady = steady_part(line)
    message = line[:120] if len(steady) < _STEADY_ENOUGH and line == reported else steady
    own = own_lines(traceback)
    # A bare assertion is told from another by its place.
    place = {"at": own[-1][:120]} if own and len(message) < 3 else {}
    return {key: name, **({"message": message} if message else {}), **place}


def _matching_error(reported: Reported, rank: Rank) -> dict[str, Any] | None:
    observed = [*rank.exceptions, *rank.strays]
    for (name, message), seen in product(reported.errors, observed):
        same_class = seen.type.rpartition(".")[2] == name
        if _says_the_same(message, seen.message) and (same_class or len(steady_part(message)) >= 2 * _STEADY_ENOUGH):
            # The class may depend on what else is installed.
            return _narrowed("raises", name if same_class else "Exception", seen, message, rank.traceback or "")
    for seen in () if reported.errors else observed[:1]:
        name, own = seen.type.rpartition(".")[2], re.findall(r'File "([^"]*)".*\n +(\S.*)', rank.traceback or "")
        asserts = own and own[-1][0].startswith("/work/") and own[-1][1].startswith("assert")
        if asserts or re.search(rf"\b{re.escape(name)}\b", reported.prose):
            return _narrowed("raises", name, seen, "", rank.traceback or "")
    return None


def _matching_warning(reported: Reported, rank: Rank) -> dict[str, Any] | None:
    for (name, message), seen in product(reported.warnings, rank.warnings):
        if seen.type.rpartition(".")[2] == name and _says_the_same(message, seen.message):
            return _narrowed("warns", name, seen, message)
    return None


def _is_value(comment: str) -> bool:
    """As opposed to a remark, or a value that was cut short."""
    text = comment.strip()
    is_word = text.isidentifier() and text not in ("None", "True", "False", "nan", "inf")
    is_prose = not parses(text) and re.search(r"[a-z]{2} [a-z]{2}", text)
    return not (is_word or is_prose or "..." in text) and bool(re.match(r"""[-\d'"\[({<]|[\w.]+(\(|$)""", text))


def _matching_values(reported: Reported, rank: Rank) -> dict[str, Any] | None:
    lines, kept, start = printed.lines_of(rank.stdout), list[range](), 0
    for text in reported.typed:
        if not (found := printed.lines_with_values(rank.stdout, text, start)):
            return None
        kept.append(found)
        start = found.stop
    # If only some of the values in comments are printed, those may be just the right ones.
    values = (text for text in reported.commented if _is_value(text))
    commented = reported.commented if all(printed.lines_with_values(rank.stdout, text) for text in values) else ()
    kept += filter(None, (printed.lines_with_values(rank.stdout, text) for text in (*commented, *reported.outputs)))
    places = {place for found in kept for place in found}
    if not places:
        return None
    # A line that the script also prints elsewhere could stand in for the wrong one.
    if any(lines[other] == lines[place] for place in places for other in range(len(lines)) if other not in places):
        places = set(range(len(lines)))
    # Each of a session's results is a part of its own.
    starts = {found.start for found in kept[: len(reported.typed)]}
    parts: list[list[str]] = []
    for place in sorted(places):
        if place in starts or place - 1 not in places:
            parts.append([])
        parts[-1].append(lines[place])
    wrong = f"\n{printed.GAP}\n".join(map("\n".join, parts))
    return {"prints": wrong, **({"instead_of": reported.right} if reported.right else {})}


def _matching_complaint(reported: Reported, rank: Rank) -> dict[str, Any] | None:
    """A command-line tool prints its error and exits."""
    said = rank.stdout + rank.stderr
    shown = (
        line.strip()
        for text in (*reported.outputs, *(message for _, message in reported.errors))
        for line in text.splitlines()
    )
    needles = [re.sub(r"^E +", "", steady_part(line)) for line in shown if _COMPLAINT.search(line) or reported.errors]
    needle = max((one for one in needles if len(one) >= _STEADY_ENOUGH and one in said), key=len, default=None)
    return {"output": needle} if needle and rank.status else None


def symptom_of(reported: Reported, run: Run) -> dict[str, Any] | None:
    """The keys of a symptom, if the run shows what was reported."""
    for rank in (rank for rank in run.ranks if rank.started):
        if (signal := rank.signal or rank.exit_signal) and re.search(
            _SIGNALS.get(signal, signal), reported.prose + " ".join(reported.outputs), re.I
        ):
            return {"signal": signal}
        if rank.outcome == "running" and reported.hangs and not any(stack.importing for stack in rank.stacks):
            return {"hangs": True}
        if found := _matching_error(reported, rank):
            return found
        if rank.outcome == "exited" and (found := _matching_complaint(reported, rank)):
            return found
        if rank.outcome == "returned" and not reported.errors:
            # A warning in pasted output is often beside the point.
            about_warning = re.search(r"(?i)warn", reported.prose)
            matchers = (_matching_warning, _matching_values) if about_warning else (_matching_values,)
            if found := next(filter(None, (match(reported, rank) for match in matchers)), None):
                return found
    return None
