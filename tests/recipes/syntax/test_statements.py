import pytest

from harness.recipes.syntax.statements import dedented, is_literal, split_statements, syntax_error, tree_of


@pytest.mark.parametrize("code", ["def f(:", "return 1", "a\0b"])
def test_code_that_does_not_compile_has_no_tree(code):
    assert tree_of(code) is None


def test_a_syntax_error_has_its_line():
    assert syntax_error("a = 1\nb = = 2\n").lineno == 2


@pytest.mark.parametrize(("text", "expected"), [(" [1, None] ", True), ("f(1)", False), ("{[]: 1}", False)])
def test_only_a_valid_literal_is_one(text, expected):
    assert is_literal(text) is expected


def test_the_first_non_blank_line_decides_the_indentation():
    assert dedented(["", "  if a:", "      b()", ""]) == "if a:\n    b()"


@pytest.mark.parametrize(
    ("code", "statements"),
    [
        ("a = '\u00e9'; b = 2  # two", [("a = '\u00e9'", ""), ("b = 2  # two", "two")]),
        ("@cache\ndef f(): pass", [("@cache\ndef f(): pass", "")]),
        ("f()\n# 5\n# 6\ng()", [("f()", "5\n6"), ("g()", "")]),
        ("f()\n\n# now g\ng()", [("f()", ""), ("g()", "")]),
        ("f()\n\n# 5", [("f()", "5")]),
        ("f(", []),
    ],
    ids=["shared line", "decorator", "comments below", "comment on the next", "comment at the end", "not Python"],
)
def test_each_statement_comes_with_its_comments(code, statements):
    assert list(split_statements(code)) == statements


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_statements_are_split_at_any_line_end_that_python_knows(line_end):
    code = f"a = 1{line_end}print(a){line_end}"
    assert [source for source, _ in split_statements(code)] == ["a = 1", "print(a)"]
