"""Rulings on reports that are files. Cells are run by the test double."""

import harness


def test_accept_rules_on_the_report_that_the_file_holds_now(double):
    package = "def net(): return {}\ndef tax(): return {}\n"
    double.releases({"2.0": package.format(10, 1), "2.1": package.format(11, 1), "2.2": package.format(11, 2)})
    fixes = []
    for function in ("net", "tax"):
        text = f"widget 2.0 gives a strange sum:\n```python\nimport widget\nwidget.{function}()\n```\n"
        double.repro("try", double.write("sums.md", text), "--runs", "1")
        fixes.append(harness.accept("sums", double.options(runs=1)).record.fixed_in)
    assert fixes == ["2.1", "2.2"]
