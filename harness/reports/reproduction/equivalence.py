"""Whether a statement does the same on two releases. Many differences are no change, and the rules are here. Pure."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Literal

from harness.base.model.observation import ObservedError
from harness.judge.message_matching import DIAGNOSTIC, first_line, is_reworded, is_same_message, normalised
from harness.judge.output_matching import content_of

from .table import Result, Topic

Likeness = Literal["same", "changed", "unknown"]
_FIELD = re.compile(r"""(?:(?<=[(,]) ?(\w+)=|(?<=[{,]) ?'(\w+)': )(?:'[^']{0,200}'|[\w.+-]+|\[\]|\{\}|\(\))(?=[,)}])""")
_SCALAR, _NUMBER = re.compile(r"\b(?:np|numpy)\.\w+\(([^()]*)\)"), re.compile(r"\d+\.\d+(?:[eE][-+]?\d+)?")
_MOST_COMPARED = 40
_TRACEBACK = "Traceback (most recent call last):"


def _is_same_message(old: ObservedError, new: ObservedError, topic: Topic) -> bool:
    """Say whether two errors say the same. A message about another quoted name is another message."""
    if old.name != new.name:
        return False
    if topic.is_wording:
        return normalised(old.message) == normalised(new.message)
    return is_same_message(old.message, new.message)


def _plain(lines: Sequence[str], versions: Collection[str]) -> list[str]:
    """Return lines without the versions of what is installed, a scalar's type, a number's last digits, and the kind of
    quote.
    """
    own = "|".join(map(re.escape, sorted(versions, key=len, reverse=True))) or "(?!)"
    bare = (_SCALAR.sub(r"\1", re.sub(rf"(?<![\d.])(?:{own})(?!\.?\d)", "~", line)) for line in lines)
    return [_NUMBER.sub(lambda one: f"{float(one[0]):.5e}", line).replace('"', "'") for line in bare]


def _without_fields(lines: Sequence[str], others: Sequence[str], topic: Topic) -> list[str]:
    """Return lines without the fields of a repr that the other side lacks, unless the report names them."""
    kept = topic.words | set(re.findall(r"\w+", " ".join(others)))
    bare = (_FIELD.sub(lambda one: one[0] if (one[1] or one[2]) in kept else "", line) for line in lines)
    return [
        re.sub(r",+(?=[,)}])|(?<=[({]),+ ?", "", one) if one != line else line
        for one, line in zip(bare, lines, strict=True)
    ]


def _only_rewords(old: Sequence[str], new: Sequence[str], topic: Topic) -> bool:
    """Say whether a tool gives the same complaints in other words."""
    lost, gained = [line for line in old if line not in new], [line for line in new if line not in old]
    if topic.is_wording or not 0 < len(lost) == len(gained) <= _MOST_COMPARED:
        return False
    return all(map(DIAGNOSTIC.search, (*lost, *gained))) and all(map(is_reworded, lost, gained))


def _of_values(old: Result, new: Result, topic: Topic, *, is_typed: bool) -> Likeness:
    first, second = (_plain(one.did.lines, old.versions | new.versions) for one in (old, new))
    if old.pasted and old.pasted.lines and len(old.pasted.lines) < len(first):
        # Of a command's output, only the part that the report shows is known to matter.
        shown = _plain(old.pasted.lines, old.versions | new.versions)
        lost = [line for line in shown if line not in second]
        others = [line for line in second if line not in first]
        is_kept = all(any(_only_rewords([line], [other], topic) for other in others[:_MOST_COMPARED]) for line in lost)
        return "same" if is_kept else "changed"
    # A command that dies of an error which nobody pasted, before and after, shows one error for another.
    if not old.pasted and all(result.did.status and _TRACEBACK in result.did.lines for result in (old, new)):
        return "same"
    if first == second and old.pasted and old.pasted.is_exact:
        first, second = (_plain(one.did.exact_lines, old.versions | new.versions) for one in (old, new))
    if first == second or _only_rewords(first, second, topic):
        return "same"
    if _without_fields(first, second, topic) == _without_fields(second, first, topic):
        return "same"
    # The reporter never asked for this output, so only its values matter.
    is_restyled = not is_typed and not old.pasted and content_of("\n".join(first)) == content_of("\n".join(second))
    return "same" if is_restyled else "unknown" if topic.is_time else "changed"


def _of_errors(old: Result, new: Result, topic: Topic) -> Likeness:
    ours = (old.pasted.seen if old.pasted else None) or old.did.error
    assert ours and new.did.error
    if old.did.lines == new.did.lines or any(_is_same_message(ours, theirs, topic) for theirs in new.did.errors):
        return "same"
    # Python words its own errors differently from release to release, and refuses a call that has become outdated.
    if new.did.raised_by == "probe":
        return "unknown"
    if old.pasted or new.pasted or new.is_wished:
        return "changed"
    # One error for another is no change, but nor does it say what a check would have found.
    return "unknown" if old.did.raised_by == "check" else "same"


@lru_cache(maxsize=4096)
def compare(old: Result, new: Result | None, topic: Topic, *, is_typed: bool = True) -> Likeness:
    """Say whether a statement does the same on two releases.

    `old` is from the release on which the report's program did what the report says.
    """
    if not new or (new.did.lacks and not (old.pasted and new.pasted)):
        return "unknown"
    if new.is_wished and not old.is_wished and not (old.did.error and new.did.error):
        return "changed"
    if old.did.kind == "value" and old.pasted and (warning := old.pasted.seen):
        has_it = any(_is_same_message(warning, one, topic) for one in new.did.warnings)
        if has_it:
            return "same"
        is_reclassed = any(first_line(other.message) == first_line(warning.message) for other in new.did.warnings)
        is_replaced = any(other.name == warning.name and other not in old.did.warnings for other in new.did.warnings)
        return "unknown" if new.did.error or is_reclassed or (is_replaced and not topic.is_wording) else "changed"
    if old.did.kind == new.did.kind == "value":
        return "changed" if old.did.fails > new.did.fails else _of_values(old, new, topic, is_typed=is_typed)
    if old.did.kind == new.did.kind:
        return _of_errors(old, new, topic) if old.did.error else "same"
    if "hang" in (old.did.kind, new.did.kind) and not (topic.is_time or (old.pasted and old.did.kind == "hang")):
        return "unknown"
    # When Python itself refuses a call that used to work, the program has become outdated.
    return "unknown" if new.did.error and new.did.raised_by == "probe" and not new.pasted else "changed"
