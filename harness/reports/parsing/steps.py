"""Sort a block's lines into statements to run, and text that was pasted. Prompts are taken off."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from harness.recipes.syntax import statements

from .blocks import Block, is_heading
from .cue_words import Label, label_below, label_of

PYTHON = ("", "python", "python3", "py", "py3", "pycon", "ipython", "ipython3", "python-repl", "text", "txt")
_PROMPT = re.compile(r"\s*(>>>|In ?\[ ?\d*\]:)(?: (.*))?")
_CONTINUATION = re.compile(r"\s*(?:\.\.\.+:?|\u2026)(?: (.*))?")
# Begins a remark after what was typed.
_ARROW = re.compile(r""" (?:<-{1,9}|<={2,9}|\u2190)(?= [^'"]{0,200}$)""")
_RESULT = re.compile(r"^\s*Out ?\[\d+\]: ?")
_FRAME = re.compile(r"""\s*File ["'].*, line \d+.*""")
# These prefixes only show or time what follows them.
_SHOWING = re.compile(r"^(?:print +(?![(=])|%time(?:it)? +)")


@dataclass(frozen=True)
class Step:
    """One top-level statement, or one shell command."""

    code: str
    kind: Literal["typed", "inline", "added", "shown"] = "added"
    """Typed as code; found in prose; added to prepare for others; added to show a result."""
    block: Block | None = field(default=None, repr=False)
    result: str = ""
    """What the report shows below it in a session."""
    comment: str = ""
    label: Label = "happened"
    """What the report calls that result."""

    @property
    def is_mended(self) -> bool:
        """Whether curly quotes or no-break spaces were put right in it."""
        text = self.block.text if self.block and self.kind == "typed" else ""
        return statements.mended(text) != text and any(line.strip() not in text for line in self.code.split("\n"))


@dataclass(frozen=True)
class Pasted:
    """Lines that are no code: output, a traceback, or prose."""

    text: str
    label: Label
    block: Block


class _Scanner:
    def __init__(self, block: Block) -> None:
        self._block, self._lines = block, statements.mended(block.text).split("\n")
        if block.number and all(re.match(r"> |\s*$", line) for line in self._lines):
            self._lines = [line[2:] for line in self._lines]
        self._section: Label = label_of(block.heading) or "happened"
        self._label = label_below(block.lead) or self._section
        self._has_prompts = any(map(_PROMPT.fullmatch, self._lines))
        self._unclosed_until = 0
        self.steps: list[Step] = []
        self.inline: list[Step] = []
        self.text: list[tuple[str, Label]] = []

    def _add(self, code: str) -> bool:
        parts = list(statements.split(code))
        if not parts and statements.needs_newer_python(code):
            parts = [(code, "")]
        for own, comment in parts:
            self.steps.append(Step(own, "typed", self._block, "", comment, self._label))
        return bool(parts)

    def _prompted(self, first: int, typed: str) -> int:
        """Read what was typed at a prompt, and what came back. Returns the next line to read."""
        lines, end = [_ARROW.sub("  #", _SHOWING.sub("", typed))], first + 1
        while end < len(self._lines) and (more := _CONTINUATION.fullmatch(self._lines[end])):
            lines.append(more[1] or "")
            end += 1
        if end == first + 1 and not statements.tree_of(statements.dedented(lines)):
            # Pasted lines have no prompt of their own, or each has the first one.
            below = self._lines[end : end + 150]
            rest = [(found[2] or "") if (found := _PROMPT.fullmatch(line)) else line for line in below]
            size, _ = statements.extent([*lines, *rest], 0)
            if statements.tree_of(statements.dedented([*lines, *rest][:size])):
                lines, end = [*lines, *rest][:size], first + size
        stop = end
        while stop < len(self._lines) and not _PROMPT.fullmatch(self._lines[stop]):
            if not self._block.number and (not self._lines[stop].strip() or self._is_sentence(self._lines[stop])):
                break
            stop += 1
        shown = [_RESULT.sub("", line) for line in self._lines[end:stop]]
        code, result = (
            statements.dedented(lines),
            "\n".join(line for line in shown if not line.startswith("# ")).strip("\n"),
        )
        # A line that cannot be read stays as a comment, so that its result counts as one that no run matched.
        if self._add(code) or (result and self._add(f"pass  # {lines[0]}")):
            comments = [self.steps[-1].comment, *(line[2:] for line in shown if line.startswith("# ") and not result)]
            self.steps[-1] = replace(self.steps[-1], result=result, comment="\n".join(filter(None, comments)))
        self.text += [(line, self._label) for line in shown]
        return stop

    @staticmethod
    def _is_sentence(line: str) -> bool:
        return bool(re.match(r"(?!Traceback|During handling)[A-Za-z']+,?( [A-Za-z']+,?){3}|[A-Za-z ]+:$", line))

    def _looks_at_a_variable(self, line: str) -> bool:
        """Say whether a line only looks at a variable, such as `reply.content`, a few lines after `reply = ...`."""
        name = re.match(r"(\w+)[.\[]\S", line)
        return bool(name and any(step.code.startswith((f"{name[1]} =", f"{name[1]}=")) for step in self.steps[-10:]))

    def _statement(self, first: int) -> int | None:
        """Read a statement that has no prompt, if one begins here."""
        line = self._lines[first].strip()
        if not re.match(r"[\w@(\[]", line) or (first and _FRAME.fullmatch(self._lines[first - 1])):
            return None
        end, is_closed = (first + 1, True) if first < self._unclosed_until else statements.extent(self._lines, first)
        if not is_closed:
            self._unclosed_until = end
            return None
        while end < len(self._lines) and re.match(r"#(?!#)", self._lines[end]):
            end += 1
        code = _SHOWING.sub("", statements.dedented(self._lines[first:end]))
        is_newer = self._block.number and not statements.tree_of(code)
        is_shown = bool(self._block.number and _SHOWING.match(line)) or self._looks_at_a_variable(line)
        if (statements.is_code(code, needs_call=not is_shown) or is_newer) and self._add(code):
            # A line such as `Point(1, 2)` may as well be output.
            self.text += [(line, self._label)] if end == first + 1 else []
            return end
        # What lies inside a broken definition, or a piece of a larger call, means nothing by itself.
        is_broken_body = line.endswith(":") and re.match(r"(def|class) \w+", line) and "\nE  " not in code
        return end if is_broken_body or (line.endswith("(") and code.endswith(",")) else None

    def _other(self, line: str) -> None:
        if not self._block.number:
            if is_heading(line):
                self._section = self._label = label_of(line) or "happened"
            elif self._is_sentence(line.strip()):
                self._label = label_below(line) or self._section
            # An indented line is mostly from a traceback.
            if "`" in line or not line[:1].isspace():
                self.inline += [Step(code, "inline", self._block) for code in statements.expressions_in(line)]
        self.text.append((line, self._label))

    def _whole(self) -> bool:
        code = statements.dedented(self._lines)
        parts = [own for own, _ in statements.split(code)] if self._block.number else []
        if not any(statements.is_code(own, needs_call=False) for own in parts):
            return False
        self._add(code)
        if len(parts) == 1:
            self.text += [(line, self._label) for line in self._lines]
        return True

    def scan(self) -> None:
        may_be_code = self._block.language in PYTHON and not (self._block.number and self._has_prompts)
        if may_be_code and self._whole():
            return
        position = 0
        while position < len(self._lines):
            if prompt := _PROMPT.fullmatch(self._lines[position]):
                position = self._prompted(position, prompt[2] or "")
            elif may_be_code and (end := self._statement(position)):
                position = end
            else:
                self._other(self._lines[position])
                position += 1


def _passages(block: Block, text: list[tuple[str, Label]]) -> Iterator[Pasted]:
    start = 0
    for position in range(1, len(text) + 1):
        if position == len(text) or text[position][1] != text[start][1]:
            yield Pasted("\n".join(line for line, _ in text[start:position]), text[start][1], block)
            start = position


def sort_lines(block: Block) -> tuple[list[Step], list[Pasted]]:
    """Return the block's steps, with those from its prose last, and what else it holds."""
    scanner = _Scanner(block)
    scanner.scan()
    return [*scanner.steps, *scanner.inline], list(_passages(block, scanner.text))
