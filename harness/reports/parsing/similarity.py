"""Say how closely a text in a report matches what a statement printed."""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import lru_cache

from harness.judge.message_matching import normalised
from harness.judge.output_matching import same_values

from .outcomes import MIN_DISTINCTIVE_LENGTH, StatementOutcome, exact_lines, normalised_lines

_MAX_VALUE_LENGTH = 2000
_MAX_SENTENCE_LENGTH = 4000
# '5' or "None"
_QUOTED_LITERAL = re.compile(r"""['"](?:-?[\d.]+|True|False|None)['"]""")
# "1.25", but not "1.25e3"
_DECIMAL = re.compile(r"\d+\.\d+(?![\deE])")
_DTYPE = re.compile(r"dtype[=:] ?'?(\w+)")
# What `normalised` puts in place of a path, a time or an address.
_MASK = "~"

# Each passage of a report is compared with many outcomes. The lists are shared: do not change them.
cached_lines = lru_cache(maxsize=4096)(normalised_lines)


class Similarity(IntEnum):
    """How well a text matches an outcome. A higher value is a better match, and only NONE is false."""

    NONE = 0
    LOOSE = 1
    """The same but for paths, times or formatting, or one is a part of the other."""
    EXACT = 2
    NAMED_BY_USER = 3
    """The outcome is what the user gave with --instead-of, which overrides any other match."""


def contains_lines(whole: Sequence[str], part: Sequence[str]) -> bool:
    """Say whether `whole` has all the lines of `part`, one right after the other."""
    if not part:
        return False
    whole_text = "\n".join(whole)
    part_text = "\n".join(part)
    return f"\n{part_text}\n" in f"\n{whole_text}\n"


def _has_same_digits(expected: str, actual: str) -> bool:
    """Say whether the decimals of two texts agree, to as many places as `expected` gives."""
    expected_numbers = _DECIMAL.findall(expected)
    actual_numbers = _DECIMAL.findall(actual)
    if len(expected_numbers) != len(actual_numbers):
        return True
    for expected_number, actual_number in zip(expected_numbers, actual_numbers, strict=True):
        places = len(expected_number.partition(".")[2])
        if round(float(actual_number), places) != float(expected_number):
            return False
    return True


def agrees_in_details(*, expected: str, actual: str) -> bool:
    """Check the details that a loose match ignores: digits, dtypes, times, paths and hexadecimal numbers.

    In an expected output, one of these may be the very thing that the report is about.
    """
    if not _has_same_digits(expected=expected, actual=actual):
        return False
    if _MASK in normalised(expected) and not same_values(expected, actual):
        return False
    expected_dtypes = set(_DTYPE.findall(expected))
    actual_dtypes = set(_DTYPE.findall(actual))
    if expected_dtypes and actual_dtypes:
        return bool(expected_dtypes & actual_dtypes)
    return True


def _is_value_in_a_sentence(line: str, outcome: StatementOutcome) -> bool:
    """Say whether a line is the outcome's value with only words around it, as in "prints 5, sadly"."""
    value = re.escape(" ".join(outcome.lines)[:_MAX_VALUE_LENGTH])
    pattern = rf"""[A-Za-z :>='"`-]*?(?<![\w-]){value}[`'",.!;( ]*(?: [A-Za-z ,.!]*)?"""
    return bool(re.fullmatch(pattern, line[:_MAX_SENTENCE_LENGTH]))


def _has_distinctive_overlap(lines: Sequence[str], outcome: StatementOutcome) -> bool:
    """Say whether the lines contain the outcome or it contains them, and the shared part is no coincidence."""
    if outcome.is_distinctive and contains_lines(lines, outcome.lines):
        return True
    return len("".join(lines)) >= MIN_DISTINCTIVE_LENGTH and contains_lines(outcome.lines, lines)


def similarity(text: str, outcome: StatementOutcome, *, at_statement: bool) -> Similarity:
    """Say how well a text of the report matches an outcome.

    `at_statement` says that the text stands right at the statement. Any other text may hold the output of several
    statements, or only a part of one.
    """
    lines = cached_lines(text)
    if not lines or not outcome.lines:
        return Similarity.NONE
    # '5' is not 5.
    if len(lines) == 1 and len(_QUOTED_LITERAL.findall(text)) != len(_QUOTED_LITERAL.findall(outcome.text)):
        return Similarity.NONE
    if lines == outcome.lines:
        return Similarity.EXACT if exact_lines(text) == outcome.exact_lines else Similarity.LOOSE

    if at_statement:
        overlaps = contains_lines(lines, outcome.lines) or _is_value_in_a_sentence(lines[0], outcome)
    else:
        overlaps = _has_distinctive_overlap(lines, outcome)
    if overlaps or same_values(text, outcome.text):
        return Similarity.LOOSE
    return Similarity.NONE


def best_similarity(texts: Iterable[str], outcome: StatementOutcome, *, at_statement: bool) -> Similarity:
    return max((similarity(text, outcome, at_statement=at_statement) for text in texts), default=Similarity.NONE)
