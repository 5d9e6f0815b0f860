import json
from subprocess import CompletedProcess

import pytest

from harness.base.errors import MachineError, SourceError, Untestable
from harness.base.model.lock import CondaPackage
from harness.sources.clients import Sources


@pytest.fixture
def sources(desk, index, monkeypatch):
    """With the test's index as the conda channel."""
    monkeypatch.setenv("REPRO_CONDA_CHANNEL", index.url)
    return Sources()


def solve_with_reply(sources, *, stdout="", stderr=""):
    sources.stop.run = lambda command, **_: CompletedProcess(command, 0, stdout.encode(), stderr.encode())
    return sources.conda.solve(["jq"], "x86_64")


def test_specs_without_a_solution_are_a_verdict(sources):
    with pytest.raises(Untestable, match="Cannot solve"):
        solve_with_reply(sources, stdout=json.dumps({"error": "Cannot solve", "unsolvable": True}))


def test_a_crash_of_the_solver_is_an_error_that_shows_no_token(sources):
    with pytest.raises(SourceError) as caught:
        solve_with_reply(sources, stderr="failed (https://conda.invalid/t/TOKEN/repodata.json)")
    assert str(caught.value) == "conda-forge: failed (conda.invalid)"


def test_an_unsupported_architecture_is_refused(sources):
    with pytest.raises(MachineError, match="the engine runs on s390x"):
        sources.conda.solve(["jq"], "s390x")


def test_a_package_with_the_wrong_hash_is_not_installed(sources, index, tmp_path):
    index.files["jq-1.conda"] = b"tampered"
    package = CondaPackage(subdir="linux-64", filename="jq-1.conda", sha256="a" * 64, size=8)
    with pytest.raises(SourceError, match="wrong hash"):
        sources.conda.install([package], "x86_64", tmp_path / "prefix", "/opt")
    assert not (tmp_path / "prefix").exists()
