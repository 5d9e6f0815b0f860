import pytest

from harness.recipes.syntax.embedded_code import expressions_in, find_statement_end, is_code


@pytest.mark.parametrize(
    ("text", "end"),
    [
        ("f()\n    g()", 1),
        ("f(1,\n2)\nprose", 2),
        ("f(')',  # )\n2)\nprose", 2),
        ('a = """(\n"""\nprose', 2),
        ("if a:\n    f()\n\nelse:\n    g()\n\nprose", 5),
        ("@cache\ndef f():\n    pass\nprose", 3),
    ],
)
def test_a_statement_ends_where_its_brackets_and_its_body_end(text, end):
    assert find_statement_end(text.split("\n"), 0) == (end, True)


def test_a_bracket_that_never_closes_is_reported():
    assert find_statement_end(["f(1,", "prose"], 0) == (2, False)


@pytest.mark.parametrize("text", ["Example: this", "settings.py", '{"a": 1}', "-f(x)", "f(x),", "pass", "42"])
def test_prose_and_output_are_not_code_although_they_parse(text):
    assert not is_code(text, needs_call=True)


@pytest.mark.parametrize("text", ["import widget", "size = 3", "widget.load().size"])
def test_statements_and_calls_are_code(text):
    assert is_code(text, needs_call=True)


def test_calls_are_found_in_prose_with_and_without_backticks():
    assert list(expressions_in("Both add(1, 2), and `x + 1` fail.")) == ["x + 1", "add(1, 2)"]


def test_a_mere_mention_of_a_name_or_an_argument_is_not_an_expression():
    assert list(expressions_in("See `widget.load()`, `load(...)`, `axis=1` and class Row(Base).")) == []
