import pytest

from harness.shrinking import cuts
from harness.shrinking.cuts import Cut, Source, apply_cuts


def results_of(cutter, text):
    return [apply_cuts(text, [cut]) for cut in cutter(Source(text))]


@pytest.mark.parametrize(
    ("cutter", "text", "results"),
    [
        (cuts.lines, "ls\npwd\n", ["pwd\n", "ls\n"]),
        (cuts.top_statements, "@cache\ndef f(): pass\nf()\n", ["f()\n", "@cache\ndef f(): pass\n"]),
        (cuts.inner_statements, "if a:\n    f()\n", ["if a:\n    pass\n"]),
        (cuts.wrappers, "with a:\n    f()\n    g()\n", ["f()\ng()\n"]),
        (cuts.wrappers, "@cache\ndef f(): pass\n", ["def f(): pass\n"]),
        (cuts.items, "f('\u00e9', b=2)\n", ["f(b=2)\n", "f('\u00e9')\n"]),
        (cuts.items, "{1: 2, 3: 4}\n", ["{3: 4}\n", "{1: 2}\n"]),
        (cuts.items, "f'{g(1)}'\n", []),
        (cuts.comments, "# Set-up.\nf()  # here\n", ["f()  # here\n"]),
        (cuts.comments, "f()\n\n\ng()\n", ["f()\n\ng()\n"]),
    ],
)
def test_each_cutter_proposes_its_own_kind_of_cut(cutter, text, results):
    assert results_of(cutter, text) == results


def test_a_cut_inside_another_is_skipped():
    assert apply_cuts("abcdef", [Cut(2, 3, "X"), Cut(1, 5, "-")]) == "a-f"


@pytest.mark.parametrize(
    ("line", "kept"), [(5, "import widget\nrows = []\nrows.append(1)\nwidget.f(rows)\n"), (None, "print('done')\n")]
)
def test_the_first_cut_keeps_what_the_failing_line_depends_on(line, kept):
    text = "import widget\nrows = []\nwidget.g()\nrows.append(1)\nwidget.f(rows)\nprint('done')\n"
    assert apply_cuts(text, cuts.unneeded_by(Source(text), line)) == kept
