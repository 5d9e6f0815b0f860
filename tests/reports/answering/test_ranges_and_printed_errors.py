"""Whole answers, with a test double in place of the engine."""

import json

import pytest
from support.lab import BAD, GOOD

FAILS = "def work():\n    raise ValueError('the total is negative')\n"
CATCHES = """widget 1.0

```python
import widget
try:
    said = widget.work()
except Exception as error:
    said = f"{type(error).__name__}: {error}"
print("GOT", {"result": said})
```

```
{"result": "ValueError: the total is negative"}
```
"""


def answer(double, text, *flags):
    double.write("issue.md", f"# A bug\n\n{text}")
    return double.repro("try", "issue.md", *flags).stdout


@pytest.mark.parametrize(("later", "headline"), [(FAILS, "Still open in widget 1.1"), (GOOD, "Fixed in widget 1.1")])
def test_an_error_that_the_code_catches_and_prints_is_the_reported_failure(double, later, headline):
    double.releases({"1.0": FAILS, "1.1": later})
    assert headline in answer(double, CATCHES)


def test_another_printed_error_is_no_fix(double):
    double.releases({"1.0": FAILS, "1.1": "def work():\n    raise TypeError('something else went wrong')\n"})
    assert "Fixed in" not in answer(double, CATCHES)


def test_a_range_bounds_the_search_after_a_fix_too(double):
    double.releases({"1.0": BAD, "1.1": GOOD, "1.2": GOOD})
    double.write("bug.py", "import widget\nwidget.work()\n")
    printed = double.repro("try", "bug.py", "--with", "widget<1.2", "--raises", "ValueError", "--format", "json")
    assert {cell["versions"]["widget"] for cell in json.loads(printed.stdout)["cells"]} == {"1.0", "1.1"}


def test_a_range_bounds_the_search_at_both_ends(double):
    double.releases({f"1.{minor}": BAD for minor in range(5)})
    report = "widget 1.2\n\n```python\nimport widget\nwidget.work()\n```\n\n```\nValueError: the bug\n```\n"
    record = json.loads(answer(double, report, "--with", "widget>=1.1,<1.4", "--format", "json"))
    assert {cell["versions"]["widget"] for cell in record["cells"]} == {"1.1", "1.2", "1.3"}
