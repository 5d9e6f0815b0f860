"""What a report says of its statements: the results that it pastes, and those that it wishes for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from harness.recipes.syntax.statements import is_literal, tree_of

from .cue_words import Label, label_of, labelled_parts
from .outcomes import exact_lines, steady_lines
from .parsed import ParsedReport
from .steps import Step

# Begins a remark after a pasted value.
_REMARK = re.compile(
    r"(?i)(?<=\S)\s+(?:#|<-+ |<=+ |\u2190|\(?(?=(?:but )?(?:it |this is |I )?(?:should|expected|wrong|instead of)\b))"
)
_FILLER = r"(?i:[:*=>-]|(?:to|be|been|have|is|it|return|print|give|yield|produce|result|output|value|the|probably)\b| )"
_VALUE = re.compile(rf"{_FILLER}{{0,20}}(?:`([^`]+)`.*|(?<!\w)([^`]*?)[.,;!]?)")
# A plain value may have more of its sentence after it, as in "6 for this input".
_GOES_ON = re.compile(
    r"(?<![\w.])(-?\d+(?:\.\d+)?|True|False|None|[\]}]),? (?:in|on|for|with|as|here|because|since|when)\b[^`]*"
)
_WISHING = re.compile(r"(?i)(?<!n't )(?<!not )\b(?:should|expect(?:ed)?|ought)\b.*")
_GIVES = re.compile(r"(?i)(?<!n't )(?<!not )(?<!not to )\b(?:return|equal|give|print|yield|output|produce)s? `([^`]+)`")
_TELLS_A_RESULT = re.compile(
    r"(?i:\b(?:prints|returns|gives(?: me)?|outputs|yields|produces|evaluates to|(?:I|we|you) (?:get|got|see)"
    r"|(?:result|output|value|answer) is)):? "
    r"""(?:`(?P<quoted>[^`]{1,200})`|(?P<plain>-?\d+(?:\.\d+)?|True|False|None|nan|\[[^\]]{0,200}\]|'[^']{0,200}')"""
    r"(?=[.,;!)]?(?: *$| (?:instead|but|and|here|when|for|on|in|with|although|where|which)\b)|[.,;!] ))"
)
_CALLS_IT_RIGHT = re.compile(r"(?i),? (?:which is|and that is|as) (?:correct|right|fine|expected|it should)\b")
_NAMES_ITS_CALL = re.compile(r"`([^`]{1,200}\))` (?=should|ought to|is expected to)")
_HEDGE = re.compile(r"(?i)\b(maybe|perhaps|possibly|not sure|whether)\b")
_OF_THE_PAST = re.compile(r"(?i)\b(used to|previously|before|old(er)?|earlier)\b")
_BUT = re.compile(r"(?i)\b(?:but|however|instead|currently|now|whereas)\b|\. ")
_ERROR = re.compile(
    r"(?i:(?:\w+ ){0,3}?(?:raise|throw|error out|an? (?:error|exception)\b)\w*)"
    r"|(?:(?:to |be |get |an? |[:`])*(?=[\w.]*(?:Error|Exception)\b))"
)
_ERROR_NAME = re.compile(r"\b[A-Z]\w*(?:Error|Exception)\b|\bInvalid[A-Z]\w+")


@dataclass(frozen=True)
class ReportedOutput:
    """One result that a report gives."""

    text: str
    label: Label
    is_error: bool = False
    """Whether it is a wish for an error. `text` is then the error's class, or empty for any."""
    call: str = ""
    """The code of which the prose says it, as in "`f()` should return `6`"."""

    @property
    def is_right(self) -> bool:
        return self.label != "happened"

    def in_words(self) -> str:
        return self.text or "an error"

    def line_by_line(self) -> list["ReportedOutput"]:
        """Split an output into its lines, since each may come from another statement."""
        lines = (line for line in self.text.splitlines() if steady_lines(line))
        return [replace(self, text=line) for line in lines] or [self]


def _is_value(text: str) -> bool:
    """Say whether unquoted words are a value such as 6, None or [x, y], and not more English."""
    is_word = re.fullmatch(r"[A-Za-z ]*", text) and text not in ("True", "False", "None", "nan", "inf")
    return not is_word and bool(tree_of(text))


def wish_in(words: str) -> ReportedOutput | None:
    """Return the value or the error that the words after "should" or "expected" name."""
    if _ERROR.match(words) and not re.match(r"(\w+ ){0,3}(no|not|without)\b", words):
        name = _ERROR_NAME.search(words[:100])
        return ReportedOutput(name[0] if name else "", "wished", is_error=True)
    words = _GOES_ON.sub(r"\1", words)
    found = _VALUE.fullmatch(words.removesuffix(")") if words.count(")") > words.count("(") else words)
    value = found and (found[1] or (found[2] if _is_value(found[2]) else None))
    return ReportedOutput(value, "wished") if value else None


def _in_remark(remark: str, label: Label) -> Iterator[ReportedOutput]:
    """Yield the results that a remark gives.

    A value takes the label of the remark's closing word, as in "5, wrong" and "6 as expected".
    """
    parts = list(labelled_parts(remark[:2000], label))
    closing = parts[-1][1] if len(parts) == 2 and not parts[-1][0].strip(".!)") else None
    for words, own in parts:
        if words and (closing or own) == "wished":
            yield from filter(None, [wish_in(words)])
        elif words:
            yield ReportedOutput(words, closing or own)


def remark_after(result: str) -> str:
    """Return the remark that follows a pasted value on its line, as in "5  <- wrong"."""
    return "".join(_REMARK.split(result[:8000], maxsplit=1)[1:]).partition("\n")[0]


def said_at(step: Step) -> list[ReportedOutput]:
    """Return the result below a statement, and what the comments and remarks beside the two say."""
    result, *remarks = _REMARK.split(step.result[:8000], maxsplit=1)
    remark, _, rest = "".join(remarks).partition("\n")
    found = [one for line in (*step.comment.split("\n")[:20], remark) for one in _in_remark(line, step.label)]
    closing = label_of(remark) if not any(one.label == "wished" for one in found) else "happened"
    # A value of several lines may stand in comments, below a heading such as "Output:".
    commented = re.sub(r"\A[A-Za-z ]{1,20}:\s*\n", "", step.comment) if "\n" in step.comment else ""
    if commented and not any(map(label_of, commented.split("\n"))):
        found.append(ReportedOutput(commented, label_of(step.comment.removesuffix(commented)) or step.label))
    shown = dict.fromkeys([f"{result}\n{rest}".strip("\n"), step.result])
    return [*(ReportedOutput(text, closing or step.label) for text in shown if text.strip()), *found]


def _in_prose(line: str, label: Label) -> Iterator[ReportedOutput]:
    """Yield the wishes of one line. `label` is that of its section, such as "Expected result"."""
    clauses = [line] if label == "wished" else _WISHING.findall(line)
    given = [value for one in clauses for value in _GIVES.findall(_BUT.split(one)[0])]
    yield from (ReportedOutput(value, "wished") for value in given)
    parts = labelled_parts(line, label if line[0] == "`" or is_literal(line) else "happened")
    others = filter(None, (wish_in(words) for words, own in parts if own == "wished"))
    yield from (one for one in others if one.is_error or not given)


def _with_their_calls(line: str, label: Label) -> Iterator[ReportedOutput]:
    """Yield the wishes of one line, each with the call that stands right before its "should"."""
    before, *rest = [line] if _HEDGE.search(line) else _NAMES_ITS_CALL.split(line)
    if before.strip():
        yield from _in_prose(before, label)
    for call, words in zip(rest[::2], rest[1::2], strict=True):
        yield from (replace(wish, call=call) for wish in _in_prose(words, label))


def loose_wishes(parsed: ParsedReport) -> list[ReportedOutput]:
    """Return what the reporter wishes for outside the code: an expected block, or "Expected: `6`"."""
    with_code = {id(step.block) for step in parsed.steps if step.kind == "typed"}
    with_code |= {id(block) for block in parsed.blocks if block.language.startswith("py") and " = " in block.text}
    found: list[ReportedOutput] = []
    for one in (one for one in parsed.pasted if parsed.is_reporters(one.block.post)):
        lines = [line[:2000] for line in exact_lines(one.text)]
        is_expected_block = one.block.number and one.label == "wished" and one.block.post in parsed.first_posts
        if is_expected_block and lines and (len(lines) == 1 or id(one.block) not in with_code):
            error = _ERROR_NAME.search(lines[-1].partition(": ")[0])
            found.append(
                ReportedOutput(error[0], "wished", is_error=True) if error else ReportedOutput(one.text, "wished")
            )
        for line in (line for line in lines if not one.block.number and not _ERROR_NAME.match(line)):
            found += _with_their_calls(line, one.label)
    # The prose often repeats what stands at a statement.
    at_statements = {said for step in parsed.steps[:2000] if step.result or step.comment for said in said_at(step)}
    return [wish for wish in dict.fromkeys(found) if replace(wish, call="") not in at_statements][:50]


def results_in_prose(parsed: ParsedReport) -> list[ReportedOutput]:
    """Return the values that the report's own prose says were given, as in "It prints True." or "I get `[1, 2]`"."""
    found = []
    own = (passage for passage in parsed.pasted if passage.block.post in parsed.first_posts)
    prose = (passage.text for passage in own if not passage.block.number and passage.label == "happened")
    for line in "\n".join(prose).split("\n"):
        for telling in _TELLS_A_RESULT.finditer(line[:2000]):
            clause = re.split(r"[.;!] ", line[: telling.start()])[-1]
            if label_of(clause) in ("wished", "fine") or _OF_THE_PAST.search(clause):
                continue
            if not _CALLS_IT_RIGHT.match(line, telling.end()):
                found.append(ReportedOutput(telling["quoted"] or telling["plain"], "happened"))
    return found[:50]
