"""The ways to cut a probe, by its syntax. What is left keeps the reporter's names and formatting. Pure."""

import ast
import io
import tokenize
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from harness.recipes.syntax.names import binds, reads
from harness.recipes.syntax.statements import indent_of, tree_of

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_WRAPPERS = (ast.If, ast.For, ast.While, ast.With, ast.Try)


@dataclass(frozen=True)
class Cut:
    start: int
    end: int
    instead: str = ""


class Source:
    def __init__(self, text: str, protected: Collection[str] = ()) -> None:
        """Parse a probe for cutting.

        Nothing is cut inside the `protected` functions, which the recipe's controls and workarounds name.
        """
        self.text, self.lines = text, [line + "\n" for line in text.split("\n")]
        self._starts = [0, *accumulate(map(len, self.lines))]
        tree = tree_of(text) or ast.Module([], [])
        self.top = [node for node in tree.body if getattr(node, "name", None) not in protected]

    def offset(self, line: int | None, column: int | None) -> int:
        assert line is not None and column is not None
        return self._starts[line - 1] + len(self.lines[line - 1].encode()[:column].decode())

    def span(self, node: ast.expr | ast.stmt | ast.keyword | ast.alias) -> tuple[int, int]:
        return self.offset(node.lineno, node.col_offset), self.offset(node.end_lineno, node.end_col_offset)

    def whole_lines(self, node: ast.stmt) -> Cut:
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        return Cut(self._starts[first - 1], self._starts[node.end_lineno or first])

    def has_own_lines(self, node: ast.stmt) -> bool:
        """Say whether no other code stands on a statement's lines, as it does in `a = 1; b = 2`."""
        start, end = self.span(node)
        before = self.text[self._starts[node.lineno - 1] : start]
        after = self.text[end : self.whole_lines(node).end]
        return not before.strip() and not after.partition("#")[0].strip("; \t\n")

    def walk(self) -> Iterator[ast.AST]:
        return (node for top in self.top for node in ast.walk(top))


def applied(text: str, cuts: Sequence[Cut]) -> str:
    """Make these cuts in a text. A cut that lies inside an earlier one is passed over."""
    pieces, position = [], 0
    for cut in sorted(cuts, key=lambda one: (one.start, -one.end)):
        if cut.start >= position:
            pieces += [text[position : cut.start], cut.instead]
            position = cut.end
    return "".join([*pieces, text[position:]])


def lines(source: Source) -> list[Cut]:
    ends = list(accumulate(map(len, source.text.splitlines(keepends=True))))
    return list(map(Cut, [0, *ends], ends))


def last_line(source: Source) -> list[Cut]:
    return lines(source)[-1:]


def top_statements(source: Source) -> list[Cut]:
    return list(map(source.whole_lines, source.top))


def inner_statements(source: Source) -> list[Cut]:
    """Offer to cut each statement inside another. The only statement of a body gives way to `pass`."""
    cuts = []
    for node in source.walk():
        for body in (getattr(node, part, None) for part in ("body", "orelse", "finalbody")):
            for statement in body if isinstance(body, list) else ():
                cut, indent = source.whole_lines(statement), indent_of(source.lines[statement.lineno - 1])
                is_only = len(body or ()) == 1
                cuts.append(Cut(cut.start, cut.end, f"{indent}pass\n" * is_only))
    return sorted(cuts, key=lambda cut: cut.start)


def wrappers(source: Source) -> list[Cut]:
    """Offer to unwrap code. A loop, condition, `with` or `try` gives way to its body, and a decorator goes."""
    cuts = []
    for node in source.walk():
        if isinstance(node, _WRAPPERS) and node.body[0].lineno > node.lineno:
            outer, inner = (indent_of(source.lines[one.lineno - 1]) for one in (node, node.body[0]))
            body = source.text[source.whole_lines(node.body[0]).start : source.whole_lines(node.body[-1]).end]
            moved = (outer + line.removeprefix(inner) for line in body.splitlines(keepends=True))
            cuts.append(Cut(source.whole_lines(node).start, source.whole_lines(node).end, "".join(moved)))
        for one in node.decorator_list if isinstance(node, _DEFINITIONS) else ():
            cuts.append(Cut(source.offset(one.lineno, 0), source.offset(one.end_lineno, one.end_col_offset) + 1))
    return cuts


def _parts(source: Source, node: ast.AST) -> list[tuple[int, int]]:
    if isinstance(node, ast.Call):
        return sorted([*map(source.span, node.args), *map(source.span, node.keywords)])
    if isinstance(node, ast.List | ast.Set | ast.Tuple):
        return list(map(source.span, node.elts))
    if isinstance(node, ast.Dict) and all(node.keys):
        pairs = zip(filter(None, node.keys), node.values, strict=True)
        return [(source.span(key)[0], source.span(value)[1]) for key, value in pairs]
    return list(map(source.span, node.names)) if isinstance(node, ast.Import | ast.ImportFrom) else []


def items(source: Source) -> list[Cut]:
    """Offer to cut arguments, items of literals and imported names, each with the comma after it or, for the last,
    before it.
    """
    cuts = []
    in_strings = {id(part) for node in source.walk() if isinstance(node, ast.JoinedStr) for part in ast.walk(node)}
    for node in (node for node in source.walk() if id(node) not in in_strings):
        parts = _parts(source, node)
        for position, (start, end) in enumerate(parts):
            is_last = position + 1 == len(parts)
            cuts.append(
                Cut(
                    parts[position - 1][1] if is_last and position else start,
                    end if is_last else parts[position + 1][0],
                )
            )
    return cuts


def comments(source: Source) -> list[Cut]:
    """Offer to cut lines that hold only a comment, and all but one of several blank lines."""
    cuts = []
    for token in tokenize.generate_tokens(io.StringIO(source.text).readline):
        number = token.start[0]
        is_spare = (
            token.type == tokenize.NL
            and not token.line.strip()
            and not "".join(source.lines[number - 2 : number]).strip()
        )
        if is_spare or (token.type == tokenize.COMMENT and token.line.lstrip().startswith("#")):
            cuts.append(Cut(source.offset(number, 0), source.offset(number, 0) + len(source.lines[number - 1])))
    return cuts


Cutter = Callable[[Source], list[Cut]]
PYTHON_KINDS: tuple[Cutter, ...] = (top_statements, inner_statements, wrappers, items, comments)


def last_statement(source: Source) -> list[Cut]:
    return top_statements(source)[-1:]


def unneeded_by(source: Source, line: int | None) -> list[Cut]:
    """Guess at a first cut: the top-level statements that touch no name which the one on that line needs."""
    codes = [source.text[cut.start : cut.end] for cut in top_statements(source)]
    positions = [position for position, node in enumerate(source.top) if line is None or node.lineno <= line]
    if not positions:
        return []
    kept, names = {positions[-1]}, set(reads(codes[positions[-1]]))
    assigned = {
        name
        for node, code in zip(source.top, codes, strict=True)
        for name in binds(code)
        if isinstance(node, ast.Assign)
    }
    for position in reversed(positions[:-1]):
        if binds(codes[position]) & {"*", *names} or names.intersection(reads(codes[position])) & assigned:
            kept.add(position)
            names.update(reads(codes[position]))
    return [cut for position, cut in enumerate(top_statements(source)) if position not in kept]
