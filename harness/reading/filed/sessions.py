"""Turn what was typed at a prompt, or pasted with its results in comments, into a script and what it showed."""

import ast
import io
import re
import textwrap
import tokenize
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

from ..notebook import showing_last_value
from .blocks import parses, without_magics
from .tone import is_about_right

_PROMPT = re.compile(r"(\s*)(?:>>>|In ?\[\d*\]:)(?: (.*))?$")
_MORE = re.compile(r"\s*\.\.\.:?(?: (.*))?$")
_SAYS_NOTHING_OF_THE_BUG = re.compile(
    r"__version__|metadata\.version\(|get_distribution\(|sys\.version|show_versions|__file__|\bhelp\("
)
_REMARK = re.compile(r"(?m)(?:^| +)(?:# |<--+ ?)([^'\"\n]*)$")
_RESULT = re.compile(
    r"(?:(?:but )?(?:I |we |it |this )?(?:actually |now )?(?:gets?|got|gives?|prints?|returns?|outputs?"
    r"|shows?|result|actual|wrong|bug)\b[: ]*|[-=]*>+ *)*",
    re.I,
)
_SHOULD_RAISE = re.compile(r"(?i:should|expected to) (?:raise|throw) (?:an? )?`?[\w.]*?(\w*(?:Error|Exception))\b")
_EXPECTING = """\
try:
    {statement}
except Exception as error:
    if "{name}" not in [kind.__name__ for kind in type(error).__mro__]:
        raise
else:
    assert False, "no {name} was raised\""""


@dataclass(frozen=True)
class Statement:
    code: str
    shown: str
    is_called_wrong: bool = False
    """Whether a comment of the reporter's says that this is the bug."""


def _statement(code: str, shown: str) -> Statement:
    remarks = " ".join(re.findall(r"\s#(.*)", code) + _REMARK.findall(shown))
    is_wrong = bool(re.search(r"(?i)wrong|bug|incorrect|\bbad\b|unexpected|\?\?|!!|should be|expected", remarks))
    is_fine = bool(re.search(r"(?i)\b(ok|fine|good|correct|works|as expected)\b", remarks))
    return Statement(without_magics(code), _REMARK.sub("", shown), is_wrong and not is_fine)


def statements(session: str) -> list[Statement]:
    found: list[tuple[list[str], list[str]]] = []
    for line in session.splitlines():
        if prompt := _PROMPT.match(line):
            code = prompt[2] or ""
            # Some people put the first prompt before every line.
            if (
                found
                and not found[-1][1]
                and (code.startswith((" ", "\t", ")", "]", "}", "else", "elif", "except", "finally")))
            ):
                found[-1][0].append(code)
            else:
                found.append(([code], []))
        elif found and not found[-1][1] and (more := _MORE.match(line)):
            found[-1][0].append(more[1] or "")
        elif found and not found[-1][1] and line.strip() and not parses(without_magics("\n".join(found[-1][0]))):
            found[-1][0].append(line)
        elif found:
            found[-1][1].append(re.sub(r"^Out ?\[\d*\]: ?", "", line))
    typed = [_statement("\n".join(code).rstrip(), "\n".join(shown).strip("\n").rstrip()) for code, shown in found]
    return [
        one
        for one in typed
        if one.code and not _SAYS_NOTHING_OF_THE_BUG.search(one.code) and not re.match(r"(exit|quit)\(", one.code)
    ]


def _showing(code: str, wanted: Callable[[ast.stmt], bool]) -> str:
    """The code with those of its bare expressions printed, None included."""
    lines, module = code.encode(errors="replace").split(b"\n"), parses(code)
    for node in reversed(module.body if module else []):
        if (
            isinstance(node, ast.Expr)
            and wanted(node)
            and not re.search(r"^(p?print|display)\(|\.(info|show|pprint)\(.*\)$", ast.unparse(node))
        ):
            end = (node.end_lineno or node.lineno) - 1
            opening, closing = (
                (b"print(repr((", b")))") if isinstance(node.value, ast.Tuple) else (b"print(repr(", b"))")
            )
            lines[end] = lines[end][: node.end_col_offset] + closing + lines[end][node.end_col_offset :]
            lines[node.lineno - 1] = (
                lines[node.lineno - 1][: node.col_offset] + opening + lines[node.lineno - 1][node.col_offset :]
            )
    return b"\n".join(lines).decode()


