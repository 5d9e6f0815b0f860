import pytest

from harness.recipes.syntax.typography import fix_typography


@pytest.mark.parametrize(
    ("typeset", "plain"),
    [
        ("f(\u201ca\u201d, \u2018b\u2019)", "f(\"a\", 'b')"),
        ("a\u00a0= 1\u200b", "a = 1"),
    ],
)
def test_curly_quotes_and_odd_spaces_become_plain(typeset, plain):
    assert fix_typography(typeset) == plain


def test_strings_and_comments_keep_their_characters():
    assert fix_typography("a\u00a0= '\u201cx\u201d'  # \u2018y\u2019") == "a = '\u201cx\u201d'  # \u2018y\u2019"
