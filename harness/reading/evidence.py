"""Hold what a step did against what the report pasted. Prose is no evidence, nor is what the report calls expected."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ..judge.printed import same_values
from ..model.observation import Seen
from .labels import calls_expected, labelled_parts
from .outcomes import Did, first_line, steady, steady_lines
from .parsed import Parsed
from .steps import Step

_ERROR_LINE = re.compile(r"(?:E +)?(?:\w+\.){0,8}(\w{0,60}(?:Error|Exception)(?:: .*)?)")
_HANG = re.compile(
    r"(?i)\b(hangs?|hanging|deadlocks?|(infinite|endless) loop|KeyboardInterrupt|never (returns|ends))\b"
)
_ONLY_A_VALUE = re.compile(r"(?:[:*]|(?:to|be|is|return|print|give|result|output|value)\b| ){0,20}`([^`]+)`[.,;]?")
_SIGNALS = {"SIGSEGV": "seg(mentation )?fault", "SIGABRT": "abort|core dumped", "SIGBUS": "bus error"}
# A shorter line may be in a report by chance.
_TELLING, _WHOLE_MESSAGE = 8, 25


@dataclass(frozen=True)
class Proof:
    """The part of what a step did that the report shows too."""

    kind: Literal["error", "signal", "hang", "warning", "value", "lines"]
    warning: Seen | None = None
    lines: tuple[str, ...] = ()
    """The lines of a command's output that the report has too."""
    lacks: tuple[str, ...] = ()
    """The lines that the report expects of that command, and that it did not print."""


def _has_run(whole: Sequence[str], part: Sequence[str]) -> bool:
    return bool(part) and "\n{}\n".format("\n".join(part)) in "\n{}\n".format("\n".join(whole))


def _says(remark: str, value: str) -> bool:
    """Whether a remark such as "I get [1, 2]." gives this value, and no other number."""
    found = re.fullmatch(rf"""[A-Za-z :>='"`-]*?(?<![\w-]){re.escape(value)}[`'",.!;( ]*(?: [A-Za-z ,.!]*)?""", remark)
    return bool(value and found)


