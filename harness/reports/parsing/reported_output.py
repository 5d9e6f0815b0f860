"""Find the outputs that a report gives: those that the reporter got, and those that the reporter expected."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from harness.recipes.syntax.statements import is_literal, tree_of

from .cue_words import Label, label_of, split_at_cues
from .outcomes import exact_lines, normalised_lines
from .parsed import ParsedReport
from .steps import Passage, Step

# The start of a remark after a value: "5  # wrong", "5 <- wrong" or "5 (should be 4)".
_REMARK_START = re.compile(
    r"(?i)(?<=\S)\s+(?:#|<-+ |<=+ |\u2190|\(?(?=(?:but )?(?:it |this is |I )?(?:should|expected|wrong|instead of)\b))"
)
# "Output:" on the first of several comment lines
_COMMENT_HEADING = re.compile(r"\A[A-Za-z ]{1,20}:\s*\n")

# Patterns for the words after "should" or "expected".
_FILLER = r"(?i:[:*=>-]|(?:to|be|been|have|is|it|return|print|give|yield|produce|result|output|value|the|probably)\b| )"
# "return `6` here" or "to be 6."
_VALUE = re.compile(rf"{_FILLER}{{0,20}}(?:`(?P<quoted>[^`]+)`.*|(?<!\w)(?P<plain>[^`]*?)[.,;!]?)")
# "6 for this input" gives "6".
_VALUE_WITH_TRAILING_WORDS = re.compile(
    r"(?<![\w.])(-?\d+(?:\.\d+)?|True|False|None|[\]}]),? (?:in|on|for|with|as|here|because|since|when)\b[^`]*"
)
# "raise", "give an error" or "a ValueError"
_ASKS_FOR_ERROR = re.compile(
    r"(?i:(?:\w+ ){0,3}?(?:raise|throw|error out|an? (?:error|exception)\b)\w*)"
    r"|(?:(?:to |be |get |an? |[:`])*(?=[\w.]*(?:Error|Exception)\b))"
)
_STARTS_WITH_NEGATION = re.compile(r"(\w+ ){0,3}(no|not|without)\b")
_ERROR_CLASS = re.compile(r"\b[A-Z]\w*(?:Error|Exception)\b|\bInvalid[A-Z]\w+")

# Patterns for an expectation in prose.
_EXPECTATION = re.compile(r"(?i)(?<!n't )(?<!not )\b(?:should|expect(?:ed)?|ought)\b.*")
_END_OF_EXPECTATION = re.compile(r"(?i)\b(?:but|however|instead|currently|now|whereas)\b|\. ")
# "return `6`" gives "6".
_VERB_AND_VALUE = re.compile(
    r"(?i)(?<!n't )(?<!not )(?<!not to )\b(?:return|equal|give|print|yield|output|produce)s? `([^`]+)`"
)
# "`f(2)` should" gives "f(2)".
_CALL_BEFORE_EXPECTATION = re.compile(r"`([^`]{1,200}\))` (?=should|ought to|is expected to)")
_UNCERTAIN = re.compile(r"(?i)\b(maybe|perhaps|possibly|not sure|whether)\b")

# Patterns for an actual result in prose: "It prints True." or "I get `[1, 2]`".
_STATES_A_RESULT = re.compile(
    r"(?i:\b(?:prints|returns|gives(?: me)?|outputs|yields|produces|evaluates to|(?:I|we|you) (?:get|got|see)"
    r"|(?:result|output|value|answer) is)):? "
    r"""(?:`(?P<quoted>[^`]{1,200})`|(?P<plain>-?\d+(?:\.\d+)?|True|False|None|nan|\[[^\]]{0,200}\]|'[^']{0,200}')"""
    r"(?=[.,;!)]?(?: *$| (?:instead|but|and|here|when|for|on|in|with|although|where|which)\b)|[.,;!] ))"
)
_CALLS_IT_CORRECT = re.compile(r"(?i),? (?:which is|and that is|as) (?:correct|right|fine|expected|it should)\b")
_ABOUT_THE_PAST = re.compile(r"(?i)\b(used to|previously|before|old(er)?|earlier)\b")

# Limits that keep a huge report from being slow.
_MAX_LINE_LENGTH = 2000
_MAX_RESULT_LENGTH = 8000
_MAX_COMMENT_LINES = 20
_MAX_STEPS = 2000
_MAX_OUTPUTS = 50
# An error's class further from "should" than this is not the expected one.
_MAX_DISTANCE_TO_CLASS = 100


@dataclass(frozen=True)
class ReportedOutput:
    """One output that a report gives. "I get 5, but expected 4" gives two, with different labels."""

    text: str
    label: Label
    is_error: bool = False
    """Whether an error is expected. `text` is then the error's class, or empty if any error will do."""
    call: str = ""
    """The call that the prose attributes it to: `f()` in "`f()` should return `6`"."""

    @property
    def is_correct(self) -> bool:
        """Whether the report treats it as correct: it is expected, or is shown for contrast."""
        return self.label != "happened"

    def describe(self) -> str:
        return self.text or "an error"

    def line_by_line(self) -> list["ReportedOutput"]:
        """Split an output into its lines, since each may come from a different statement."""
        lines = (line for line in self.text.splitlines() if normalised_lines(line))
        return [replace(self, text=line) for line in lines] or [self]


def _is_value(text: str) -> bool:
    """Say whether unquoted text is a value such as 6, None or [x, y], and not more English."""
    is_english = re.fullmatch(r"[A-Za-z ]*", text) and text not in ("True", "False", "None", "nan", "inf")
    return not is_english and bool(tree_of(text))


def parse_expectation(words: str) -> ReportedOutput | None:
    """Return the value or the error that the words after "should" or "expected" name, if any."""
    if _ASKS_FOR_ERROR.match(words) and not _STARTS_WITH_NEGATION.match(words):
        error_class = _ERROR_CLASS.search(words[:_MAX_DISTANCE_TO_CLASS])
        name = error_class[0] if error_class else ""
        return ReportedOutput(name, "expected", is_error=True)
    words = _VALUE_WITH_TRAILING_WORDS.sub(r"\1", words)
    if words.count(")") > words.count("("):
        # The end of "(should be 4)".
        words = words.removesuffix(")")
    value = _VALUE.fullmatch(words)
    if not value:
        return None
    if value["quoted"]:
        return ReportedOutput(value["quoted"], "expected")
    if _is_value(value["plain"]):
        return ReportedOutput(value["plain"], "expected")
    return None


def _outputs_in_remark(remark: str, default_label: Label) -> Iterator[ReportedOutput]:
    """Yield the outputs that a remark or a comment gives, such as both values in "3, expected 4"."""
    parts = list(split_at_cues(remark[:_MAX_LINE_LENGTH], default_label))
    # If the only cue ends the remark, it labels the value before it: "5, wrong" or "6 as expected".
    last_words, last_label = parts[-1]
    if len(parts) == 2 and not last_words.strip(".!)"):
        parts = [(words, last_label) for words, _ in parts]
    for words, label in parts:
        if not words:
            continue
        if label != "expected":
            yield ReportedOutput(words, label)
            continue
        expected = parse_expectation(words)
        if expected:
            yield expected


def _split_off_remark(result: str) -> tuple[str, str]:
    """Split a result from the remark beside it: "5  <- wrong" gives ("5", "wrong")."""
    before_remark, *after_marker = _REMARK_START.split(result[:_MAX_RESULT_LENGTH], maxsplit=1)
    remark, _, later_lines = "".join(after_marker).partition("\n")
    return f"{before_remark}\n{later_lines}".strip("\n"), remark


def remark_after(result: str) -> str:
    """Return the remark that follows a value on its line, as in "5  <- wrong"."""
    _, remark = _split_off_remark(result)
    return remark


def _multi_line_output_in_comments(step: Step) -> ReportedOutput | None:
    """Return a step's comments as one output, if they have several lines and no cue below their heading."""
    if "\n" not in step.comment:
        return None
    text = _COMMENT_HEADING.sub("", step.comment)
    if not text or any(map(label_of, text.split("\n"))):
        return None
    heading = step.comment.removesuffix(text)
    return ReportedOutput(text, label_of(heading) or step.label)


def outputs_at(step: Step) -> list[ReportedOutput]:
    """Return the outputs that a report gives at a statement: below it, in its comments, and in a remark."""
    result, remark = _split_off_remark(step.result)
    in_remarks: list[ReportedOutput] = []
    for line in (*step.comment.split("\n")[:_MAX_COMMENT_LINES], remark):
        in_remarks += _outputs_in_remark(line, step.label)

    result_label: Label
    if any(output.label == "expected" for output in in_remarks):
        result_label = "happened"
    else:
        result_label = label_of(remark) or step.label
    # What looks like a remark may be part of the output, so both forms are kept.
    results = [ReportedOutput(text, result_label) for text in dict.fromkeys([result, step.result]) if text.strip()]

    in_comments = _multi_line_output_in_comments(step)
    if in_comments:
        return [*results, *in_remarks, in_comments]
    return [*results, *in_remarks]


def _expectations_in_sentence(sentence: str, section_label: Label) -> list[ReportedOutput]:
    """Return what a piece of prose expects. `section_label` is that of its section, such as "Expected result"."""
    clauses = [sentence] if section_label == "expected" else _EXPECTATION.findall(sentence)
    values = []
    for clause in clauses:
        values += _VERB_AND_VALUE.findall(_END_OF_EXPECTATION.split(clause)[0])
    outputs = [ReportedOutput(value, "expected") for value in values]

    # The section's label applies to a bare value, but not to the start of a sentence.
    starts_with_value = sentence[0] == "`" or is_literal(sentence)
    first_label = section_label if starts_with_value else "happened"
    for words, label in split_at_cues(sentence, first_label):
        if label != "expected":
            continue
        expected = parse_expectation(words)
        if expected and (expected.is_error or not values):
            outputs.append(expected)
    return outputs


