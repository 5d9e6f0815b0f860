"""Find Python statements in lines of text: whatever parses. Nothing is executed."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from harness.base.model.python import AUTO
from harness.recipes import probe_check

MENDED = "Put right: curly quotes or no-break spaces in the code."
_LONGEST_LINE = 2000
_MOST_LINES = 150
_GOES_ON = re.compile(r"(else|elif|except|finally)\b|[)\]}]")
_OPENS_BODY = re.compile(r"(async |def |class |if |for |while |with |try:|match |@).*|.*\\")
_PARTS = re.compile(r'''"""|\'\'\'|"[^"\n]{0,500}"|'[^'\n]{0,500}'|#.*|[()\[\]{}]''')
# What is kept (strings and comments), and what is put right.
_TYPESET = re.compile(
    r'''(?s:""".{0,5000}?"""|\'\'\'.{0,5000}?\'\'\')|"[^"\n]{0,500}"|'[^'\n]{0,500}'|#.*'''
    r"""|[\u201c\u201d][^\u201c\u201d"\n]{0,500}[\u201c\u201d"]|[\u2018\u2019][^\u2018\n]{0,500}?[\u2019'](?!\w)"""
    r"|[\u00a0\u2000-\u200b\u202f\u3000]"
)
_NEW_SYNTAX = re.compile(r"(?m)^\s*(type \w+|(def|class) \w+\[)|\bf['\"]")


@lru_cache(maxsize=4096)
def tree_of(code: str) -> ast.Module | None:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        # Compiling finds what parsing lets through, such as a `return` outside a function.
        compile(code, "report", "exec", dont_inherit=True)
        return ast.parse(code)
    return None


def _put_right(found: re.Match[str]) -> str:
    text = found[0]
    if text[0] in "\u2018\u2019\u201c\u201d":
        quote = '"' if text[0] in "\u201c\u201d" else "'"
        return quote + text[1:-1] + quote
    return text if text[0] in "#'\"" else " " * (text != "\u200b")


@lru_cache(maxsize=256)
def mended(text: str) -> str:
    """Put right the curly quotes and no-break spaces that an editor or a web page put into code.

    Strings keep theirs.
    """
    return text if text.isascii() or tree_of(text) else _TYPESET.sub(_put_right, text)


def syntax_error(code: str) -> SyntaxError | None:
    with suppress(ValueError, RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        try:
            compile(code, "report", "exec", dont_inherit=True)
        except SyntaxError as error:
            return None if needs_newer_python(code) else error
    return None


def is_literal(text: str) -> bool:
    with (
        suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError),
        warnings.catch_warnings(action="ignore"),
    ):
        ast.literal_eval(text.strip()[:_LONGEST_LINE])
        return True
    return False


def is_json(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(text), dict | list)
    return False


def needs_newer_python(code: str) -> bool:
    """Say whether it is Python that only a release newer than the host's can read."""
    with suppress(ValueError):
        is_candidate = len(code) < 20_000 and _NEW_SYNTAX.search(code)
        return bool(is_candidate) and probe_check.parse("report", code.encode(errors="replace"), (AUTO,)) is None
    return False


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def dedented(lines: Sequence[str]) -> str:
    """Return lines as code, without the indentation of the first line that holds anything."""
    indent = indent_of(next((line for line in lines if line.strip()), ""))
    return "\n".join(line.removeprefix(indent) for line in lines).strip("\n")


def split(code: str) -> Iterator[tuple[str, str]]:
    """Yield each statement of code that parses, with the comments at its end and on the lines right below it."""
    lines, body = code.split("\n"), (tree_of(code) or ast.Module([], [])).body
    for position, node in enumerate(body):
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) - 1
        end = node.end_lineno or node.lineno
        own = [line.encode(errors="replace") for line in lines[first:end]]
        rest = own[-1][node.end_col_offset :].decode().strip()
        is_last_in_line = not body[position + 1 :][:1] or body[position + 1].lineno > end
        if not is_last_in_line:
            own[-1], rest = own[-1][: node.end_col_offset], ""
        own[0] = own[0][node.col_offset :] if first + 1 == node.lineno else own[0]
        comments = [rest] if rest.startswith("#") else []
        # A comment after a blank line belongs to what follows, if anything does.
        while node is body[-1] and end < len(lines) - 1 and not lines[end].strip():
            end += 1
        while is_last_in_line and end < len(lines) and lines[end].startswith("#"):
            comments.append(lines[end])
            end += 1
        yield b"\n".join(own).decode().rstrip(), "\n".join(one.lstrip("#").removeprefix(" ") for one in comments)


def extent(lines: Sequence[str], first: int) -> tuple[int, bool]:
    """Say where the statement that begins on a line would end, and whether its brackets and quotes close by then."""
    width, depth, quote = len(indent_of(lines[first])), 0, ""
    has_body, end = bool(_OPENS_BODY.fullmatch(lines[first].strip())), first
    for position in range(first, min(len(lines), first + _MOST_LINES)):
        line, is_open = lines[position][:_LONGEST_LINE], bool(depth > 0 or quote)
        if position > first and not is_open:
            if not has_body:
                break
            if not line.strip():
                continue
            follows_decorator = lines[end - 1].lstrip().startswith("@")
            if len(indent_of(line)) <= width and not _GOES_ON.match(line.lstrip()) and not follows_decorator:
                break
        for part in _PARTS.findall(line):
            if part in ('"""', "'''"):
                quote = "" if part == quote else quote or part
            elif not quote:
                depth += (part in "([{") - (part in ")]}")
        end = position + 1
    return end, depth <= 0 and not quote


def is_code(code: str, *, needs_call: bool) -> bool:
    """Say whether a text is meant as code.

    Words such as `Example: this` and `settings.py` parse too, and so does most output.
    """
    tree = tree_of(code)
    if not tree or not tree.body or code.endswith(",") or is_json(code):
        return False
    first = tree.body[0]
    if isinstance(first, ast.AnnAssign):
        return bool(first.value) and not needs_call
    if not isinstance(first, ast.Expr):
        return not isinstance(first, ast.Pass | ast.Raise | ast.Global)
    if needs_call:
        is_call = isinstance(first.value, ast.Call | ast.Attribute | ast.Subscript | ast.BinOp | ast.Compare)
        return is_call and bool(re.search(r"\w\(", code)) and code[0] not in "+-"
    return any(isinstance(node, ast.Name) for node in ast.walk(first))


def expressions_in(sentence: str) -> Iterator[str]:
    """Yield the calls and formulas in a line of prose, whether or not they are in backticks."""
    pieces = sentence[:_LONGEST_LINE].split("`")
    words, depth = [""], 0
    for letter in re.sub(r"\b(class|def) \w+", "", " ".join(pieces[::2])):
        depth = max(0, depth + (letter in "([") - (letter in ")]"))
        words[-1:] = [words[-1], ""] if letter.isspace() and not depth else [words[-1] + letter]
    unquoted = [word.strip(".,:;?") for word in words if re.match(r"[\w.]+\(", word)]
    for code in (*map(str.strip, pieces[1::2]), *unquoted):
        is_name = re.fullmatch(r"[\w./-]+(\(\))?", code) or "..." in code
        if not is_name and is_code(code, needs_call=False) and not re.match(r"\w+=", code):
            yield code
