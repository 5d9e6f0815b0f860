import json

from support.lab import BAD, BROKEN, GOOD

REPORT = """\
# widget 1.2 cannot work
```pycon
>>> import widget
>>> widget.work()
{}
```
"""
RAISES = REPORT.format('Traceback (most recent call last):\n  File "<stdin>", line 1\nValueError: the bug')


def test_a_report_on_stdin_gives_the_boundaries_a_note_and_a_recipe_to_watch(lab):
    lab.releases({"0.9": BROKEN, "1.0": GOOD, "1.1": BAD, "1.2": BAD, "2.0": GOOD})
    record = json.loads(lab.repro("try", "-", "--format", "json", "--runs", "1", stdin=RAISES).stdout)
    assert (record["introduced_in"], record["fixed_in"]) == ("1.1", "2.0")
    assert "Fixed in widget 2.0" in (lab.folder / "results/report/evidence.md").read_text()
    lab.releases({"2.1": BAD})
    assert "NEWS report" in lab.repro("recheck", "--runs", "1", status=1).stdout


def test_an_issues_url_with_a_wrong_value_shows_what_other_releases_print(lab):
    lab.releases({"1.2": "def work(): return [2, 1]", "2.0": "def work(): return [1, 2]"})
    title, body = REPORT.format("[2, 1]").removeprefix("# ").split("\n", 1)
    lab.index.files["77"] = json.dumps({"title": title, "body": body}).encode()
    said = lab.repro("try", f"http://127.0.0.1:{lab.index.server_port}/team/widget/issues/77", "--runs", "1").stdout
    assert "/api/v3/repos/team/widget/issues/77" in lab.index.requests
    assert "Fixed in widget 2.0" in said
    assert "printed [1, 2]" in said


def test_another_failure_on_the_reporters_version_claims_nothing(lab):
    lab.releases({"1.2": BROKEN, "2.0": BAD})
    said = lab.repro("try", lab.write("issue.md", RAISES)).stdout
    assert said.startswith(
        "widget 1.2, the reporter's version, did not show ValueError: the bug, so nothing is claimed."
    )
    assert not (lab.folder / "recipes").exists()


def test_the_only_release_that_is_named_is_tried_whatever_is_said_of_it(lab):
    lab.releases({"1.2": BAD, "2.0": GOOD})
    report = RAISES.replace("widget 1.2 cannot work", "I hoped that widget 1.2 had the fix")
    assert "Fixed in widget 2.0" in lab.repro("try", "-", "--runs", "1", stdin=report).stdout


def test_a_block_that_shows_what_works_is_not_taken_for_the_bug(lab):
    lab.releases({"1.2": "def work(size=0): return size"})
    report = REPORT.format("0") + "With a size:\n```\n>>> widget.work(5)\n4\n```\n"
    assert "nothing is claimed" in lab.repro("try", "-", stdin=report).stdout
