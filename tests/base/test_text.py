import pytest

from harness.base.text import (
    count,
    escape_controls,
    format_size,
    listed,
    one_line,
    parse_size,
    sentence,
    straighten_quotes,
)


def test_control_characters_are_escaped_except_tabs_and_newlines():
    assert escape_controls("a\x1b[31m\tb\r\nc\rd\u202e") == "a\\x1b[31m\tb\nc\\rd\\u202e"


def test_curly_quotes_become_straight():
    assert straighten_quotes("\u201cit\u2019s\u201d") == '"it\'s"'


@pytest.mark.parametrize(("text", "line"), [(" ab\n\tcde ", "ab cde"), ("abcdefg", "abc...")])
def test_one_line_is_cut_only_beyond_the_limit(text, line):
    assert one_line(text, limit=6) == line


@pytest.mark.parametrize(("number", "text"), [(0, "0 runs"), (1, "1 run"), (2, "2 runs")])
def test_only_one_is_singular(number, text):
    assert count(number, "run") == text


@pytest.mark.parametrize(("items", "text"), [("", ""), ("a", "a"), ("ab", "a or b"), ("abc", "a, b or c")])
def test_the_joiner_comes_before_the_last_item(items, text):
    assert listed(iter(items), "or") == text


@pytest.mark.parametrize(("number", "text"), [(999, "999 bytes"), (1000, "1.0 kB"), (2.5e6, "2.5 MB"), (3e9, "3.0 GB")])
def test_sizes_are_shown_in_decimal_units(number, text):
    assert format_size(number) == text


@pytest.mark.parametrize(("text", "number"), [("4096", 4096), ("4k", 4096), (" 1.5 MiB ", 1_572_864), ("16t", 2**44)])
def test_sizes_are_parsed_in_binary_units(text, number):
    assert parse_size(text) == number


@pytest.mark.parametrize("text", ["", "lots", "-1g", "4095", "17t"])
def test_a_size_that_is_malformed_or_out_of_range_is_refused(text):
    with pytest.raises(ValueError, match="is not a size"):
        parse_size(text)


@pytest.mark.parametrize(("words", "text"), [("", ""), ("no GPU here", "No GPU here.")])
def test_a_sentence_changes_the_case_of_its_first_letter_only(words, text):
    assert sentence(words) == text