def as_code(statement: Statement, always: bool = False) -> str:
    """A prompt shows a value unless it is None, which matters where another session shows one."""
    if always and not statement.shown:
        return showing_last(statement.code)
    return showing_last_value(statement.code) if statement.shown else statement.code


def showing_last(code: str) -> str:
    module = parses(code)
    last = (module.body[-1].lineno, module.body[-1].col_offset) if module and module.body else None
    return _showing(code, lambda node: (node.lineno, node.col_offset) == last)


def _comments(code: str) -> dict[int, str]:
    """By line."""
    try:
        tokens = list(tokenize.generate_tokens(io.StringIO(code).readline))
    except (tokenize.TokenError, SyntaxError):
        return {}
    return {token.start[0]: token.string[1:] for token in tokens if token.type == tokenize.COMMENT}


def _as_result(comment: str) -> str | None:
    """The part of a comment that says what was printed; None if it only says what should be."""
    parts = re.split(
        r"(?i)[,;(]?\s*(?:<-+|\bbut\b|(?=\b(?:expected|expecting|should|instead of|wanted|got|actual)\b))", comment
    )
    wrong = [
        part
        for part in parts
        if part.strip() and not is_about_right(part) and not part.strip().startswith("instead of")
    ]
    if not wrong or (
        len(wrong) < len(parts) and re.search(r"(?i)\b(ok|fine|correct|good|works|as expected)\b", comment)
    ):
        return None
    return re.sub(r"(?i)\s*(\(?(wrong|bug|incorrect)\W*|!+)$", "", _RESULT.sub("", wrong[0].strip(), count=1))


def without_version_lines(code: str) -> str:
    """What it printed would differ in every release."""
    module, lines = parses(code), code.split("\n")
    for node in module.body if module else ():
        if isinstance(node, ast.Expr) and _SAYS_NOTHING_OF_THE_BUG.search(ast.unparse(node)):
            own = range(node.lineno - 1, node.end_lineno or node.lineno)
            if not node.col_offset and ";" not in lines[own[-1]]:
                lines[own[0] : own[-1] + 1] = [""] * len(own)
    return "\n".join(lines)


def with_expected_errors(code: str) -> str:
    """A statement whose comment says that it should raise an error fails an assert if it does not."""
    module, comments, lines = parses(code), _comments(code), code.split("\n")
    for node in reversed(module.body if module else []):
        end = node.end_lineno or node.lineno
        found = _SHOULD_RAISE.search(comments.get(end, ""))
        if found and isinstance(node, ast.Expr | ast.Assign) and not node.col_offset and ";" not in lines[end - 1]:
            lines[node.lineno - 1 : end] = _EXPECTING.format(statement=ast.unparse(node), name=found[1]).split("\n")
    return "\n".join(lines)


def with_results(code: str) -> tuple[str, list[str]]:
    """A script that prints what its comments show, and those results. Its last bare expression is printed too."""
    module, comments, lines = parses(code), _comments(code), code.split("\n")
    results, commented = [], set()
    for node in (node for node in ast.walk(module or ast.Module([], [])) if isinstance(node, ast.Expr)):
        end = node.end_lineno or node.lineno
        below = list(
            takewhile(
                lambda line: line in comments and lines[line - 1].lstrip().startswith("#"),
                range(end + 1, len(lines) + 1),
            )
        )
        pasted = [comments[line] for line in below]
        if pasted and is_about_right(pasted[0]):
            pasted = []
        pasted = list(takewhile(lambda line: not re.match(r"(?i)\s*(expected|should)", line), pasted))
        found = [
            _as_result(comments[end]) if end in comments else None,
            _RESULT.sub("", textwrap.dedent("\n".join(pasted)), count=1),
        ]
        results += [(end, one) for one in found if one and one.strip()]
        if end in comments or below:
            commented.add(node.lineno)
    last = module.body[-1] if module and module.body else None
    if isinstance(last, ast.Expr) and not re.search(r"\bprint\(", code):
        commented.add(last.lineno)
    return _showing(code, lambda node: node.lineno in commented), [text for _, text in sorted(results)]
