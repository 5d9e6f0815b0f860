import pytest

from harness.base.model.report import Post, Report
from harness.reports.parsing.interpret import interpretations_of
from harness.reports.parsing.parsed import parse


def script(code, **details):
    return Post(text=f"```python\n{code}\n```\n", **details)


def sources(*posts):
    parsed = parse(Report(name="issue", address="issue.md", posts=posts))
    return [interpretation.source for interpretation in interpretations_of(parsed, "widget")]


@pytest.mark.parametrize(
    ("code", "added"),
    [
        ("def main(): pass", "main()\n"),
        ("def test_a(fixture): pass", ""),
        ("def test_a(): pass\ntest_a()", ""),
        ("class TestA:\n    def test_b(self): pass", "TestA().test_b()\n"),
        ("class A(TestCase):\n    def test_b(self): pass", "A('test_b').debug()\n"),
        ("total = add(1, 2)", "total\n"),
        ("TOTAL = add(1, 2)", ""),
    ],
)
def test_what_a_block_only_defines_or_assigns_is_called_or_shown(code, added):
    assert sources(script(code))[0] == f"{code}\n{added}"


def test_an_added_import_goes_below_a_future_import():
    assert sources(script("from __future__ import annotations\nnp.zeros(1)")) == [
        "from __future__ import annotations\nimport numpy as np\nnp.zeros(1)\n"
    ]


def test_a_maintainers_script_comes_first_and_other_scripts_last():
    posts = [script("f()"), script("import a", comment=1), script("import b", comment=2, by_maintainer=True)]
    assert sources(*posts) == ["import b\n", "f()\nimport a\nimport b\n", "import a\n"]


def test_the_comment_that_the_user_points_at_comes_first():
    assert sources(script("g()", comment=1), script("f()")) == ["g()\n", "f()\ng()\n"]
