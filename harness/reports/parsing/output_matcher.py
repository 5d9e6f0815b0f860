"""Hold what a step did against what the report pasted and what it wished. Prose is no evidence."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from harness.base.model.observation import ObservedError
from harness.judge.message_matching import DIAGNOSTIC, first_line, is_reworded, normalised
from harness.judge.output_matching import same_values

from .cue_words import label_of
from .interpretation import Interpretation
from .outcomes import TELLING, StatementOutcome, exact_lines, steady_lines
from .parsed import ParsedReport
from .reported_output import ReportedOutput, loose_wishes, results_in_prose, said_at, wish_in
from .shell import after_prompt
from .steps import Step

_ERROR_LINE = re.compile(r"(?:E +|[|+ ]+)?(?:\w+\.){0,8}(\w{0,60}(?:Error|Exception)(?:: .*)?)")
HANG = re.compile(
    r"(?i)\b(hangs?|hanging|deadlocks?|(infinite|endless) loop|KeyboardInterrupt|never (returns|ends|finishes))\b"
)
# These do not meet a wish for "an error".
CRASHES = ("AttributeError", "IndexError", "NameError", "RecursionError", "UnboundLocalError", "ZeroDivisionError")
# 0xC0000005 is how Windows reports a segmentation fault.
_SIGNALS = {"SIGSEGV": "seg(mentation )?fault|0xC0000005", "SIGABRT": "abort|core dumped", "SIGBUS": "bus error"}
_CRASH = re.compile(r"(?i)segmentation fault|SIGSEGV|0xC0000005|core dumped|bus error")
# A message of this length is known by its start, and one of twice the length even without its class.
_WHOLE_MESSAGE = 25
_EXACTLY, _LOOSELY = 2, 1
_MOST_COMPARED = 40
_PLACE = re.compile(r"^\S*?(?::\d+)+: ?|^~: ?")
_PROMPT = re.compile(r"(\S+ )?\S*[$%] ")
_lines = lru_cache(maxsize=4096)(steady_lines)


@dataclass(frozen=True)
class OutputMatch:
    """The part of what a step did that the report shows too."""

    is_failure: bool
    """Whether that is wrong in itself: an error, a crash, a hang, a warning, or a command that fails."""
    seen: ObservedError | None = None
    """The error or the warning."""
    warnings: tuple[ObservedError, ...] = ()
    """The further warnings of that step which the report shows."""
    lines: tuple[str, ...] = ()
    """The lines of a command's output."""
    is_exact: bool = False
    """Whether a value is pasted to the letter, so that nothing in it depends on the machine."""
    is_partial: bool = False
    """Whether the report shows more of that output, or a variant of it, which this run did not print."""


def _has_run(whole: Sequence[str], part: Sequence[str]) -> bool:
    return bool(part) and "\n{}\n".format("\n".join(part)) in "\n{}\n".format("\n".join(whole))


def _quoted_literals(text: str) -> int:
    return len(re.findall(r"""['"](?:-?[\d.]+|True|False|None)['"]""", text))


def _has_its_details(wish: str, text: str) -> bool:
    """Say whether an output has every digit and dtype that a wish spells out, and no other time, path or hex number."""
    wished, ours = (re.findall(r"\d+\.\d+(?![\deE])", one) for one in (wish, text))
    pairs = zip(wished, ours, strict=True) if len(wished) == len(ours) else ()
    kinds = [set(re.findall(r"dtype[=:] ?'?(\w+)", one)) for one in (wish, text)]
    has_digits = all(round(float(number), len(one.partition(".")[2])) == float(one) for one, number in pairs)
    is_masked = "~" in normalised(wish) and not same_values(wish, text)
    return has_digits and not is_masked and (not all(kinds) or bool(kinds[0] & kinds[1]))


def _closeness(text: str, did: StatementOutcome, *, is_loose: bool = False) -> int:
    """Say how well a text gives a value. One that stands at no statement may hold the output of several."""
    lines, value = _lines(text), " ".join(did.lines)
    if not lines or not did.lines or (_quoted_literals(text) != _quoted_literals(did.text) and len(lines) == 1):
        return 0
    if lines == did.lines:
        return _EXACTLY if exact_lines(text) == did.exact_lines else _LOOSELY
    is_in_words = re.fullmatch(
        rf"""[A-Za-z :>='"`-]*?(?<![\w-]){re.escape(value[:2000])}[`'",.!;( ]*(?: [A-Za-z ,.!]*)?""", lines[0][:4000]
    )
    is_part = _has_run(lines, did.lines) and (not is_loose or did.is_telling)
    has_it = is_loose and len("".join(lines)) >= TELLING and _has_run(did.lines, lines)
    return _LOOSELY if is_part or has_it or same_values(text, did.text) or (is_in_words and not is_loose) else 0


