"""The ways to cut a probe, by its syntax. What is left keeps the reporter's names and formatting. Nothing is run."""

import ast
import io
import tokenize
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from harness.recipes.syntax.names import names_bound_by, names_read_by
from harness.recipes.syntax.statements import first_line_number, indent_of, tree_of

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_WRAPPERS = (ast.If, ast.For, ast.While, ast.With, ast.Try)


@dataclass(frozen=True)
class Cut:
    """An edit that replaces `text[start:end]`, usually with nothing."""

    start: int
    end: int
    replacement: str = ""


class Source:
    """The text of a probe with its syntax tree. It converts the positions of nodes to offsets in the text.

    Nothing is cut inside the `protected` functions, which the recipe's controls and workarounds name.
    A text that is not Python has no statements.
    """

    def __init__(self, text: str, protected: Collection[str] = ()) -> None:
        self.text = text
        self.lines = [line + "\n" for line in text.split("\n")]
        self._line_starts = [0, *accumulate(map(len, self.lines))]
        tree = tree_of(text) or ast.Module([], [])
        self.statements = [node for node in tree.body if getattr(node, "name", None) not in protected]
        """The top-level statements that may be cut."""

    def offset(self, line: int | None, column: int | None) -> int:
        """Convert a position of `ast`, whose lines count from 1 and whose columns count UTF-8 bytes."""
        assert line is not None and column is not None
        text_before = self.lines[line - 1].encode()[:column].decode()
        return self._line_starts[line - 1] + len(text_before)

    def span(self, node: ast.expr | ast.stmt | ast.keyword | ast.alias) -> tuple[int, int]:
        return self.offset(node.lineno, node.col_offset), self.offset(node.end_lineno, node.end_col_offset)

    def indent(self, statement: ast.stmt) -> str:
        return indent_of(self.lines[statement.lineno - 1])

    def cut_lines(self, first: int, last: int) -> Cut:
        """Return the cut that removes these lines, which count from 1."""
        return Cut(self._line_starts[first - 1], self._line_starts[last])

    def cut_statement(self, statement: ast.stmt, replacement: str = "") -> Cut:
        """Return the cut that replaces all the lines of a statement, including its decorators."""
        first = first_line_number(statement)
        lines = self.cut_lines(first, statement.end_lineno or first)
        return Cut(lines.start, lines.end, replacement)

    def replace_with_pass(self, statement: ast.stmt) -> Cut:
        return self.cut_statement(statement, f"{self.indent(statement)}pass\n")

    def has_own_lines(self, statement: ast.stmt) -> bool:
        """Say whether a statement shares no line with other code, as each does in `a = 1; b = 2`."""
        start, end = self.span(statement)
        before = self.text[self._line_starts[statement.lineno - 1] : start]
        after = self.text[end : self.cut_statement(statement).end]
        code_after = after.partition("#")[0].strip("; \t\n")
        return not before.strip() and not code_after

    def walk(self) -> Iterator[ast.AST]:
        """Yield all the nodes of the statements that may be cut."""
        for statement in self.statements:
            yield from ast.walk(statement)


Cutter = Callable[[Source], list[Cut]]
"""Proposes all the cuts of one kind."""


def apply_cuts(text: str, cuts: Sequence[Cut]) -> str:
    """Return a text with these cuts made. A cut that starts inside another one is skipped."""
    pieces = []
    position = 0
    for cut in sorted(cuts, key=lambda cut: (cut.start, -cut.end)):
        if cut.start >= position:
            pieces += [text[position : cut.start], cut.replacement]
            position = cut.end
    pieces.append(text[position:])
    return "".join(pieces)


def lines(source: Source) -> list[Cut]:
    """Propose to cut each line. This is for a probe that is not Python."""
    boundaries = [0, *accumulate(map(len, source.text.splitlines(keepends=True)))]
    return [Cut(start, end) for start, end in pairwise(boundaries)]


def last_line(source: Source) -> list[Cut]:
    return lines(source)[-1:]


def top_statements(source: Source) -> list[Cut]:
    """Propose to cut each top-level statement."""
    return [source.cut_statement(statement) for statement in source.statements]


def last_statement(source: Source) -> list[Cut]:
    return top_statements(source)[-1:]


def _bodies(source: Source) -> Iterator[list[ast.stmt]]:
    for node in source.walk():
        for field in ("body", "orelse", "finalbody"):
            body = getattr(node, field, None)
            # The body of a lambda or of a conditional expression is not a list of statements.
            if isinstance(body, list):
                yield body


def inner_statements(source: Source) -> list[Cut]:
    """Propose to cut each statement inside another. The only statement of a body is replaced with `pass`."""
    cuts = []
    for body in _bodies(source):
        if len(body) == 1:
            cuts.append(source.replace_with_pass(body[0]))
        else:
            cuts += [source.cut_statement(statement) for statement in body]
    return sorted(cuts, key=lambda cut: cut.start)


