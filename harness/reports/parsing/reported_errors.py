"""Recognise an exception or a warning from a run among those that a report shows."""

import re

from harness.base.model.observation import ObservedError
from harness.judge.message_matching import DIAGNOSTIC, first_line, normalised

from .cue_words import label_of
from .outcomes import normalised_lines
from .parsed import ParsedReport
from .similarity import cached_lines

# "E   widget.errors.SizeError: too large" gives "SizeError: too large".
ERROR_LINE = re.compile(r"(?:E +|[|+ ]+)?(?:\w+\.){0,8}(\w{0,60}(?:Error|Exception)(?:: .*)?)")
# A message of this length is recognised even if more text follows it, or if its class is on another line.
_LONG_MESSAGE = 25
# A message of this length is recognised even if the report does not name its class.
_VERY_LONG_MESSAGE = 50


def _comment_lines(parsed: ParsedReport) -> list[str]:
    """Return the normalised comments in the report's code, where reporters often paste an error."""
    lines = []
    for block in parsed.blocks:
        if block.is_fenced:
            lines += [normalised(comment) for comment in re.findall(r"# ?(.*)", block.text)]
    for step in parsed.steps:
        lines += normalised_lines(step.comment)
    return lines


class ReportedErrors:
    """The errors and warnings that a report shows as having happened, in its output or in comments in its code."""

    def __init__(self, parsed: ParsedReport) -> None:
        passages = [passage for passage in parsed.passages if passage.label == "happened"]
        self._lines = [line for passage in passages for line in cached_lines(passage.text)]
        self._lines += _comment_lines(parsed)

    def _shows_class_and_message(self, name: str, message: str) -> bool:
        """Say whether a line of the report is "Class: message". The message may also be on the next line."""
        class_pattern = re.compile(rf"(?<!\w){re.escape(name)}(?::|$)")
        for position, line in enumerate(self._lines):
            mention = class_pattern.search(line)
            if not mention or label_of(line[: mention.start()]) in ("expected", "fine"):
                continue
            # A class without a message must be alone on its line, or it is just a word in a sentence.
            if not message and not ERROR_LINE.fullmatch(line):
                continue
            # Its message depends on where the stack ran out.
            if name == "RecursionError":
                return True
            reported_message = line[mention.end() :].strip()
            if message and not reported_message and position + 1 < len(self._lines):
                reported_message = self._lines[position + 1]
            if not reported_message.startswith(message):
                continue
            extra_text = reported_message.removeprefix(message).strip("`\"'.*}])")
            if not extra_text or len(message) >= _LONG_MESSAGE:
                return True
        return False

    def _shows_message_alone(self, name: str, message: str) -> bool:
        """Say whether a long message has a line of its own in the report, as on Django's error page."""
        if len(message) < _LONG_MESSAGE:
            return False
        is_unmistakable = len(message) >= _VERY_LONG_MESSAGE or DIAGNOSTIC.search(message.partition(":")[0])
        if not is_unmistakable and not any(name in line for line in self._lines):
            return False
        return any(line.lstrip("> ") in (message, f"Exception Value: {message}") for line in self._lines)

    def includes(self, error: ObservedError) -> bool:
        """Say whether the report has the same class and message, apart from paths, addresses and times."""
        message = normalised(first_line(error.message))
        return self._shows_class_and_message(error.name, message) or self._shows_message_alone(error.name, message)
