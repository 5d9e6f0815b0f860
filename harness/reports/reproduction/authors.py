"""Decide whose statement a row is: the reporter's, a witness's, or a helper's, which the gate ignores. Runs nothing."""

import re

from harness.recipes.syntax.names import names_bound_by, names_read_by
from harness.reports.parsing.interpretation import Interpretation
from harness.reports.parsing.steps import Step

from .context import ReportContext
from .table import Author, Result, Topic

# Code that looks up a version or the platform, such as `print(widget.__version__)`.
_LOOKS_UP_ENVIRONMENT = re.compile(
    r"__version__|show_versions|version_info|get_version|\.VERSION\b|\bversion\(|\.version\b|get_backend|\bplatform\."
)
# How a comment introduces code that shows the bug: "A smaller example:", "I get the same error:".
_INTRODUCES_REPRODUCTION = re.compile(
    r"(?i)reproduc|\b(minimal|simpler|smaller|self.contained|mwe|test case|confirm\w*|same (bug|error|issue|problem))\b"
)
# How a comment introduces code that avoids the bug: "Try this instead:", "It works for me:".
_INTRODUCES_ADVICE = re.compile(
    r"(?i)\b(work ?around|works|instead|use|try|write|here you go|for me|you (can|could|need|should)|fix\w*"
    r"|(can|could) ?n[o']t)\b"
)


def author_of(
    context: ReportContext, interpretation: Interpretation, position: int, result: Result, topic: Topic
) -> Author:
    """Return the author of a step, given what it did at the start."""
    step = interpretation.steps[position]
    if not context.script and _only_prepares(step, result):
        return "helper"
    if interpretation.supplied_probe_name:
        return "helper" if _depends_on_environment(interpretation, position) else "witness"
    if not step.block or step.block.post in context.parsed.main_posts:
        return "reporter"

    # The step is from a comment.
    if _gives_the_reports_failure(context, result, topic) or result.outcome.raised_by == "check":
        return "witness"
    if _INTRODUCES_ADVICE.search(step.block.lead):
        return "helper"
    # Code in the first post that has any stands in for the reporter's, unless it is a maintainer's and it works.
    is_maintainers_working_code = step.block.post.by_maintainer and not result.outcome.fails
    if context.is_from_main_post(interpretation, position) and not is_maintainers_working_code:
        return "witness"
    if _uses_the_reports_definitions(context, step):
        return "witness"
    if _INTRODUCES_REPRODUCTION.search(step.block.lead) and step.kind != "inline":
        return "witness"
    return "helper"


def _only_prepares(step: Step, result: Result) -> bool:
    """Say whether a step was added to prepare for others, or only prints or checks a version."""
    if step.kind == "added":
        return True
    if not _LOOKS_UP_ENVIRONMENT.search(step.code):
        return False
    return "\n" not in step.code or result.outcome.raised_by == "check"


def _gives_the_reports_failure(context: ReportContext, result: Result, topic: Topic) -> bool:
    """Say whether a comment's statement gives an error that the report has too, or the symptom that the user named.

    Anything else that a comment pastes is mostly from somebody's search for the cause.
    """
    if not result.pasted:
        return False
    return bool(context.flags.symptom) or any(error.name in topic.errors for error in result.outcome.errors)


def _uses_the_reports_definitions(context: ReportContext, step: Step) -> bool:
    """Say whether the report's own code only defines things, and this step uses one of its classes or functions."""
    first_posts = context.parsed.main_posts
    typed_steps = [other for other in context.parsed.steps if other.kind == "typed"]
    reports_code = [other.code for other in typed_steps if other.block and other.block.post in first_posts]
    if not all(names_bound_by(code) for code in reports_code):
        return False
    definitions = [code for code in reports_code if code.startswith(("class ", "def "))]
    return any(names_bound_by(code).intersection(names_read_by(step.code)) for code in definitions)


def _depends_on_environment(interpretation: Interpretation, position: int) -> bool:
    """Say whether a step uses a version that an earlier one has looked up, and so tells releases apart by number."""
    derived_names: set[str] = set()
    for step in interpretation.steps[:position]:
        is_lookup = _LOOKS_UP_ENVIRONMENT.search(step.code) and "\n" not in step.code
        if is_lookup or derived_names.intersection(names_read_by(step.code)):
            derived_names |= names_bound_by(step.code)
    return bool(derived_names.intersection(names_read_by(interpretation.steps[position].code)))