def _replace_with_body(source: Source, wrapper: ast.stmt, body: Sequence[ast.stmt]) -> Cut:
    outer_indent = source.indent(wrapper)
    inner_indent = source.indent(body[0])
    body_text = source.text[source.cut_statement(body[0]).start : source.cut_statement(body[-1]).end]
    dedented = (outer_indent + line.removeprefix(inner_indent) for line in body_text.splitlines(keepends=True))
    return source.cut_statement(wrapper, "".join(dedented))


def _cut_decorator(source: Source, decorator: ast.expr) -> Cut:
    _, end = source.span(decorator)
    return Cut(source.offset(decorator.lineno, 0), end + len("\n"))


def wrappers(source: Source) -> list[Cut]:
    """Propose to replace each loop, `if`, `with` and `try` with its body, and to cut each decorator."""
    cuts = []
    for node in source.walk():
        if isinstance(node, _WRAPPERS) and node.body[0].lineno > node.lineno:
            cuts.append(_replace_with_body(source, node, node.body))
        elif isinstance(node, _DEFINITIONS):
            cuts += [_cut_decorator(source, decorator) for decorator in node.decorator_list]
    return cuts


def _item_spans(source: Source, node: ast.AST) -> list[tuple[int, int]]:
    """Return the spans of the items that a node separates with commas."""
    if isinstance(node, ast.Call):
        return sorted([*map(source.span, node.args), *map(source.span, node.keywords)])
    if isinstance(node, ast.List | ast.Set | ast.Tuple):
        return list(map(source.span, node.elts))
    if isinstance(node, ast.Import | ast.ImportFrom):
        return list(map(source.span, node.names))
    # The key of `**other` is None.
    if isinstance(node, ast.Dict) and all(node.keys):
        pairs = zip(filter(None, node.keys), node.values, strict=True)
        return [(source.span(key)[0], source.span(value)[1]) for key, value in pairs]
    return []


def _cut_each_item(spans: Sequence[tuple[int, int]]) -> list[Cut]:
    """Return a cut for each item with the comma after it. The last item is cut with the comma before it."""
    if len(spans) < 2:
        return [Cut(start, end) for start, end in spans]
    starts, ends = zip(*spans, strict=True)
    cuts = [Cut(start, next_start) for start, next_start in pairwise(starts)]
    return [*cuts, Cut(ends[-2], ends[-1])]


def items(source: Source) -> list[Cut]:
    """Propose to cut each argument, each item of a literal and each imported name, except inside f-strings."""
    in_f_strings = {part for node in source.walk() if isinstance(node, ast.JoinedStr) for part in ast.walk(node)}
    cuts = []
    for node in source.walk():
        if node not in in_f_strings:
            cuts += _cut_each_item(_item_spans(source, node))
    return cuts


def comments(source: Source) -> list[Cut]:
    """Propose to cut each line that holds only a comment, and each blank line at the top or below another one."""
    cuts = []
    for token in tokenize.generate_tokens(io.StringIO(source.text).readline):
        line_number = token.start[0]
        is_comment_line = token.type == tokenize.COMMENT and token.line.lstrip().startswith("#")
        is_blank_line = token.type == tokenize.NL and not token.line.strip()
        is_spare = is_blank_line and not "".join(source.lines[line_number - 2 : line_number]).strip()
        if is_comment_line or is_spare:
            cuts.append(source.cut_lines(line_number, line_number))
    return cuts


PYTHON_CUTTERS: tuple[Cutter, ...] = (top_statements, inner_statements, wrappers, items, comments)


def unneeded_by(source: Source, line: int | None) -> list[Cut]:
    """Propose a large first cut: all top-level statements that the statement on this line does not depend on.

    Without a line, the last statement is the one to keep.
    """
    up_to_line = [statement for statement in source.statements if line is None or statement.lineno <= line]
    if not up_to_line:
        return []
    cuts = {statement: source.cut_statement(statement) for statement in source.statements}
    codes = {statement: source.text[cut.start : cut.end] for statement, cut in cuts.items()}
    variables = {
        name for statement, code in codes.items() if isinstance(statement, ast.Assign) for name in names_bound_by(code)
    }

    *earlier, target = up_to_line
    del cuts[target]
    needed_names = set(names_read_by(codes[target]))
    for statement in reversed(earlier):
        code = codes[statement]
        binds_needed_name = names_bound_by(code) & {"*", *needed_names}
        may_change_needed_variable = needed_names.intersection(names_read_by(code)) & variables
        if binds_needed_name or may_change_needed_variable:
            del cuts[statement]
            needed_names.update(names_read_by(code))
    return list(cuts.values())
