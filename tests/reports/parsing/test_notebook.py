import json

import pytest

from harness import InputError
from harness.reports.parsing.notebook import read_notebook


def notebook(*sources, python="3.11.4"):
    cells = [{"cell_type": "code", "source": source} for source in sources]
    content = {"cells": cells, "metadata": {"language_info": {"version": python}}}
    return read_notebook("bug.ipynb", json.dumps(content).encode())


@pytest.mark.parametrize(
    ("cell", "script"),
    [
        ("a = '\u00e9'; f(a)", "a = '\u00e9'; __import__('sys').displayhook((f(a)))\n"),
        ("f();", "f();\n"),
        ("%%time\na = 1", "a = 1\n"),
        ("%timeit -n 3 a = 1", "a = 1\n"),
        ("%env MODE=fast", "__import__('os').environ['MODE'] = 'fast'\n"),
        ("if a:\n    !ls", "if a:\n    pass  # !ls\n"),
        ('a = """\n!ls\n"""', 'a = """\n!ls\n"""\n'),
    ],
)
def test_a_cell_becomes_plain_python(cell, script):
    assert notebook(cell).script.decode() == script


def test_what_pip_installs_is_required():
    assert notebook("%pip install -q 'widget>=1' rich -r more.txt").requirements == ["widget>=1", "rich"]


def test_left_out_lines_are_listed_unless_they_are_harmless():
    assert notebook("%%bash\nls", "%matplotlib inline\n!ls").left_out == ["%%bash", "!ls"]


@pytest.mark.parametrize(("version", "python"), [("3.11.4", "3.11"), ("3.6.9", None)])
def test_its_python_is_used_if_the_harness_can_run_that(version, python):
    assert notebook("a = 1", python=version).python == python


def test_other_json_is_refused():
    with pytest.raises(InputError, match="is not a Jupyter notebook"):
        read_notebook("bug.ipynb", b'{"worksheets": []}')
