from harness.reports.parsing.command_output import shared_output

UNUSED = "a.py:1:1: W0611 the import of os is never used"
TOO_LONG = "a.py:2:80: E501 this line is far too long to read"


def compare(output, block="", prose="", input_file=""):
    return shared_output(output, reported_blocks=[block], prose=prose, input_files=[input_file])


def test_a_diagnostic_matches_whatever_file_it_names():
    shared = compare([UNUSED], block="src/mine.py:7:1: W0611 the import of os is never used")
    assert (shared.lines, shared.has_diagnostic, shared.covers_a_block) == ((UNUSED,), True, True)


def test_a_message_may_be_quoted_in_prose():
    assert compare([UNUSED], prose="It says `the import of os is never used`.").lines == (UNUSED,)


def test_a_block_with_a_second_diagnostic_is_not_covered():
    assert not compare([UNUSED], block=f"{UNUSED}\n{TOO_LONG}").covers_a_block


def test_a_reworded_diagnostic_is_included_next_to_a_shared_one():
    reworded = "a.py:2:80: E501 this line is much too long to read"
    assert compare([UNUSED, reworded], block=f"{UNUSED}\n{TOO_LONG}").lines == (UNUSED, reworded)


def test_plain_output_covers_a_block_without_its_prompt():
    shared = compare(["3 files unchanged"], block="$ widget format\n3 files unchanged")
    assert (shared.has_diagnostic, shared.covers_a_block) == (False, True)


def test_an_echo_of_the_input_is_no_evidence():
    assert compare(["import os, sys"], block="import os, sys", input_file="import os, sys") is None


def test_a_short_line_is_no_evidence():
    assert compare(["done"], block="done") is None
