"""Decide whether a statement does the same on two releases. Runs nothing.

Many differences are no change: a reworded message, a package's own version in the output, a new field in a repr.
"""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Literal

from harness.base.model.observation import ObservedError
from harness.judge.message_matching import DIAGNOSTIC, first_line, is_reworded, is_same_message, normalised
from harness.judge.output_matching import count_values

from .table import Result, Topic

Comparison = Literal["same", "changed", "unknown"]

# A simple field of a repr or a dict: ` rows=0` in `T(a, rows=0)`, or `'rows': 0` in `{'rows': 0}`.
_FIELD = re.compile(r"""(?:(?<=[(,]) ?(\w+)=|(?<=[{,]) ?'(\w+)': )(?:'[^']{0,200}'|[\w.+-]+|\[\]|\{\}|\(\))(?=[,)}])""")
# The commas that are left where fields were removed, as in `T(a,)` or `T(, b)`.
_SPARE_COMMAS = re.compile(r",+(?=[,)}])|(?<=[({]),+ ?")
# NumPy 2 prints `np.float64(0.5)` where NumPy 1 prints `0.5`.
_NUMPY_SCALAR = re.compile(r"\b(?:np|numpy)\.\w+\(([^()]*)\)")
_DECIMAL = re.compile(r"\d+\.\d+(?:[eE][-+]?\d+)?")
_MATCHES_NOTHING = "(?!)"
_MOST_LINES_COMPARED = 40
_TRACEBACK = "Traceback (most recent call last):"


@lru_cache(maxsize=4096)
def compare(old: Result, new: Result | None, topic: Topic, *, is_typed: bool = True) -> Comparison:
    """Say whether a statement does the same on two releases.

    `old` is from the release on which the report's program did what the report says.
    """
    if not new:
        return "unknown"
    both_are_pasted = old.pasted and new.pasted
    if new.outcome.lacks and not both_are_pasted:
        return "unknown"
    both_raise = old.outcome.error and new.outcome.error
    if new.is_expected and not old.is_expected and not both_raise:
        return "changed"
    if old.outcome.kind == "value" and old.pasted and old.pasted.error:
        return _compare_warnings(old.pasted.error, old, new, topic)
    if old.outcome.kind != new.outcome.kind:
        return _compare_different_kinds(old, new, topic)
    if old.outcome.kind == "value":
        return _compare_values(old, new, topic, is_typed=is_typed)
    if old.outcome.error:
        return _compare_errors(old, new, topic)
    # Both hang, or both die of a signal.
    return "same"


def _compare_different_kinds(old: Result, new: Result, topic: Topic) -> Comparison:
    """Compare outcomes of two kinds, such as an error and a value."""
    has_hang = "hang" in (old.outcome.kind, new.outcome.kind)
    is_the_reported_hang = old.pasted and old.outcome.kind == "hang"
    if has_hang and not topic.is_about_time and not is_the_reported_hang:
        return "unknown"
    # When Python itself refuses a call that worked before, the program has become outdated.
    if new.outcome.error and new.outcome.raised_by == "probe" and not new.pasted:
        return "unknown"
    return "changed"


def _compare_warnings(reported: ObservedError, old: Result, new: Result, topic: Topic) -> Comparison:
    """Say whether the warning that the report shows is still given."""
    warnings = new.outcome.warnings
    if any(_is_same_error(reported, warning, topic) for warning in warnings):
        return "same"
    has_new_class = any(first_line(warning.message) == first_line(reported.message) for warning in warnings)
    has_new_message = any(warning.name == reported.name and warning not in old.outcome.warnings for warning in warnings)
    prints_another_error = reported.where == "stdout" and any(warning.where == "stdout" for warning in warnings)
    if new.outcome.error or has_new_class or prints_another_error:
        return "unknown"
    if has_new_message and not topic.is_about_wording:
        return "unknown"
    return "changed"


def _compare_errors(old: Result, new: Result, topic: Topic) -> Comparison:
    old_error = old.main_error
    assert old_error and new.outcome.error
    if old.outcome.lines == new.outcome.lines:
        return "same"
    if any(_is_same_error(old_error, new_error, topic) for new_error in new.outcome.errors):
        return "same"
    # Python words its own errors differently from release to release, and refuses a call that has become outdated.
    if new.outcome.raised_by == "probe":
        return "unknown"
    if old.pasted or new.pasted or new.is_expected:
        return "changed"
    # One error in place of another is no change. But it hides what a check would have found.
    return "unknown" if old.outcome.raised_by == "check" else "same"


