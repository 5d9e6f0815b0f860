"""Read what a report as a whole is about: an error, a hang or slowness, or the words of a message. Runs nothing."""

import re

from harness.reports.parsing.output_matcher import MENTIONS_HANG, WATCHDOG_TIMEOUT

from .context import ReportContext
from .table import Topic

# "It is slower", "takes about ten minutes", "gets stuck".
_SLOWNESS = re.compile(
    r"(?i)\b(slow(er|ly|down|ness)?|takes (\w+ ){1,3}(seconds|minutes|hours|long(er)?)|(gets?|got) stuck|freezes)\b"
)
# "Confusing error message", "the message should name the file".
_BAD_WORDING = re.compile(
    r"(?i)\b(confusing|misleading|unclear|unhelpful|cryptic|obscure|better|clearer|helpful|informative|improve\w*|wrong"
    r"|incorrect|typo)\b.{0,40}\b(message|wording)|\b(message|wording)s?\b.{0,30}\b(should|confusing|misleading|unclear)"
)
_ASSERTION = re.compile(r"(?m)^\s*(assert\b|raise AssertionError)")


def topic_of(context: ReportContext) -> Topic:
    """Return the report's topic. A symptom that the user names is the topic, whatever the report is about."""
    prose = context.parsed.main_prose
    symptom = context.flags.symptom
    text = " ".join([prose, *map(str, symptom.values())])

    error_classes: frozenset[str] = frozenset()
    is_about_time = False
    if not symptom:
        error_classes = frozenset(error.partition(":")[0] for error in context.matcher.errors)
        has_watchdog_timeout = WATCHDOG_TIMEOUT.search(context.parsed.main_text)
        is_about_time = bool(has_watchdog_timeout or MENTIONS_HANG.search(prose) or _SLOWNESS.search(prose))

    # A supplied probe's assertion takes the place of the results that the report expects.
    probe = context.flags.probe
    loose_lines = len(context.matcher.expected_lines)
    if probe and _ASSERTION.search(probe.text):
        loose_lines = 0
    return Topic(
        words=frozenset(re.findall(r"\w+", text)),
        errors=error_classes,
        loose_expectations=loose_lines,
        is_about_time=is_about_time,
        is_about_wording=bool(_BAD_WORDING.search(prose)),
    )
