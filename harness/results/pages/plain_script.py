"""Turn a session into an ordinary script, which a reporter can read and run with `python` alone.

The harness runs a session as Python's prompt does: it shows each value, and goes on after an error. The script does
the same where that matters, with `print` and `try`. For example, if the first line is known to fail:

    Widget(-1)              try:
    Widget(2).size              Widget(-1)
                            except Exception as error:
                                print(repr(error))
                            print(repr(Widget(2).size))
"""

import ast
from collections.abc import Collection, Iterator
from itertools import pairwise

from harness.base.model.record import Entry, Record

from .runs import representative_run

_PRINTERS = ("print", "frame.show")
_NEW_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def _shown_expressions(node: ast.AST) -> Iterator[ast.Expr]:
    """Yield the expression statements whose values a prompt shows, which includes those in a loop or a `with`."""
    if isinstance(node, ast.Expr):
        is_print = isinstance(node.value, ast.Call) and ast.unparse(node.value.func) in _PRINTERS
        if not is_print:
            yield node
    elif not isinstance(node, _NEW_SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from _shown_expressions(child)


def _with_values_printed(source: str, numbers: Collection[int]) -> str:
    """Make the top-level statements with these numbers print their values."""
    before = b"print(repr("
    after = b"))"
    if "frame.set_up(" in source:
        # Django's frame has a function that also shows a query's SQL.
        before = b"frame.show("
        after = b")"
    expressions: list[ast.Expr] = []
    for number, statement in enumerate(ast.parse(source).body):
        if number in numbers:
            expressions.extend(_shown_expressions(statement))
    # Columns count bytes. Editing from the end keeps the earlier positions valid.
    lines = [bytearray(line) for line in source.encode().split(b"\n")]
    for expression in reversed(expressions):
        assert expression.end_lineno and expression.end_col_offset
        opening = before
        closing = after
        if isinstance(expression.value, ast.Tuple):
            opening += b"("
            closing += b")"
        lines[expression.end_lineno - 1][expression.end_col_offset : expression.end_col_offset] = closing
        lines[expression.lineno - 1][expression.col_offset : expression.col_offset] = opening
    return b"\n".join(lines).decode()


def _with_errors_caught(source: str, numbers: Collection[int]) -> str:
    """Make the top-level statements with these numbers print their errors, so that the script goes on."""
    lines = source.split("\n")
    for number, statement in reversed(list(enumerate(ast.parse(source).body))):
        if number not in numbers:
            continue
        decorators = getattr(statement, "decorator_list", ())
        first_line = min(node.lineno for node in (statement, *decorators))
        # Indenting the source itself would change a string of several lines.
        guarded = ast.parse("try:\n    pass\nexcept Exception as error:\n    print(repr(error))")
        assert isinstance(guarded.body[0], ast.Try)
        guarded.body[0].body = [statement]
        lines[first_line - 1 : statement.end_lineno] = [ast.unparse(guarded)]
    return "\n".join(lines)


def plain_script(session: str, *, judged: Collection[int], failing: Collection[int]) -> str:
    """Return a script that prints the values of the `judged` statements, and survives the `failing` ones.

    Statements are numbered from 0. The last one is always judged, and its error ends the script. A session whose
    syntax is too new for this Python is returned as it is.
    """
    source = session.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff")
    try:
        tree = ast.parse(source)
    except SyntaxError:
        return session
    if any(first.end_lineno == second.lineno for first, second in pairwise(tree.body)):
        # Statements that share a line, as in `a = f(); a`, each get their own.
        source = ast.unparse(tree) + "\n"
    last = len(tree.body) - 1
    source = _with_values_printed(source, {*judged, last})
    return _with_errors_caught(source, set(failing) - {last})


def script_for_cell(session: str, record: Record, entry: Entry) -> str:
    """Return the script that does what a recipe's session did in this cell."""
    run = representative_run(entry)
    statements = run.ranks[0].statements if run and run.ranks else ()
    judged = {statement.number for statement in statements if statement.code in record.about.statements}
    failing = {statement.number for statement in statements if statement.error}
    return plain_script(session, judged=judged, failing=failing)
