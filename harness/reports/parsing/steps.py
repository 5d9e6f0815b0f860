"""Sort the lines of a block into Python statements and pasted text. Prompts such as `>>>` are removed.

doctest's parser would not do: pasted sessions break its rules of indentation.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal

from harness.recipes.syntax.embedded_code import MAX_STATEMENT_LINES, expressions_in, find_statement_end, is_code
from harness.recipes.syntax.statements import dedented, needs_newer_python, split_statements, tree_of
from harness.recipes.syntax.typography import fix_typography

from .blocks import Block, is_heading
from .cue_words import Label, label_below, label_of

_MAY_BE_PYTHON = ("", "python", "python3", "py", "py3", "pycon", "ipython", "ipython3", "python-repl", "text", "txt")
# ">>> code" or "In [3]: code"
_PROMPT = re.compile(r"\s*(?:>>>|In ?\[ ?\d*\]:)(?: (?P<code>.*))?")
# "... code" or "   ...: code"
_CONTINUATION_PROMPT = re.compile(r"\s*(?:\.\.\.+:?|\u2026)(?: (?P<code>.*))?")
_OUTPUT_PROMPT = re.compile(r"^\s*Out ?\[\d+\]: ?")
# The arrow in ">>> f(3) <-- this one fails"
_REMARK_ARROW = re.compile(r""" (?:<-{1,9}|<={2,9}|\u2190)(?= [^'"]{0,200}$)""")
_TRACEBACK_FRAME = re.compile(r"""\s*File ["'].*, line \d+.*""")
# Python 2's `print x` and IPython's `%time x` only show or time `x`, so they can be removed.
_DISPLAY_PREFIX = re.compile(r"^(?:print +(?![(=])|%time(?:it)? +)")
# Four words in a row, or words that end with a colon.
_SENTENCE = re.compile(r"(?!Traceback|During handling)[A-Za-z']+,?( [A-Za-z']+,?){3}|[A-Za-z ]+:$")
_RECENT_STEPS = 10


@dataclass(frozen=True)
class Step:
    """One top-level statement, or one shell command."""

    code: str
    kind: Literal["typed", "inline", "added", "shown"] = "added"
    """Where it comes from.

    - "typed": the report has it as code.
    - "inline": it stands inside a sentence of the report.
    - "added": the harness added it to prepare for other steps, as with a missing import.
    - "shown": the harness added it to show a result, as with the call of a test that the report only defines.
    """
    block: Block | None = field(default=None, repr=False)
    result: str = ""
    """The output that the report shows below it in a session."""
    comment: str = ""
    label: Label = "happened"
    """What the report says about that output."""

    @property
    def has_fixed_typography(self) -> bool:
        """Whether curly quotes or no-break spaces were replaced in it."""
        if not self.block or self.kind != "typed":
            return False
        original = self.block.text
        if fix_typography(original) == original:
            return False
        return any(line.strip() not in original for line in self.code.split("\n"))


def without_repeats(steps: Iterable[Step]) -> list[Step]:
    """Keep one step for each code: the last one, at the position of the first."""
    return list({step.code: step for step in steps}.values())


@dataclass(frozen=True)
class Passage:
    """Consecutive lines of a block that are not code and have the same label: output, a traceback or prose."""

    text: str
    label: Label
    block: Block


def _without_prompt(line: str) -> str:
    prompt = _PROMPT.fullmatch(line)
    if not prompt:
        return line
    return prompt["code"] or ""


def _lines_of(block: Block) -> list[str]:
    """Return a block's lines, with plain quotes and spaces, and without a `> ` that every line begins with."""
    lines = fix_typography(block.text).split("\n")
    if block.is_fenced and all(re.match(r"> |\s*$", line) for line in lines):
        return [line[2:] for line in lines]
    return lines


class _Scanner:
    """Reads one block from top to bottom, and collects its steps and its other lines."""

    def __init__(self, block: Block) -> None:
        self._block = block
        self._lines = _lines_of(block)
        self._section_label: Label = label_of(block.heading) or "happened"
        self._label = label_below(block.lead) or self._section_label
        # An unclosed bracket reaches up to this line. Searching again from each line before it would be slow.
        self._unclosed_until = 0
        self.typed_steps: list[Step] = []
        self.inline_steps: list[Step] = []
        self.text_lines: list[tuple[str, Label]] = []

    def scan(self) -> None:
        # In a fenced session, a line without a prompt is output.
        is_session = self._block.is_fenced and any(map(_PROMPT.fullmatch, self._lines))
        may_have_bare_code = self._block.language in _MAY_BE_PYTHON and not is_session
        if may_have_bare_code and self._block.is_fenced and self._read_whole_script():
            return
        position = 0
        while position < len(self._lines):
            line = self._lines[position]
            if _PROMPT.fullmatch(line):
                position = self._read_prompted_statement(position)
            elif may_have_bare_code and (end := self._read_bare_statement(position)):
                position = end
            else:
                self._read_text_line(line)
                position += 1

    def _add_steps(self, code: str) -> bool:
        """Add a step for each statement of the code. Return whether it had any."""
        statements = list(split_statements(code))
        if not statements and needs_newer_python(code):
            statements = [(code, "")]
        for source, comment in statements:
            self.typed_steps.append(Step(source, "typed", self._block, comment=comment, label=self._label))
        return bool(statements)

    def _add_text(self, lines: list[str]) -> None:
        self.text_lines += [(line, self._label) for line in lines]

    def _read_whole_script(self) -> bool:
        """Read the block in one piece, if all of it is Python. Return whether it is."""
        code = dedented(self._lines)
        sources = [source for source, _ in split_statements(code)]
        if not any(is_code(source, needs_call=False) for source in sources):
            return False
        self._add_steps(code)
        if len(sources) == 1:
            # A single statement, such as `Point(1, 2)`, may also be output.
            self._add_text(self._lines)
        return True

    def _typed_lines(self, start: int) -> list[str]:
        """Return the lines of the statement that begins at a prompt, without their prompts."""
        first_line = _DISPLAY_PREFIX.sub("", _without_prompt(self._lines[start]))
        lines = [_REMARK_ARROW.sub("  #", first_line)]
        for position in range(start + 1, len(self._lines)):
            continuation = _CONTINUATION_PROMPT.fullmatch(self._lines[position])
            if not continuation:
                break
            lines.append(continuation["code"] or "")
        if len(lines) > 1 or tree_of(dedented(lines)):
            return lines

        # When several lines are pasted at a prompt, the later ones have no prompt, or each has `>>>`.
        following = self._lines[start + 1 : start + 1 + MAX_STATEMENT_LINES]
        joined = [*lines, *map(_without_prompt, following)]
        end, _ = find_statement_end(joined, 0)
        if tree_of(dedented(joined[:end])):
            return joined[:end]
        return lines

    def _output_lines(self, start: int) -> list[str]:
        """Return the output that begins at a line. It ends at a prompt and, in prose, at a blank line or a sentence."""
        lines = []
        for position in range(start, len(self._lines)):
            line = self._lines[position]
            if _PROMPT.fullmatch(line):
                break
            if not self._block.is_fenced and (not line.strip() or _SENTENCE.match(line)):
                break
            lines.append(_OUTPUT_PROMPT.sub("", line))
        return lines

    def _read_prompted_statement(self, start: int) -> int:
        """Read what was typed at a prompt, and its output. Return the position of the next line to read."""
        typed = self._typed_lines(start)
        output = self._output_lines(start + len(typed))
        result = "\n".join(line for line in output if not line.startswith("# ")).strip("\n")

        has_step = self._add_steps(dedented(typed))
        if not has_step and result:
            # Keep the unreadable line as a comment, so that its result counts as one that no run matched.
            has_step = self._add_steps(f"pass  # {typed[0]}")
        if has_step:
            step = self.typed_steps[-1]
            comments = [step.comment]
            if not result:
                comments += [line.removeprefix("# ") for line in output if line.startswith("# ")]
            self.typed_steps[-1] = replace(step, result=result, comment="\n".join(filter(None, comments)))
        self._add_text(output)
        return start + len(typed) + len(output)

    def _inspects_recent_variable(self, line: str) -> bool:
        """Say whether a line looks into a variable, as `reply.content` does a few lines after `reply = ...`."""
        variable = re.match(r"(\w+)[.\[]\S", line)
        if not variable:
            return False
        assignments = (f"{variable[1]} =", f"{variable[1]}=")
        return any(step.code.startswith(assignments) for step in self.typed_steps[-_RECENT_STEPS:])

    def _bare_statement_end(self, start: int) -> int | None:
        """Return the position after a statement and the comments below it, or None if its brackets never close."""
        end = start + 1
        if start >= self._unclosed_until:
            end, is_closed = find_statement_end(self._lines, start)
            if not is_closed:
                self._unclosed_until = end
                return None
        # A line that begins with `##` is a heading.
        while end < len(self._lines) and re.match(r"#(?!#)", self._lines[end]):
            end += 1
        return end

    def _read_bare_statement(self, start: int) -> int | None:
        """Read a statement that has no prompt. Return the position of the next line, or None if none begins here."""
        line = self._lines[start].strip()
        if not re.match(r"[\w@(\[]", line):
            return None
        is_quoted_by_traceback = start > 0 and _TRACEBACK_FRAME.fullmatch(self._lines[start - 1])
        if is_quoted_by_traceback:
            return None
        end = self._bare_statement_end(start)
        if end is None:
            return None

        code = _DISPLAY_PREFIX.sub("", dedented(self._lines[start:end]))
        may_be_new_syntax = self._block.is_fenced and not tree_of(code)
        is_printed = self._block.is_fenced and _DISPLAY_PREFIX.match(line)
        needs_call = not is_printed and not self._inspects_recent_variable(line)
        if (is_code(code, needs_call=needs_call) or may_be_new_syntax) and self._add_steps(code):
            if end == start + 1:
                # A single line, such as `Point(1, 2)`, may also be output.
                self._add_text([line])
            return end

        # The lines inside a broken definition, or inside a piece of a larger call, mean nothing alone: skip them.
        has_pytest_error = "\nE  " in code
        is_broken_definition = line.endswith(":") and re.match(r"(def|class) \w+", line) and not has_pytest_error
        is_piece_of_call = line.endswith("(") and code.endswith(",")
        if is_broken_definition or is_piece_of_call:
            return end
        return None

    def _read_text_line(self, line: str) -> None:
        """Read a line that is not code. In prose, it may change the label or mention an expression."""
        if not self._block.is_fenced:
            if is_heading(line):
                self._section_label = label_of(line) or "happened"
                self._label = self._section_label
            elif _SENTENCE.match(line.strip()):
                self._label = label_below(line) or self._section_label
            # An indented line is usually part of a traceback.
            if "`" in line or not line[:1].isspace():
                self.inline_steps += [Step(code, "inline", self._block) for code in expressions_in(line)]
        self._add_text([line])


def _passages(block: Block, labelled_lines: list[tuple[str, Label]]) -> Iterator[Passage]:
    for label, group in groupby(labelled_lines, key=lambda labelled_line: labelled_line[1]):
        yield Passage("\n".join(line for line, _ in group), label, block)


def scan_block(block: Block) -> tuple[list[Step], list[Passage]]:
    """Return a block's steps, with those from inside sentences last, and its passages of other text."""
    scanner = _Scanner(block)
    scanner.scan()
    return [*scanner.typed_steps, *scanner.inline_steps], list(_passages(block, scanner.text_lines))
