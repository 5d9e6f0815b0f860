"""The flags of `repro try`, typed as a user types them."""

import json
from pathlib import Path

import pytest
from support.lab import BAD, GOOD, PROBE

from harness.recipes import load_recipe


def try_script(lab, *flags, script=PROBE):
    """Run `repro try` on a script that uses widget, and return the record."""
    lab.write("bug.py", script)
    return json.loads(lab.repro("try", "bug.py", "--with", "widget", "--runs", "1", "--format", "json", *flags).stdout)


def verdicts(record):
    return {cell["versions"]["widget"]: cell["verdict"] for cell in record["cells"]}


def test_warns_makes_only_that_warning_the_bug(double):
    warns = "import warnings\ndef work(): warnings.warn('careful', {})"
    double.releases({"1.0": warns.format("FutureWarning"), "1.1": warns.format("UserWarning")})
    record = try_script(double, "--warns", "FutureWarning")
    assert verdicts(record) == {"1.0": "reproduced", "1.1": "not-reproduced"}


def test_output_makes_a_part_of_a_printed_line_the_bug(double):
    double.releases({"1.0": "def work(): print('done')", "1.1": "def work(): print('3 rows lost, done')"})
    record = try_script(double, "--output", "rows lost")
    assert verdicts(record) == {"1.0": "not-reproduced", "1.1": "reproduced"}


@pytest.mark.parametrize(
    ("pick", "expected"),
    [("minors", ["1.0.1", "1.1", "2.0"]), ("majors", ["1.1", "2.0"])],
)
def test_pick_chooses_the_releases_that_are_run(double, pick, expected):
    double.releases({"1.0": BAD, "1.0.1": BAD, "1.1": BAD, "2.0": BAD})
    assert sorted(verdicts(try_script(double, "--pick", pick))) == expected


def test_as_of_installs_the_dependencies_of_that_day(lab):
    lab.index.publish("widget", "1.0", BAD, requires=["dep"], day="2024-06-01")
    lab.index.publish("dep", "1.0", day="2024-05-01")
    lab.index.publish("dep", "2.0", day="2024-08-01")
    lab.index.publish("dep", "3.0", day="2024-10-01")
    try_script(lab, "--as-of", "2024-09-01")
    [lock] = lab.locks()
    assert {wheel["name"]: wheel["version"] for wheel in lock["wheels"]} == {"dep": "2.0", "widget": "1.0"}


def test_launcher_starts_the_script_on_that_many_ranks(lab):
    lab.publish_launcher()
    lab.releases({"1.0": "import os\ndef work():\n    if os.environ.get('RANK') == '1': raise ValueError('the bug')"})
    [cell] = try_script(lab, "--launcher", "torchrun:2", "--raises", "ValueError")["cells"]
    assert (cell["launcher"], cell["verdict"]) == ("torchrun:2", "reproduced")


def test_slower_makes_a_slowdown_by_that_factor_the_bug(lab):
    sleeps = "import time\ndef work(): time.sleep({})"
    lab.releases({"1.0": sleeps.format(0.01), "1.1": sleeps.format(0.3)})
    record = try_script(lab, "--slower", "3")
    assert verdicts(record)["1.1"] == "reproduced"
    assert load_recipe("bug").spec.comparison_symptom.slower == 3


def test_more_memory_makes_growth_by_that_factor_the_bug(lab):
    allocates = "def work(): return len(b'x' * ({} << 20))"
    lab.releases({"1.0": allocates.format(5), "1.1": allocates.format(90)})
    record = try_script(lab, "--more-memory", "4")
    assert verdicts(record)["1.1"] == "reproduced"
    assert load_recipe("bug").spec.comparison_symptom.more_memory == 4


def test_shrink_saves_the_script_without_what_the_bug_does_not_need(double):
    double.releases({"1.0": BAD, "1.1": GOOD})
    try_script(double, "--shrink", script="import widget\nunused = 1\nwidget.work()\n")
    assert Path("recipes/bug.py").read_text() == "import widget\nwidget.work()\n"


def test_model_writes_the_probe_of_a_report_without_code(double, chat):
    double.releases({"1.0": "def work(): return 'poor'", "1.1": GOOD})
    double.write("issue.md", "# widget 1.0 gives the wrong word\nIts work is said to be fine, and is not.\n")
    chat.replies = ["```python\nimport widget\nassert widget.work() == 'fine'\n```"]
    record = json.loads(double.repro("try", "issue.md", "--model", "tiny", "--runs", "1", "--format", "json").stdout)
    assert (record["written_by"], record["fixed_in"]) == ("tiny", "1.1")