def _expectations_in_line(line: str, section_label: Label) -> Iterator[ReportedOutput]:
    """Yield what a line of prose expects, each with the call that stands right before its "should"."""
    if _UNCERTAIN.search(line):
        yield from _expectations_in_sentence(line, section_label)
        return
    before_first_call, *parts = _CALL_BEFORE_EXPECTATION.split(line)
    if before_first_call.strip():
        yield from _expectations_in_sentence(before_first_call, section_label)
    for call, sentence in zip(parts[::2], parts[1::2], strict=True):
        for expected in _expectations_in_sentence(sentence, section_label):
            yield replace(expected, call=call)


def _lines_of(passage: Passage) -> list[str]:
    return [line[:_MAX_LINE_LENGTH] for line in exact_lines(passage.text)]


def _expectations_in_prose(passage: Passage) -> Iterator[ReportedOutput]:
    for line in _lines_of(passage):
        # The words in an error message are not the reporter's.
        if not _ERROR_CLASS.match(line):
            yield from _expectations_in_line(line, passage.label)


def _expectation_in_block(passage: Passage, *, block_has_code: bool) -> ReportedOutput | None:
    """Return the output or the error in a block that the report labels as expected."""
    lines = _lines_of(passage)
    # A single line, such as `Point(1, 2)`, may be output although it is valid code.
    if not lines or (block_has_code and len(lines) > 1):
        return None
    error_class = _ERROR_CLASS.search(lines[-1].partition(": ")[0])
    if error_class:
        return ReportedOutput(error_class[0], "expected", is_error=True)
    return ReportedOutput(passage.text, "expected")


