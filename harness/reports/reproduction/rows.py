"""Make the table's rows: what the report pastes and expects for each statement, and what it calls wrong.

Runs nothing.
"""

import ast
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from harness.recipes.syntax.names import statement_of
from harness.recipes.syntax.statements import is_literal
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.outcomes import StatementOutcome, normalised_lines
from harness.reports.parsing.reported_output import ReportedOutput, remark_after
from harness.reports.parsing.steps import Step

from .authors import author_of
from .context import ReportContext
from .table import Result, Row, Topic

# Rules out a sentence that is a question, or is about the documentation. Neither says what is right.
_NO_QUESTION = r"(?![^.!\n]{0,200}(\?|\b(docs|documented|documentation|changelog)\b))"
# A remark beside a result that objects to it: "# should be 6", but not "# as expected".
_OBJECTS = re.compile(rf"(?i)(?<!as )(?<!not )\b(expect(ed)?|should|ought|supposed|wrong|incorrect)\b{_NO_QUESTION}")
# The line above a block: "This gives the wrong result:".
_CALLS_BLOCK_WRONG = re.compile(
    r"(?i)\b(is|gives an?|gives the|returns an?|returns the) (wrong|incorrect)\b[^.?!]{0,40}:\W*$"
)
# Prose that says what a result should be: "### Expected behaviour", "I would expect", "the output should",
# "it should return". A "should" about anything else does not match.
_EXPECTS_ANOTHER_RESULT = re.compile(
    r"(?im)^(#+ |\*\*).{0,30}\b(expected|should)\b|^\W{0,4}expected\b[\w ]{0,20}:"
    rf"|\b(I|we|one)('d| would| was| were)? expect(ed|ing)?\b{_NO_QUESTION}"
    rf"|(\b(results?|outputs?|values?|answer)|[`)]) (should|ought to|is supposed to|is expected to)\b{_NO_QUESTION}"
    r"|\b(it|this|that|they|which) (should|ought to) (not |n't )?(also )?"
    rf"(return|print|give|yield|produce|output|raise|contain|include|keep|equal|match)\b{_NO_QUESTION}"
)
# Words that set one statement against another, or call an error right: "unlike g", "correctly raises", "no error".
_CONTRASTS = re.compile(
    r"(?i)\b(unlike|whereas|contrast|inconsisten\w+|discrepan\w+|rightly|silently|as it should"
    r"|(correctly|properly) (raise|throw|fail|reject|refuse|complain|report)\w*"
    r"|(raise|throw|fail|reject|refuse)\w*\b[^.\n]{0,60}\b(as expected|correctly|is (right|correct|fine|good))"
    r"|(n[o']t|never|should( also)?) (raise|throw|fail|reject|refuse|complain)|(is|are) right to"
    r"|(no|missing|without( an| any)?) (error|exception))\b"
)
# A title such as "f crashes" or "Cannot load a file".
_NAMES_A_FAILURE = re.compile(r"(?i)error|exception|\b(fail|crash|rais|throw|br[eo]a?k|traceback|can ?n[o']t|unable)")
# A heading of an issue form with nothing below it, or with "_No response_".
_EMPTY_SECTION = re.compile(r"(?im)^(#|\*\*).*\n\s{0,9}(_No response_|n/a)?\s{0,9}(?=^#|^\*\*|\Z)")
# A bracket, a quote, or a whole number and nothing else.
_BEGINS_LIKE_A_VALUE = re.compile(r"""[\[({<'"]|-?\d+$""")

# Stands in for the result of a step that has none at the start.
_NOT_REACHED = Result(StatementOutcome("value", "", lacks="a name"))


@dataclass(frozen=True)
class StepAtStart:
    """One step of an interpretation, and what it did at the start."""

    interpretation: Interpretation
    position: int
    result: Result | None

    @property
    def step(self) -> Step:
        return self.interpretation.steps[self.position]


def rows_of(context: ReportContext, steps: Sequence[StepAtStart], topic: Topic) -> tuple[Row, ...]:
    """Return a row for each step."""
    rows = [_row(context, step, topic) for step in steps]
    reporters_results = {
        row: step.result for row, step in enumerate(steps) if step.result and rows[row].author == "reporter"
    }
    if not topic.is_about_time:
        as_pasted = {row: result for row, result in reporters_results.items() if result.pasted}
        called_wrong = _called_wrong_above_block({row: steps[row].step for row in as_pasted})
        called_wrong += _called_wrong_in_prose(context, rows, as_pasted)
        for row in called_wrong:
            rows[row] = replace(rows[row], is_called_wrong=True)
    for row in _errors_for_contrast(context, rows, reporters_results):
        rows[row] = replace(rows[row], may_be_right=True)
    return tuple(rows)


def expected_result_of(context: ReportContext, step: Step) -> ReportedOutput | None:
    """Return the value or the error that the report expects of this very step."""
    for output in context.matcher.reported_outputs(step):
        if output.label == "expected":
            return output
    return None


