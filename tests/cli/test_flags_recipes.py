"""The flags of the commands that start from a recipe, typed as a user types them."""

import shutil
from pathlib import Path

import pytest
from support.lab import BAD, GOOD


@pytest.mark.parametrize(
    ("old", "new", "expected", "status"),
    [
        pytest.param(BAD, GOOD, "not-reproduced", 0, id="fixed as expected"),
        pytest.param(BAD, GOOD, "reproduced", 1, id="unexpectedly fixed"),
        pytest.param(GOOD, BAD, "reproduced", 0, id="open as expected"),
        pytest.param(GOOD, BAD, "not-reproduced", 1, id="unexpectedly open"),
    ],
)
def test_recheck_expect_exits_1_unless_the_newest_release_has_that_verdict(double, old, new, expected, status):
    double.releases({"1.0": old, "1.1": new})
    double.recipe()
    double.repro("matrix", "bug")
    double.repro("recheck", "--expect", expected, status=status)


def test_recheck_expect_names_the_release_with_another_verdict(double):
    double.recipe()
    double.repro("matrix", "bug")
    done = double.repro("recheck", "--expect", "not-reproduced", status=1)
    assert done.stderr == "Expected not-reproduced, but widget 1.0, Python 3.12 is reproduced.\n"


def test_recheck_exits_1_for_a_changed_verdict_even_if_it_is_the_expected_one(double):
    double.recipe()
    double.repro("matrix", "bug")
    double.releases({"1.1": GOOD})
    assert "NEWS bug" in double.repro("recheck", "--expect", "not-reproduced", status=1).stdout


def test_relock_resolves_again_instead_of_using_the_saved_lock(lab):
    lab.index.publish("widget", "1.0", "from dep import work", requires=["dep"])
    lab.index.publish("dep", "1.0", BAD)
    lab.recipe()
    lab.repro("matrix", "bug")
    lab.index.publish("dep", "2.0", GOOD)
    lab.repro("matrix", "bug")
    assert lab.verdicts() == {"1.0": "reproduced"}
    lab.repro("matrix", "bug", "--relock")
    assert lab.verdicts() == {"1.0": "not-reproduced"}


def test_shrink_test_prints_the_probe_as_a_pytest_file(lab):
    lab.index.publish_pytest()
    lab.releases({"1.0": BAD, "1.1": GOOD})
    lab.recipe()
    assert lab.repro("shrink", "bug", "--test").stdout == "import widget\n\n\ndef test_bug():\n    widget.work()\n"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [((), ["widget-1.0-py3-none-any.whl"]), (("--no-wheels",), [])],
    ids=["default", "--no-wheels"],
)
def test_export_has_the_wheels_unless_no_wheels_is_given(double, flags, expected):
    double.recipe()
    double.repro("export", "bug", "1.0", "--to", "bundle", *flags)
    assert [wheel.name for wheel in Path("bundle").rglob("*.whl")] == expected


def test_export_workaround_applies_its_settings(double):
    double.recipe(workarounds={"safe mode": {"env": {"MODE": "safe"}}, "slow mode": {"env": {"MODE": "slow"}}})
    commands = double.repro("export", "bug", "1.0", "--to", "bundle", "--workaround", "slow mode").stdout
    assert "MODE=slow" in commands


def test_shell_workaround_applies_its_settings(lab):
    lab.recipe(env={"MODE": "fast"}, workarounds={"safe mode": {"env": {"MODE": "safe"}}})
    command = ("python", "-c", "import os; print(os.environ['MODE'])")
    assert lab.repro("shell", "bug", "1.0", "--workaround", "safe mode", "--", *command).stdout == "safe\n"


def test_hub_token_opens_a_gated_repository(double, hub, monkeypatch):
    hub.push("org/model", {"weights": b"1"})
    hub.token = "token-for-tests"
    monkeypatch.setenv("HF_TOKEN", "token-for-tests")
    double.recipe(inputs=[{"hub": "org/model"}])
    assert "add --hub-token" in double.refusal("matrix", "bug")
    double.repro("matrix", "bug", "--hub-token")
    assert double.verdicts() == {"1.0": "reproduced"}


def test_max_input_is_the_limit_on_the_size_of_inputs(double, hub):
    hub.files["/rows.csv"] = bytes(5000)
    double.recipe(inputs=[{"url": f"{hub.url}/rows.csv"}])
    matrix = ("matrix", "bug", "--fetch", "127.0.0.1")
    assert "raise it with --max-input" in double.refusal(*matrix, "--max-input", "4k")
    double.repro(*matrix, "--max-input", "8k")
    assert double.verdicts() == {"1.0": "reproduced"}


def test_accept_fetch_allows_the_download_of_an_input_that_left_the_cache(double, hub, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE", str(double.folder / "cache"))
    hub.files["/rows.csv"] = b"1"
    double.releases({"1.0": "def work(): return 5", "1.1": "def work(): return 6"})
    inputs = [{"url": f"{hub.url}/rows.csv"}]
    double.recipe("import widget\nprint(widget.work())", symptom={"prints": "5"}, inputs=inputs)
    double.repro("matrix", "bug", "--fetch", "127.0.0.1")
    shutil.rmtree("cache/inputs")
    assert "add --fetch 127.0.0.1" in double.refusal("accept", "bug")
    assert "Fixed in widget 1.1" in double.repro("accept", "bug", "--fetch", "127.0.0.1").stdout