def _is_same_error(old: ObservedError, new: ObservedError, topic: Topic) -> bool:
    """Say whether two errors say the same. A message about another quoted name is another message."""
    if old.name != new.name:
        return False
    if topic.is_about_wording:
        return normalised(old.message) == normalised(new.message)
    return is_same_message(old.message, new.message)


def _compare_values(old: Result, new: Result, topic: Topic, *, is_typed: bool) -> Comparison:
    """Compare two printed values, or the outputs of two commands."""
    if old.outcome.fails and not new.outcome.fails:
        return "changed"
    versions = old.versions | new.versions
    old_lines = _without_noise(old.outcome.lines, versions)
    new_lines = _without_noise(new.outcome.lines, versions)

    if 0 < len(old.pasted_lines) < len(old_lines):
        # Of a command's output, only the part that the report shows is known to matter.
        pasted_lines = _without_noise(old.pasted_lines, versions)
        lost = [line for line in pasted_lines if line not in new_lines]
        gained = [line for line in new_lines if line not in old_lines]
        return "same" if _are_all_reworded(lost, gained, topic) else "changed"
    # A command that dies of an error which nobody pasted, before and after, gives one error in place of another.
    if not old.pasted and _dies_with_traceback(old) and _dies_with_traceback(new):
        return "same"

    if old_lines == new_lines and old.pasted and old.pasted.is_exact:
        old_lines = _without_noise(old.outcome.exact_lines, versions)
        new_lines = _without_noise(new.outcome.exact_lines, versions)
    if old_lines == new_lines or _is_only_reworded(old_lines, new_lines, topic):
        return "same"
    if _without_extra_fields(old_lines, new_lines, topic) == _without_extra_fields(new_lines, old_lines, topic):
        return "same"
    # The reporter never asked for this output, so only its values matter and not its layout.
    if not is_typed and not old.pasted and count_values("\n".join(old_lines)) == count_values("\n".join(new_lines)):
        return "same"
    return "unknown" if topic.is_about_time else "changed"


def _dies_with_traceback(result: Result) -> bool:
    return bool(result.outcome.status) and _TRACEBACK in result.outcome.lines


def _without_noise(lines: Sequence[str], versions: Collection[str]) -> list[str]:
    """Remove the installed versions, NumPy's scalar types, the last digits of numbers, and the kind of quote."""
    longest_first = sorted(versions, key=len, reverse=True)
    any_version = "|".join(map(re.escape, longest_first)) or _MATCHES_NOTHING
    # With "1.2" installed, this matches "v1.2", but not "11.2" or "1.2.3".
    whole_version = re.compile(rf"(?<![\d.])(?:{any_version})(?!\.?\d)")
    cleaned = []
    for line in lines:
        line = whole_version.sub("~", line)
        line = _NUMPY_SCALAR.sub(r"\1", line)
        line = _DECIMAL.sub(lambda number: f"{float(number[0]):.5e}", line)
        cleaned.append(line.replace('"', "'"))
    return cleaned


def _without_extra_fields(lines: Sequence[str], other_lines: Sequence[str], topic: Topic) -> list[str]:
    """Remove the fields of a repr that the other side lacks, unless the report names them."""
    kept_names = topic.words | set(re.findall(r"\w+", " ".join(other_lines)))

    def keep_or_drop(field: re.Match[str]) -> str:
        name = field[1] or field[2]
        return field[0] if name in kept_names else ""

    cleaned = []
    for line in lines:
        shorter = _FIELD.sub(keep_or_drop, line)
        if shorter != line:
            shorter = _SPARE_COMMAS.sub("", shorter)
        cleaned.append(shorter)
    return cleaned


def _is_only_reworded(old_lines: Sequence[str], new_lines: Sequence[str], topic: Topic) -> bool:
    """Say whether a tool gives the same diagnostics in other words."""
    if topic.is_about_wording:
        return False
    lost = [line for line in old_lines if line not in new_lines]
    gained = [line for line in new_lines if line not in old_lines]
    if not 0 < len(lost) == len(gained) <= _MOST_LINES_COMPARED:
        return False
    return all(map(DIAGNOSTIC.search, (*lost, *gained))) and all(map(is_reworded, lost, gained))


def _are_all_reworded(lost: Sequence[str], gained: Sequence[str], topic: Topic) -> bool:
    """Say whether each lost line is among the gained ones, in other words."""
    candidates = gained[:_MOST_LINES_COMPARED]
    return all(any(_is_only_reworded([line], [candidate], topic) for candidate in candidates) for line in lost)