def expected_outputs(parsed: ParsedReport) -> list[ReportedOutput]:
    """Return what the reporter expects outside the code: in a block below "Expected:", or as in "It should be `6`"."""
    code_block_ids = {id(step.block) for step in parsed.steps if step.kind == "typed"}
    code_block_ids |= {id(block) for block in parsed.blocks if block.is_marked_as_python and " = " in block.text}
    outputs: list[ReportedOutput] = []
    for passage in parsed.passages:
        if not passage.block.is_fenced:
            if parsed.is_by_reporter(passage.block.post):
                outputs += _expectations_in_prose(passage)
        elif passage.label == "expected" and parsed.is_in_main_post(passage.block):
            expected = _expectation_in_block(passage, block_has_code=id(passage.block) in code_block_ids)
            if expected:
                outputs.append(expected)

    # The prose often repeats what a comment at a statement says.
    at_statements: set[ReportedOutput] = set()
    for step in parsed.steps[:_MAX_STEPS]:
        if step.result or step.comment:
            at_statements.update(outputs_at(step))
    new_outputs = [output for output in dict.fromkeys(outputs) if replace(output, call="") not in at_statements]
    return new_outputs[:_MAX_OUTPUTS]


def _results_in_line(line: str) -> Iterator[ReportedOutput]:
    for result in _STATES_A_RESULT.finditer(line[:_MAX_LINE_LENGTH]):
        start_of_sentence = re.split(r"[.;!] ", line[: result.start()])[-1]
        is_correct = label_of(start_of_sentence) in ("expected", "fine") or _CALLS_IT_CORRECT.match(line, result.end())
        if not is_correct and not _ABOUT_THE_PAST.search(start_of_sentence):
            yield ReportedOutput(result["quoted"] or result["plain"], "happened")


def outputs_in_prose(parsed: ParsedReport) -> list[ReportedOutput]:
    """Return the values that the prose of the main posts says the reporter got, as in "It prints True."."""
    outputs: list[ReportedOutput] = []
    for passage in parsed.passages:
        if not passage.block.is_fenced and passage.label == "happened" and parsed.is_in_main_post(passage.block):
            for line in passage.text.split("\n"):
                outputs += _results_in_line(line)
    return outputs[:_MAX_OUTPUTS]
