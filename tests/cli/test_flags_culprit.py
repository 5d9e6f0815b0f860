"""The flags of `repro culprit`, typed as a user types them."""

import json

from support.lab import BAD, GOOD
from support.repository import Checkout

PYPROJECT = '[project]\nname = "app"\nversion = "1"\ndependencies = ["widget"]\n[dependency-groups]\ndev = ["linter"]\n'


def test_no_group_leaves_out_a_default_group(lab, monkeypatch):
    lab.index.publish("widget", "1.0", GOOD, day="2024-06-01")
    lab.index.publish("widget", "1.1", GOOD, day="2024-08-01")
    lab.index.publish("linter", "1.0", GOOD, day="2024-06-01")
    lab.index.publish("linter", "1.1", BAD, day="2024-08-01")
    app = Checkout(lab.folder / "app")
    check = "import importlib.util\nif importlib.util.find_spec('linter'):\n    import linter\n    linter.work()\n"
    app.commit({"pyproject.toml": PYPROJECT, "check.py": check})
    monkeypatch.chdir(app.folder)
    monkeypatch.setenv("XDG_STATE_HOME", str(lab.folder / "state"))
    culprit = ("culprit", "--good", "2024-07-01", "--bad", "2024-09-01", "--runs", "1", "--format", "json")
    command = ("--", "python", "check.py")
    [cause] = json.loads(lab.repro(*culprit, *command, status=1).stdout)["causes"]
    assert cause["packages"][0]["package"] == "linter"
    assert json.loads(lab.repro(*culprit, "--no-group", "dev", *command).stdout)["causes"] == []
