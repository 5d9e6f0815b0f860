"""Tables for the gate that no run filled. A row is what the report says of a statement, and its outcome by release."""

from dataclasses import dataclass, replace

from packaging.version import Version

from harness.base.model.observation import ObservedError
from harness.base.model.state import State
from harness.reports.parsing.outcomes import StatementOutcome, error_outcome
from harness.reports.parsing.output_matcher import OutputMatch
from harness.reports.reproduction import gate
from harness.reports.reproduction.columns import NextRun
from harness.reports.reproduction.conclusion import Reason
from harness.reports.reproduction.table import Column, Result, Row, Table, Topic

BOOM = "ValueError: the size is too large"


def did(text):
    """Such as "5", "KeyError: 'x'", "5 + FutureWarning: soon", "hang", "SIGSEGV" or "lacks a file"."""
    if text.startswith("lacks "):
        return replace(did("OSError: no"), lacks=text.removeprefix("lacks "))
    if text in ("hang", "SIGSEGV"):
        return StatementOutcome("hang" if text == "hang" else "signal", text, raised_by="package")
    value, _, warning = text.partition(" + ")
    name, _, message = (warning or text).partition(": ")
    if name.endswith("Error"):
        raised_by = {"AssertionError": "check", "TypeError": "probe"}.get(name, "package")
        return error_outcome((ObservedError(type=name, message=message),), raised_by)
    return StatementOutcome("value", value, warnings=(ObservedError(type=name, message=message),) if warning else ())


@dataclass(frozen=True)
class Line:
    """`outcomes` are those of the releases 1.0, 1.1 and so on. None stands for one that differs from run to run."""

    outcomes: tuple
    pasted: str = ""
    wished: str = ""
    author: str = "reporter"
    is_called_wrong: bool = False
    is_typed: bool = True
    may_be_right: bool = False

    def result(self, number, loose_wish):
        text, proof = self.outcomes[number], None
        outcome = did(text)
        if text == self.pasted:
            seen = outcome.error or next(iter(outcome.warnings), None)
            proof = OutputMatch(outcome.fails or bool(seen), seen, is_exact=True)
        is_wished = not proof and bool({text, text.partition(":")[0]} & {self.wished, loose_wish})
        meets = frozenset({0} if is_wished and loose_wish in (text, text.partition(":")[0]) else ())
        return Result(outcome, proof, is_wished, frozenset({f"1.{number}"}), meets)


def line(*outcomes, **said):
    return Line(outcomes, **said)


def release(number):
    return Version(f"1.{number}")


def conclusion(*lines, start=0, wish="", absent=(), asked=None, **more):
    """Fill the table as far as the gate asks. The other keywords are a Topic's, or a Table's as numbers of releases."""
    own = {name: more.pop(name) for name in list(more) if name in Topic.__annotations__}
    errors = frozenset(did(one.pasted).error.name for one in lines if one.author != "helper" and did(one.pasted).error)
    table = Table(
        rows=tuple(
            Row(f"f{number}()", one.author, one.pasted, one.wished, one.is_called_wrong, one.is_typed, one.may_be_right)
            for number, one in enumerate(lines)
        ),
        topic=Topic(**{"errors": errors, "loose_expectations": int(bool(wish)), **own}),
        start=release(start),
        later=tuple(map(release, range(start + 1, len(lines[0].outcomes)))),
        **{
            name: given if name in ("is_before_good", "ignored_rows", "errors_not_shown") else release(given)
            for name, given in more.items()
        },
    )
    while isinstance(step := gate.read(table), NextRun):
        number = step.revision.minor
        results = {row: one.result(number, wish) for row, one in enumerate(lines) if one.outcomes[number] is not None}
        column = Column(0) if number in absent else Column(step.runs, results)
        assert table.columns.get(step.revision) != column, "the gate asks for a run that was made"
        table = replace(table, columns={**table.columns, step.revision: column})
        if asked is not None:
            asked.append(number)
    return step


def claim(*lines, **more):
    """Such as "fixed in 1.1", "changed by 1.3" where a release between is in doubt, or "open"."""
    found = conclusion(*lines, **more)
    if found.state is State.OPEN and found.fix:
        return f"open, once fixed in {found.fix.new}"
    if found.reason is Reason.GOOD_RELEASE_FAILS_TOO:
        return "contradicted"
    boundary = {State.FIXED: found.fix, State.CHANGED: found.change}.get(found.state)
    return f"{found.state} {'in' if boundary.is_exact else 'by'} {boundary.new}" if boundary else found.state.value
