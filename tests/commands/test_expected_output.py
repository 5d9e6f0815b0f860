"""An expected output is met only by that output."""

import json

import pytest

REPORT = """# Wrong count in widget 1.0

```python
import widget
print(widget.save())
```

Actual output:

```
Saved 0 files{ending}
```

Expected output:

```
Saved 3 files{ending}
```
"""


@pytest.mark.parametrize("ending", [".", "...", ""])
@pytest.mark.parametrize(
    ("later_body", "is_fixed"), [("return 'Saved 3 files{ending}'", True), ("raise ValueError('no room')", False)]
)
def test_an_unrelated_error_is_not_the_expected_sentence(double, ending, later_body, is_fixed):
    bodies = {"1.0": "return 'Saved 0 files{ending}'", "1.1": later_body}
    double.releases({version: f"def save(): {body.format(ending=ending)}" for version, body in bodies.items()})
    double.write("issue.md", REPORT.format(ending=ending))
    record = json.loads(double.repro("try", "issue.md", "--runs=1", "--format=json").stdout)
    assert record["fixed_in"] == ("1.1" if is_fixed else None)
