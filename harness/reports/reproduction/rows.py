"""What a report says of each statement, and of the whole: the table's rows and its topic. Pure."""

import ast
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from harness.base.model.observation import ObservedError
from harness.judge.message_matching import first_line, is_reworded, normalised
from harness.recipes.syntax.names import binds, reads, statement_of
from harness.recipes.syntax.statements import is_literal
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.outcomes import StatementOutcome, steady_lines
from harness.reports.parsing.output_matcher import HANG, errors_in
from harness.reports.parsing.reported_output import ReportedOutput, remark_after
from harness.reports.parsing.steps import Step

from .context import ReportContext
from .table import Author, Result, Row, Table, Topic

_ASKS_FOR_SETTING = re.compile(
    r"__version__|show_versions|version_info|get_version|\.VERSION\b|\bversion\(|\.version\b|get_backend|\bplatform\."
)
_SLOW = re.compile(
    r"(?i)\b(slow(er|ly|down|ness)?|takes (\w+ ){1,3}(seconds|minutes|hours|long(er)?)|(gets?|got) stuck|freezes)\b"
)
_OF_WORDS = re.compile(
    r"(?i)\b(confusing|misleading|unclear|unhelpful|cryptic|obscure|better|clearer|helpful|informative|improve\w*|wrong"
    r"|incorrect|typo)\b.{0,40}\b(message|wording)|\b(message|wording)s?\b.{0,30}\b(should|confusing|misleading|unclear)"
)
# How a comment introduces code that shows the bug, and code that avoids it.
_REPRODUCES = re.compile(
    r"(?i)reproduc|\b(minimal|simpler|smaller|self.contained|mwe|test case|confirm\w*|same (bug|error|issue|problem))\b"
)
_ADVISES = re.compile(
    r"(?i)\b(work ?around|works|instead|use|try|write|here you go|for me|you (can|could|need|should)|fix\w*"
    r"|(can|could) ?n[o']t)\b"
)
# A question says nothing of what is right, and nor does a wish for the documentation.
_NO_QUESTION = r"(?![^.!\n]{0,200}(\?|\b(docs|documented|documentation|changelog)\b))"
# A remark beside a result that objects to it.
_OBJECTS = re.compile(rf"(?i)(?<!as )(?<!not )\b(expect(ed)?|should|ought|supposed|wrong|incorrect)\b{_NO_QUESTION}")
_CALLS_IT_WRONG = re.compile(
    r"(?i)\b(is|gives an?|gives the|returns an?|returns the) (wrong|incorrect)\b[^.?!]{0,40}:\W*$"
)
# Prose that says what a result should be. A "should" that is about anything else says nothing of it.
_EXPECTS_ANOTHER_RESULT = re.compile(
    r"(?im)^(#+ |\*\*).{0,30}\b(expected|should)\b|^\W{0,4}expected\b[\w ]{0,20}:"
    rf"|\b(I|we|one)('d| would| was| were)? expect(ed|ing)?\b{_NO_QUESTION}"
    rf"|(\b(results?|outputs?|values?|answer)|[`)]) (should|ought to|is supposed to|is expected to)\b{_NO_QUESTION}"
    r"|\b(it|this|that|they|which) (should|ought to) (not |n't )?(also )?"
    rf"(return|print|give|yield|produce|output|raise|contain|include|keep|equal|match)\b{_NO_QUESTION}"
)
# Words that set one statement against another, or call an error right.
_CONTRASTS = re.compile(
    r"(?i)\b(unlike|whereas|contrast|inconsisten\w+|discrepan\w+|rightly|silently|as it should"
    r"|(correctly|properly) (raise|throw|fail|reject|refuse|complain|report)\w*"
    r"|(raise|throw|fail|reject|refuse)\w*\b[^.\n]{0,60}\b(as expected|correctly|is (right|correct|fine|good))"
    r"|(n[o']t|never|should( also)?) (raise|throw|fail|reject|refuse|complain)|(is|are) right to"
    r"|(no|missing|without( an| any)?) (error|exception))\b"
)
_NAMES_A_FAILURE = re.compile(r"(?i)error|exception|\b(fail|crash|rais|throw|br[eo]a?k|traceback|can ?n[o']t|unable)")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|\d+""")
_EMPTY_SECTION = re.compile(r"(?im)^(#|\*\*).*\n\s{0,9}(_No response_|n/a)?\s{0,9}(?=^#|^\*\*|\Z)")


def _asserts_the_wish(context: ReportContext) -> bool:
    return bool(context.flags.probe and re.search(r"(?m)^\s*(assert\b|raise AssertionError)", context.flags.probe.text))


def topic_of(context: ReportContext) -> Topic:
    """Say what the report as a whole is about.

    A symptom that the user names is the topic, whatever the report is about.
    """
    prose, is_given = context.parsed.own_prose, bool(context.flags.symptom)
    return Topic(
        words=frozenset(re.findall(r"\w+", " ".join([prose, *map(str, context.flags.symptom.values())]))),
        errors=frozenset(() if is_given else (error.partition(":")[0] for error in context.matcher.errors)),
        loose_wishes=0 if _asserts_the_wish(context) else len(context.matcher.wished_lines),
        is_time=not is_given and bool(HANG.search(prose) or _SLOW.search(prose)),
        is_wording=bool(_OF_WORDS.search(prose)),
    )


def _tries_its_definitions(context: ReportContext, step: Step) -> bool:
    """Say whether the report's own code only defines things, and a comment's statement uses one of them."""
    own = [
        one.code
        for one in context.parsed.steps
        if one.kind == "typed" and one.block and one.block.post in context.parsed.first_posts
    ]
    return all(map(binds, own)) and any(
        binds(code).intersection(reads(step.code)) for code in own if code.startswith(("class ", "def "))
    )


def _works_on_a_setting(interpretation: Interpretation, position: int) -> bool:
    """Say whether a statement uses a version that an earlier one has looked up, and so tells releases apart by name."""
    names: set[str] = set()
    for step in interpretation.steps[:position]:
        if (_ASKS_FOR_SETTING.search(step.code) and "\n" not in step.code) or names.intersection(reads(step.code)):
            names |= binds(step.code)
    return bool(names.intersection(reads(interpretation.steps[position].code)))


def _author(
    context: ReportContext, interpretation: Interpretation, position: int, result: Result, topic: Topic
) -> Author:
    step, did = interpretation.steps[position], result.did
    asks_for_setting = _ASKS_FOR_SETTING.search(step.code) and ("\n" not in step.code or did.raised_by == "check")
    if (step.kind == "added" or asks_for_setting) and not context.script:
        return "helper"
    if interpretation.given:
        return "helper" if _works_on_a_setting(interpretation, position) else "witness"
    if not step.block or step.block.post in context.parsed.first_posts:
        return "reporter"
    # What a comment pastes is mostly from somebody's search for the cause, unless the report has that error too.
    is_reported = result.pasted and (context.flags.symptom or any(seen.name in topic.errors for seen in did.errors))
    lead = step.block.lead if step.block else ""
    is_by_maintainer = bool(step.block and step.block.post.by_maintainer)
    is_only_code = context.is_core(interpretation, position) and (did.fails or not is_by_maintainer)
    is_offered = (
        is_only_code or _tries_its_definitions(context, step) or (_REPRODUCES.search(lead) and step.kind != "inline")
    )
    is_witness = is_reported or did.raised_by == "check" or (is_offered and not _ADVISES.search(lead))
    return "witness" if is_witness else "helper"


def _surely_differs(wish: ReportedOutput, did: StatementOutcome) -> bool:
    """Say whether an outcome is surely not what was wished.

    A wish in another notation than the output's, such as 1/2 for 0.5, is not known to differ from it.
    """
    return wish.is_error or (is_literal(wish.text) and (is_literal(did.text) or did.raised_by == "package"))


def _row(
    context: ReportContext, interpretation: Interpretation, position: int, result: Result | None, topic: Topic
) -> Row:
    step = interpretation.steps[position]
    said = context.matcher.said_of(step)
    wish = next((one for one in said if one.label == "wished"), None)
    # A comment is a pasted result if it begins as a value does.
    results = (
        one.text for one in said if not one.is_right and (step.result or re.match(r"""[\[({<'"]|-?\d+$""", one.text))
    )
    result = result or Result(StatementOutcome("value", "", lacks="a name"))
    remarks = f"{step.comment}\n{remark_after(step.result)}"
    is_objected_to = bool(result.pasted and (wish or context.flags.symptom or _OBJECTS.search(remarks)))
    return Row(
        step.code,
        _author(context, interpretation, position, result, topic),
        pasted=next(results, ""),
        wished=wish.in_words() if wish else "",
        is_called_wrong=is_objected_to or bool(wish and _surely_differs(wish, result.did)),
        is_typed=step.kind == "typed" or interpretation.is_shell,
    )


def _called_names(rows: Sequence[Row], numbers: Sequence[int]) -> set[str]:
    return {name for number in numbers for name in re.findall(r"(\w+)\(", rows[number].code)}


def _errors_for_contrast(context: ReportContext, rows: Sequence[Row], results: Mapping[int, Result]) -> list[int]:
    """Return the rows whose pasted error may be the right behaviour, which the report misses in another statement."""
    errors = [row for row, result in results.items() if result.has_failed and result.did.error]
    working = [row for row, result in results.items() if not result.did.fails and rows[row].is_typed]
    values = [row for row in working if isinstance(statement_of(rows[row].code), ast.Expr)]
    if not values or context.flags.symptom:
        return []
    title = context.parsed.report.title
    titled = set(re.findall(r"\w+", title))
    of_errors = _called_names(rows, errors)
    of_values = _called_names(rows, [row for row in values if results[row].pasted])
    is_about_a_value = titled & (of_values - of_errors) and not titled & (of_errors - of_values)
    if _NAMES_A_FAILURE.search(title) and not _CONTRASTS.search(title):
        return [row for row in errors if _CONTRASTS.search(rows[row].code.partition("#")[2])]
    comments = "\n".join(rows[row].code.partition("#")[2] for row in (*errors, *values))
    expects_an_error = any(wish.is_error for wish in context.matcher.wishes)
    is_contrasted = _CONTRASTS.search(f"{context.parsed.own_prose}\n{comments}")
    return errors if is_about_a_value or expects_an_error or is_contrasted else []


def _objected_to_in_prose(
    context: ReportContext, rows: Sequence[Row], shown: Mapping[int, tuple[Step, StatementOutcome]]
) -> list[int]:
    """Return those of the rows that do as pasted, whose result the prose around the code calls wrong."""
    # "This is wrong:" says so of the block below it, if that has one result.
    results_in = Counter(id(step.block) for step, _ in shown.values())
    alone = {row: step.block for row, (step, _) in shown.items() if step.block and results_in[id(step.block)] == 1}
    found = [row for row, block in alone.items() if _CALLS_IT_WRONG.search(block.lead)]
    # Where a report pastes one result and says in its own words what should be, that result is the wrong one.
    pasted = {rows[row].code for row in shown} | {row.code for row in rows if row.pasted and row.author == "reporter"}
    if not shown or len(pasted) > 1:
        return found
    row, (_, did) = next(iter(shown.items()))
    if context.matcher.wishes:
        expects_another = any(steady_lines(wish.text) != did.lines for wish in context.matcher.wishes)
    else:
        expects_another = bool(_EXPECTS_ANOTHER_RESULT.search(_EMPTY_SECTION.sub("", context.parsed.own_prose)))
    return [*found, row] if expects_another else found


def rows_of(
    context: ReportContext, steps: Sequence[tuple[Interpretation, int, Result | None]], topic: Topic
) -> tuple[Row, ...]:
    """Make the table's rows. Each step is given by its reading, its position there, and what it did at the start."""
    rows = [_row(context, interpretation, position, result, topic) for interpretation, position, result in steps]
    shown = {
        row: (interpretation.steps[position], result.did)
        for row, (interpretation, position, result) in enumerate(steps)
        if result and result.pasted and rows[row].author == "reporter"
    }
    if not topic.is_time:
        for row in _objected_to_in_prose(context, rows, shown):
            rows[row] = replace(rows[row], is_called_wrong=True)
    results = {row: result for row, (*_, result) in enumerate(steps) if result and rows[row].author == "reporter"}
    for row in _errors_for_contrast(context, rows, results):
        rows[row] = replace(rows[row], may_be_right=True)
    return tuple(rows)


def _is_alike(pasted: str, seen: ObservedError) -> bool:
    """Say whether a pasted error is this one, but for the names that it quotes and some of its words."""
    name, _, message = pasted.partition(":")
    messages = (_QUOTED.sub("name", normalised(first_line(text))) for text in (message, seen.message))
    return name == seen.name and is_reworded(*messages)


def errors_not_shown(context: ReportContext, table: Table) -> tuple[str, ...]:
    """Return the errors and crashes that the report pastes, and that no statement gives at the start.

    An error that stands at no statement may come from other code than the example, so a like message is enough.
    """
    if context.flags.probe or context.flags.symptom:
        return ()
    results = table.columns[table.start].results
    failing = {table.rows[row].code for row, result in results.items() if result.has_failed}
    below_statements = (table.rows[row].pasted for row in table.unmatched if table.rows[row].code not in failing)
    missed = [errors[-1] for errors in map(errors_in, below_statements) if errors]
    seen = {error for result in results.values() for error in (*result.did.errors, *result.did.warnings)}
    printed = "\n".join(result.did.text for result in results.values() if not result.did.error)
    for chain in context.matcher.error_chains:
        is_printed = any(error.partition(":")[0] in printed for error in chain)
        if not is_printed and not any(_is_alike(error, other) for error in chain for other in seen):
            missed.append(chain[-1])
    if context.matcher.crash and not any(result.did.fails and result.pasted for result in results.values()):
        missed.append(context.matcher.crash)
    return tuple(dict.fromkeys(missed))