class Evidence:
    def __init__(self, parsed: Parsed, given: Mapping[str, str | bool]) -> None:
        """`given` is the symptom that the user's flags name, which then stands in for the report's."""
        self._parsed, self._given = parsed, given
        self._pasted = [(one, steady_lines(one.text)) for one in parsed.pasted if not one.is_expected]
        comments = [line for step in parsed.steps for line in steady_lines(step.comment)]
        self._lines = [*(line for _, lines in self._pasted for line in lines), *comments]

    @cached_property
    def errors(self) -> list[str]:
        """The exceptions that the report's own post shows."""
        own = (lines for one, lines in self._pasted if one.block.post in self._parsed.first_posts)
        return [found[1] for lines in own for line in lines if (found := _ERROR_LINE.fullmatch(line))]

    @cached_property
    def _expected_in_prose(self) -> list[str]:
        """The values that the report's own prose gives as right, as in "Expected: `True`"."""
        own = (
            one for one in self._parsed.pasted if not one.block.number and one.block.post in self._parsed.first_posts
        )
        parts = (part for one in own for line in steady_lines(one.text) for part in labelled_parts(line, False))
        spans = (_ONLY_A_VALUE.fullmatch(words) for words, is_expected in parts if is_expected)
        return [found[1] for found in spans if found]

    def _shows(self, seen: Seen) -> bool:
        """The same class, and the same message but for paths, addresses and times."""
        message, mark = steady(first_line(seen.message)), re.compile(rf"(?<!\w){re.escape(seen.name)}(?::|$)")
        is_named = False
        for place, line in enumerate(self._lines):
            is_named = is_named or seen.name in line
            if not (found := mark.search(line)) or calls_expected(line[: found.start()]):
                continue
            rest = line[found.end() :].strip() or "".join(self._lines[place + 1 : place + 2] if message else [])
            is_long = len(message) >= _WHOLE_MESSAGE and rest.startswith(message)
            is_pasted = bool(message) or bool(_ERROR_LINE.fullmatch(line))
            is_same = rest.startswith(message) and not rest.removeprefix(message).strip("`\"'.*")
            if is_pasted and (is_same or is_long or seen.name == "RecursionError"):
                return True
        ends = (message, f"Exception Value: {message}")
        return is_named and len(message) >= _WHOLE_MESSAGE and any(line in ends for line in self._lines)

    def _remarks(self, step: Step, expected: bool) -> Iterator[str]:
        """What the comments at a step call its result, or its right result."""
        result, _, remark = step.result.partition("  #") if "\n" not in step.result else ("", "", "")
        for line in (*step.comment.split("\n")[:20], remark):
            parts = labelled_parts(steady(line), step.is_expected)
            yield from (words for words, is_expected in parts if is_expected == expected)
        if remark and bool(calls_expected(remark.partition(",")[0]) and not re.search(r"\d", remark)) == expected:
            yield steady(result)

    def _is_its_result(self, step: Step, did: Did, expected: bool) -> bool:
        lines = did.lines
        is_below = step.result and (_has_run(steady_lines(step.result), lines) or same_values(step.result, did.text))
        if is_below and step.is_expected == expected:
            return True
        return any(_says(remark, " ".join(lines)) for remark in self._remarks(step, expected))

    def _is_pasted(self, step: Step, did: Did) -> bool:
        if self._is_its_result(step, did, expected=False):
            return True
        if step.result or did.text == "None" or steady(did.text) == steady(step.code):
            return False
        is_telling = len("".join(did.lines)) >= _TELLING
        for one, lines in self._pasted:
            is_all = bool(one.block.number and lines) and (lines == did.lines or same_values(one.text, did.text))
            is_part = bool(one.block.number) and len("".join(lines)) >= _TELLING and _has_run(did.lines, lines)
            if is_all or is_part or (is_telling and _has_run(lines, did.lines)):
                return True
        return False

    def _given_proof(self, did: Did) -> Proof | None:
        given = {key: str(text) for key, text in self._given.items()}

        def is_it(seen: Seen, key: str) -> bool:
            return (
                key in given and seen.name == given[key].rpartition(".")[2] and given.get("message", "") in seen.message
            )

        if did.error and is_it(did.error, "raises"):
            return Proof("error")
        for warning in (one for one in did.warnings if is_it(one, "warns")):
            return Proof("warning", warning)
        wanted = steady_lines(given.get("prints") or given.get("output", ""))
        return Proof("value") if wanted and did.kind == "value" and "\n".join(wanted) in "\n".join(did.lines) else None

    def proof(self, step: Step, did: Did, is_shell: bool = False) -> Proof | None:
        if self._given:
            return self._given_proof(did)
        text = self._parsed.own_text
        if did.error:
            is_ours = did.error.name == "NameError" and did.raised_by != "package"
            is_thrown = did.raised_by == "check" and did.error.name != "AssertionError"
            return Proof("error") if not is_ours and not is_thrown and self._shows(did.error) else None
        if did.kind == "hang":
            return Proof("hang") if did.raised_by == "package" and _HANG.search(text) else None
        if did.kind == "signal":
            return Proof("signal") if re.search(f"(?i){did.text}|{_SIGNALS.get(did.text, did.text)}", text) else None
        for warning in filter(self._shows, did.warnings):
            return Proof("warning", warning)
        if is_shell:
            pasted = {line for one, lines in self._pasted if one.block.number for line in lines}
            shared = tuple(line for line in did.lines if line in pasted and len(line) >= _TELLING)
            right = (steady_lines(one.text) for one in self._parsed.pasted if one.is_expected and one.block.number)
            lacks = (line for lines in right for line in lines if line not in did.lines and len(line) >= _TELLING)
            return Proof("lines", lines=shared, lacks=tuple(lacks)) if shared else None
        return Proof("value") if not did.fails_on_purpose and self._is_pasted(step, did) else None

    def has_result(self, step: Step) -> bool:
        return bool(step.result.strip()) and not step.is_expected

    def is_all_shown(self, did: Did) -> bool:
        """Whether some pasted block is in a command's output, line for line."""
        own = (lines for one, lines in self._pasted if one.block.number)
        blocks = [[line for line in lines if not re.match(r"\S*[$%] ", line)] for lines in own]
        return any(lines and set(lines) <= set(did.lines) for lines in blocks)

    def is_expected(self, step: Step, did: Did) -> bool:
        """Whether the report gives this outcome as the right one."""
        right = [one for one in self._parsed.pasted if one.is_expected]
        if did.error:
            said = "\n".join([*self._remarks(step, True), *(one.text for one in right), step.result * step.is_expected])
            name = re.escape(did.error.name)
            return bool(re.search(rf"(?m)(^|\b(raise\w*|throw\w*|an?) )`?{name}\b", said)) and not self._shows(
                did.error
            )
        if did.kind != "value" or not did.lines:
            return False
        twins = [one for one in self._parsed.steps if one.code == step.code]
        if any(self._is_its_result(one, did, expected=True) for one in (step, *twins[:20])):
            return True
        if self._expected_in_prose == did.lines:
            return True
        is_telling = len("".join(did.lines)) >= _TELLING
        blocks = ((one, steady_lines(one.text)) for one in right)
        return any(
            (one.block.number and lines == did.lines) or (is_telling and _has_run(lines, did.lines))
            for one, lines in blocks
        )