def errors_in(text: str) -> list[str]:
    """Return the lines of a pasted text that end a traceback, each as "Class: message"."""
    return [found[1] for found in map(_ERROR_LINE.fullmatch, _lines(text)) if found]


class OutputMatcher:
    def __init__(self, parsed: ParsedReport, given: Mapping[str, str | bool]) -> None:
        """Gather what a report pasted and wished.

        `given` is the symptom that the user's flags name, which then stands in for the report's.
        """
        self._parsed, self._given = parsed, {key: str(text) for key, text in given.items()}
        self._pasted = [one for one in parsed.pasted if one.label == "happened"]
        comments = [
            normalised(line) for block in parsed.blocks for line in re.findall(r"# ?(.*)", block.text) if block.number
        ]
        comments += [line for step in parsed.steps for line in steady_lines(step.comment)]
        self._lines = [*(line for one in self._pasted for line in _lines(one.text)), *comments]
        own = (errors_in(passage.text) for passage in self._pasted if passage.block.post in parsed.first_posts)
        own_steps = (step for step in parsed.steps if step.block and step.block.post in parsed.first_posts)
        commented = (errors_in(step.comment) for step in own_steps if step.label == "happened")
        self.error_chains = list(filter(None, (*own, *commented)))
        """For each passage of the report's own post that shows exceptions, those that it shows."""
        self.errors = [error for chain in self.error_chains for error in chain]
        """The exceptions that the report's own post shows."""
        self._in_prose = results_in_prose(parsed) if not given else []
        self._said: dict[str, list[tuple[Step, list[ReportedOutput]]]] = {}
        for step in parsed.steps if not given else ():
            self._said.setdefault(step.code, []).append((step, said_at(step)))
        self.wishes: list[ReportedOutput] = []
        """What is wished for at no particular statement."""
        for wish in loose_wishes(parsed) if not given else ():
            self._place_of(wish).append(wish)
        if right := self._given.get("instead_of"):
            error = wish_in(right)
            self.wishes = [error if error and error.is_error and " " not in right else ReportedOutput(right, "wished")]
        self.wished_lines = [line for wish in self.wishes for line in wish.line_by_line()]
        """The same, line by line. A fix gives each of them."""

    def _place_of(self, wish: ReportedOutput) -> list[ReportedOutput]:
        """Return the list that a wish belongs in: that of the one statement which makes its call, or `wishes`."""
        codes = (wish.call, f"print({wish.call})") if wish.call else ()
        own = [said for code in codes for step, said in self._said.get(code, ()) if step.kind == "typed"]
        return own[0] if len(own) == 1 else self.wishes

    @property
    def shows_a_failure(self) -> bool:
        """Whether the report pastes an error, a warning or a tool's complaint, or speaks of a crash or a hang."""
        blocks = (passage.text for passage in self._pasted if passage.block.number)
        has_complaint = any(DIAGNOSTIC.search(line) for text in blocks for line in _lines(text))
        return bool(self.errors or has_complaint or self.crash or HANG.search(self._parsed.own_text))

    @property
    def crash(self) -> str | None:
        """The words in which the report's own post shows that the interpreter crashed."""
        found = _CRASH.search(self._parsed.own_text)
        return found[0] if found else None

    def said_of(self, step: Step) -> list[ReportedOutput]:
        """Return what stands at the statement, and what is called right where the report repeats it."""
        twins = self._said.get(step.code, [])[:20]
        return [one for twin, said in twins for one in said if twin == step or one.is_right]

    def shows(self, seen: ObservedError) -> bool:
        """Say whether the report has the same class and the same message, but for paths, addresses and times."""
        if self._given:
            name = self._given.get("raises") or self._given.get("warns", "")
            return seen.name == name.rpartition(".")[2] and self._given.get("message", "") in seen.message
        message, mark = normalised(first_line(seen.message)), re.compile(rf"(?<!\w){re.escape(seen.name)}(?::|$)")
        is_named = len(message) >= 2 * _WHOLE_MESSAGE or bool(DIAGNOSTIC.search(message.partition(":")[0]))
        for position, line in enumerate(self._lines):
            is_named = is_named or seen.name in line
            if not (found := mark.search(line)) or label_of(line[: found.start()]) in ("wished", "fine"):
                continue
            rest = line[found.end() :].strip() or "".join(self._lines[position + 1 : position + 2] if message else [])
            is_long = len(message) >= _WHOLE_MESSAGE and rest.startswith(message)
            is_pasted = bool(message) or bool(_ERROR_LINE.fullmatch(line))
            is_same = rest.startswith(message) and not rest.removeprefix(message).strip("`\"'.*")
            if is_pasted and (is_same or is_long or seen.name == "RecursionError"):
                return True
        ends = (message, f"Exception Value: {message}")
        return is_named and len(message) >= _WHOLE_MESSAGE and any(line.lstrip("> ") in ends for line in self._lines)

    def _as_pasted(self, step: Step, did: StatementOutcome) -> int:
        if self._given:
            wanted = _lines(self._given.get("prints") or self._given.get("output", ""))
            is_inside = "output" in self._given and "\n".join(wanted) in "\n".join(did.lines)
            return _EXACTLY if _has_run(did.lines, wanted) or is_inside else 0
        if own := max((_closeness(one.text, did) for one in self.said_of(step) if not one.is_right), default=0):
            return own
        if step.result or did.text == "None" or normalised(did.text) == normalised(step.code):
            return 0
        if in_prose := max((_closeness(said.text, did) for said in self._in_prose), default=0):
            return in_prose
        # Prose has short values by chance.
        texts = (one.text for one in self._pasted if one.block.number or did.is_telling)
        return max((_closeness(text, did, is_loose=True) for text in texts), default=0)

    def _as_wished(self, did: StatementOutcome, own: Sequence[ReportedOutput], loose: Sequence[ReportedOutput]) -> int:
        if self._given:
            return _EXACTLY + 1 if _has_run(did.lines, _lines(self._given.get("instead_of", ""))) else 0

        def best(wishes: Iterable[ReportedOutput], *, is_loose: bool) -> int:
            texts = (one.text for one in wishes if not one.is_error and _has_its_details(one.text, did.text))
            return max((_closeness(text, did, is_loose=is_loose) for text in texts), default=0)

        return max(best(own, is_loose=False), best(loose, is_loose=True))

    def _right_at(self, step: Step) -> list[ReportedOutput]:
        return [said for said in self.said_of(step) if said.is_right]

    def _error_proof(self, did: StatementOutcome) -> OutputMatch | None:
        assert did.error
        is_ours = did.error.name == "NameError" and did.raised_by != "package"
        is_thrown = did.raised_by == "check" and did.error.name != "AssertionError"
        # The line of a group is the same whatever is inside, so it counts only where the report shows no more.
        errors = did.errors[did.errors.index(did.error) if self.errors else 0 :]
        seen = next(filter(self.shows, errors), None)
        if not seen or (not self._given and (is_ours or is_thrown)):
            return None
        return OutputMatch(True, seen, self._shown_warnings(did))

    def _shown_warnings(self, did: StatementOutcome) -> tuple[ObservedError, ...]:
        return tuple(dict.fromkeys(filter(self.shows, did.warnings)))

    def _lines_proof(self, did: StatementOutcome, interpretation: Interpretation) -> OutputMatch | None:
        """Find the lines of a command's output that the report shows too.

        What a command echoes of its own input proves nothing. Its complaints may differ in a word or a number.
        """
        given = {line for text in interpretation.files.values() for line in _lines(text)}
        texts = [_lines(one.text) for one in self._pasted if one.block.number]
        blocks = [
            [one for one in lines if len(one) >= TELLING and one.removeprefix("> ") not in given] for lines in texts
        ]
        quoted = re.findall(rf"`([^`\n]{{{_WHOLE_MESSAGE},200}})`", self._parsed.own_prose)
        # A complaint names the reporter's own file first.
        messages = [*quoted, *(_PLACE.sub("", line) for lines in blocks for line in lines if _PLACE.match(line))]
        messages = [one for one in messages if len(one) >= _WHOLE_MESSAGE][:_MOST_COMPARED]
        ours = [line for line in did.lines if DIAGNOSTIC.search(line)][:_MOST_COMPARED]
        same = {line for lines in blocks for line in lines} | {
            line for line in ours if any(one in line for one in messages)
        }
        if not (shared := [line for line in did.lines if line in same]):
            return None
        complaints = [line for lines in blocks for line in lines if DIAGNOSTIC.search(line)][:_MOST_COMPARED]
        alike = [line for line in ours if any(one not in shared and is_reworded(line, one) for one in complaints)]
        telling = (
            list(filter(DIAGNOSTIC.search, lines))
            or [one for one in lines if not (_PROMPT.match(one) or after_prompt(one))]
            for lines in blocks
        )
        is_whole = any(
            lines and all(any(_PLACE.sub("", one) in line for line in shared) for one in lines) for lines in telling
        )
        lines = tuple(line for line in did.lines if line in same or line in alike)
        return OutputMatch(any(line in ours for line in shared), lines=lines, is_partial=not is_whole)

    def proof(self, interpretation: Interpretation, position: int, did: StatementOutcome) -> OutputMatch | None:
        """Return what the report shows of this outcome as having happened, if anything."""
        step, text = interpretation.steps[position], self._parsed.own_text if not self._given else ""
        if did.error:
            return self._error_proof(did)
        if did.kind == "hang":
            return OutputMatch(True) if did.raised_by == "package" and HANG.search(text) else None
        if did.kind == "signal":
            return OutputMatch(True) if re.search(f"(?i){did.text}|{_SIGNALS.get(did.text, did.text)}", text) else None
        pasted = 0 if did.fails_on_purpose else self._as_pasted(step, did)
        # A warning that is pasted along with a value is the complaint only if the report speaks of it.
        warnings = self._shown_warnings(did)
        if warnings and (not pasted or re.search(r"\b[Ww]arn", text)):
            return OutputMatch(True, warnings[0], warnings[1:])
        if interpretation.is_shell and not self._given:
            return self._lines_proof(did, interpretation)
        if not pasted or pasted < self._as_wished(did, self._right_at(step), self.wishes):
            return None
        return OutputMatch(False, is_exact=pasted == _EXACTLY, is_partial=not step.result and self._has_a_rival(did))

    def _has_a_rival(self, did: StatementOutcome) -> bool:
        """Say whether the report pastes both this output and a variant of it, as for "before" and "after".

        Only one of the two is then the bug.
        """
        own = (passage for passage in self._pasted if passage.block.post in self._parsed.first_posts)
        blocks = [passage.text for passage in own if passage.block.number][:_MOST_COMPARED]
        others = (text for text in blocks if not _closeness(text, did, is_loose=True))
        return did.is_telling and any(
            len(_lines(text)) == len(did.lines) and is_reworded(text, did.text) for text in others
        )

    def is_wished(self, interpretation: Interpretation, position: int, did: StatementOutcome) -> bool:
        """Say whether the report gives this outcome as the right one."""
        return self._meets(interpretation, position, did, self._right_at(interpretation.steps[position]), self.wishes)

    def wished_lines_met(self, interpretation: Interpretation, position: int, did: StatementOutcome) -> frozenset[int]:
        """Say which of `wished_lines` this outcome gives."""
        met: set[int] = set()
        first = 0
        for wish in self.wishes:
            numbers = range(first, first + len(wish.line_by_line()))
            first = numbers.stop
            if not self._meets(interpretation, position, did, [], [wish]):
                continue
            lines = _lines(wish.text)
            if not did.error and len(did.lines) < len(lines) and _has_run(lines, did.lines):
                met.update(number for number in numbers if normalised(self.wished_lines[number].text) in did.lines)
            else:
                met.update(numbers)
        return frozenset(met)

    def _meets(
        self,
        interpretation: Interpretation,
        position: int,
        did: StatementOutcome,
        own: Sequence[ReportedOutput],
        loose: Sequence[ReportedOutput],
    ) -> bool:
        step = interpretation.steps[position]
        said = [*own, *loose]
        if did.error:
            is_deliberate = did.raised_by == "package" and did.error.name not in CRASHES
            names = {seen.name for seen in did.errors} | ({""} if is_deliberate else set())
            texts = (one.text if one.is_error else "".join(_lines(one.text)[-1:]).partition(":")[0] for one in said)
            return any(text.rpartition(".")[2] in names for text in texts) and not self._error_proof(did)
        if interpretation.is_shell and not self._given:
            return any(set(_lines(one.text)) <= set(did.lines) for one in said if not one.is_error)
        return did.kind == "value" and self._as_wished(did, own, loose) > self._as_pasted(step, did)
