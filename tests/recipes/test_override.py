import pytest

from harness.recipes.override import Override, parse_override


@pytest.mark.parametrize(
    "keys",
    [
        {"launcher": "python", "args": ["--batch", "8"]},
        {"args": []},
        {"args": ["two words", "it's"]},
        {"env": {"A": "x=y", "B": None}},
        {"pins": {"numpy": "1.26.4"}},
    ],
)
def test_an_override_is_written_as_the_command_line_reads_it(keys):
    override = Override(**keys)
    assert Override(**parse_override(str(override))) == override


@pytest.mark.parametrize("text", ["python", "batch=8", "args='open"])
def test_other_text_is_refused(text):
    with pytest.raises(ValueError, match=r"KEY=VALUE|quotation"):
        parse_override(text)
