"""Find Python code in text that also holds prose and output. Nothing is executed."""

import ast
import re
from collections.abc import Iterator, Sequence

from .statements import MAX_LINE_LENGTH, indent_of, is_json, tree_of

MAX_STATEMENT_LINES = 150
# A line that belongs to the statement above although it is not indented.
_CONTINUES_STATEMENT = re.compile(r"(else|elif|except|finally)\b|[)\]}]")
# The first line of a compound statement, or a line that ends with a backslash.
_OPENS_BODY = re.compile(r"(async |def |class |if |for |while |with |try:|match |@).*|.*\\")
# Triple quotes and brackets. One-line strings and comments are matched so that brackets inside them do not count.
_DELIMITER = re.compile(r'''"""|\'\'\'|"[^"\n]{0,500}"|'[^'\n]{0,500}'|#.*|[()\[\]{}]''')


class _OpenDelimiters:
    """Tracks, line by line, whether a bracket or a triple-quoted string is still open."""

    def __init__(self) -> None:
        self._depth = 0
        self._quote = ""

    @property
    def any_open(self) -> bool:
        return self._depth > 0 or bool(self._quote)

    def read(self, line: str) -> None:
        for token in _DELIMITER.findall(line):
            if self._quote:
                if token == self._quote:
                    self._quote = ""
            elif token in ('"""', "'''"):
                self._quote = token
            elif token in ("(", "[", "{"):
                self._depth += 1
            elif token in (")", "]", "}"):
                self._depth -= 1


def find_statement_end(lines: Sequence[str], start: int) -> tuple[int, bool]:
    """Find where the statement that begins at `lines[start]` ends, by its indentation and brackets.

    Return the index after its last line, and whether all its brackets and quotes are closed there.
    """
    indent_width = len(indent_of(lines[start]))
    has_body = _OPENS_BODY.fullmatch(lines[start].strip())
    delimiters = _OpenDelimiters()
    end = start
    for position in range(start, min(len(lines), start + MAX_STATEMENT_LINES)):
        line = lines[position][:MAX_LINE_LENGTH]
        if position > start and not delimiters.any_open:
            if not has_body:
                break
            if not line.strip():
                continue
            is_indented = len(indent_of(line)) > indent_width
            follows_decorator = lines[end - 1].lstrip().startswith("@")
            if not (is_indented or follows_decorator or _CONTINUES_STATEMENT.match(line.lstrip())):
                break
        delimiters.read(line)
        end = position + 1
    return end, not delimiters.any_open


def is_code(text: str, *, needs_call: bool) -> bool:
    """Say whether a text is meant as code.

    Being valid Python is not enough: `Example: this` and `settings.py` are valid too, and so is most output.
    With `needs_call`, an expression counts only if it calls something.
    """
    tree = tree_of(text)
    if not tree or not tree.body:
        return False
    if text.endswith(",") or is_json(text):
        return False
    statement = tree.body[0]
    if isinstance(statement, ast.AnnAssign):
        return bool(statement.value) and not needs_call
    if not isinstance(statement, ast.Expr):
        return not isinstance(statement, ast.Pass | ast.Raise | ast.Global)
    if not needs_call:
        return any(isinstance(node, ast.Name) for node in ast.walk(statement))
    is_operation = isinstance(statement.value, ast.Call | ast.Attribute | ast.Subscript | ast.BinOp | ast.Compare)
    is_diff_line_or_bullet = text[0] in "+-"
    return is_operation and bool(re.search(r"\w\(", text)) and not is_diff_line_or_bullet


def _split_outside_brackets(text: str) -> list[str]:
    """Split a text at its spaces, but keep `f(1, 2)` in one piece."""
    words = [""]
    depth = 0
    for character in text:
        if character in "([":
            depth += 1
        elif character in ")]" and depth:
            depth -= 1
        if character.isspace() and not depth:
            words.append("")
        else:
            words[-1] += character
    return words


def expressions_in(sentence: str) -> Iterator[str]:
    """Yield the calls and formulas in a line of prose: first those in backticks, then the calls outside them."""
    pieces = sentence[:MAX_LINE_LENGTH].split("`")
    in_backticks = [piece.strip() for piece in pieces[1::2]]
    prose = re.sub(r"\b(class|def) \w+", "", " ".join(pieces[::2]))
    bare_calls = [word.strip(".,:;?") for word in _split_outside_brackets(prose) if re.match(r"[\w.]+\(", word)]
    for text in (*in_backticks, *bare_calls):
        # These mention code and cannot be run: `widget.load()`, `load(...)` and `axis=1`.
        is_mention = re.fullmatch(r"[\w./-]+(\(\))?", text) or "..." in text or re.match(r"\w+=", text)
        if not is_mention and is_code(text, needs_call=False):
            yield text