def _row(context: ReportContext, at_start: StepAtStart, topic: Topic) -> Row:
    step = at_start.step
    result = at_start.result or _NOT_REACHED
    expected = expected_result_of(context, step)
    return Row(
        step.code,
        author_of(context, at_start.interpretation, at_start.position, result, topic),
        pasted=_pasted_result_of(context, step),
        expected=expected.describe() if expected else "",
        is_called_wrong=_is_called_wrong_at_step(context, step, result, expected),
        is_typed=step.kind == "typed" or at_start.interpretation.is_shell,
    )


def _pasted_result_of(context: ReportContext, step: Step) -> str:
    """Return the result below a prompt, or else a comment at the step that begins like a value."""
    for output in context.matcher.reported_outputs(step):
        if not output.is_correct and (step.result or _BEGINS_LIKE_A_VALUE.match(output.text)):
            return output.text
    return ""


def _is_called_wrong_at_step(
    context: ReportContext, step: Step, result: Result, expected: ReportedOutput | None
) -> bool:
    """Say whether a step's own expected result, a remark beside it, or the user's symptom calls its outcome wrong."""
    if result.pasted:
        remarks = f"{step.comment}\n{remark_after(step.result)}"
        return bool(expected or context.flags.symptom or _OBJECTS.search(remarks))
    return bool(expected and _surely_differs(expected, result.outcome))


def _surely_differs(expected: ReportedOutput, outcome: StatementOutcome) -> bool:
    """Say whether an outcome is surely not the expected one.

    An expected result in another notation than the output's, such as 1/2 for 0.5, is not known to differ from it.
    """
    if expected.is_error:
        return True
    return is_literal(expected.text) and (is_literal(outcome.text) or outcome.raised_by == "package")


def _called_wrong_above_block(steps_as_pasted: Mapping[int, Step]) -> list[int]:
    """Return the rows that give the only pasted result of a block which follows words such as "This is wrong:"."""
    results_in_block = Counter(id(step.block) for step in steps_as_pasted.values())
    rows = []
    for row, step in steps_as_pasted.items():
        if step.block and results_in_block[id(step.block)] == 1 and _CALLS_BLOCK_WRONG.search(step.block.lead):
            rows.append(row)
    return rows


def _called_wrong_in_prose(context: ReportContext, rows: Sequence[Row], as_pasted: Mapping[int, Result]) -> list[int]:
    """Return the row of the report's only pasted result, if the prose says that the result should be another."""
    codes_with_result = {rows[row].code for row in as_pasted}
    codes_with_result |= {row.code for row in rows if row.pasted and row.author == "reporter"}
    if not as_pasted or len(codes_with_result) > 1:
        return []
    row, result = next(iter(as_pasted.items()))
    expected_results = context.matcher.expectations
    if expected_results:
        expects_another = any(normalised_lines(expected.text) != result.outcome.lines for expected in expected_results)
    else:
        prose = _EMPTY_SECTION.sub("", context.parsed.main_prose)
        expects_another = bool(_EXPECTS_ANOTHER_RESULT.search(prose))
    return [row] if expects_another else []


def _errors_for_contrast(context: ReportContext, rows: Sequence[Row], results: Mapping[int, Result]) -> list[int]:
    """Return the rows whose pasted error may be the right behaviour, which the report wants of another statement."""
    error_rows = [row for row, result in results.items() if result.fails_as_reported and result.outcome.error]
    working_rows = [row for row, result in results.items() if not result.outcome.fails and rows[row].is_typed]
    value_rows = [row for row in working_rows if isinstance(statement_of(rows[row].code), ast.Expr)]
    if not value_rows or context.flags.symptom:
        return []

    title = context.parsed.report.title
    if _NAMES_A_FAILURE.search(title) and not _CONTRASTS.search(title):
        return [row for row in error_rows if _CONTRASTS.search(_comment_in(rows[row]))]

    failing_calls = _called_names([rows[row] for row in error_rows])
    working_calls = _called_names([rows[row] for row in value_rows if results[row].pasted])
    title_words = set(re.findall(r"\w+", title))
    title_names_working_call = title_words & (working_calls - failing_calls)
    title_names_failing_call = title_words & (failing_calls - working_calls)
    if title_names_working_call and not title_names_failing_call:
        return error_rows
    if any(expected.is_error for expected in context.matcher.expectations):
        return error_rows
    comments = "\n".join(_comment_in(rows[row]) for row in (*error_rows, *value_rows))
    if _CONTRASTS.search(f"{context.parsed.main_prose}\n{comments}"):
        return error_rows
    return []


def _comment_in(row: Row) -> str:
    return row.code.partition("#")[2]


def _called_names(rows: Sequence[Row]) -> set[str]:
    return {name for row in rows for name in re.findall(r"(\w+)\(", row.code)}
