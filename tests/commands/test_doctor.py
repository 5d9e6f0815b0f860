"""`doctor`, with made-up engines and with every server on loopback."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from support.doubles import MACHINE

from harness.base.errors import EngineUnavailable
from harness.commands import doctor as doctor_module
from harness.commands.doctor import doctor


@pytest.fixture
def machines(desk, monkeypatch):
    """The machine of each engine that works. A test fills this in."""
    machines = {}

    def open_engine(name, sources):
        if name not in machines:
            raise EngineUnavailable(f"{name} does not answer")
        return SimpleNamespace(machine=machines[name], slowness=None, close=lambda: None)

    monkeypatch.setattr(doctor_module, "open_engine", open_engine)
    monkeypatch.setenv("REPRO_CONDA_CHANNEL", desk.index.url)
    desk.index.publish("packaging", "1.0")
    return machines


def checks(engine="auto"):
    return {check.name: check for check in doctor(engine)}


def failing(engine="auto"):
    return [name for name, check in checks(engine).items() if check.state == "FAIL"]


def test_one_engine_that_works_is_enough(machines):
    machines["bubblewrap"] = MACHINE
    assert failing() == []


def test_without_any_engine_both_fail(machines):
    assert failing() == ["docker", "bubblewrap"]


def test_an_engine_that_is_asked_for_must_work(machines):
    machines["bubblewrap"] = MACHINE
    assert failing("docker") == ["docker"]


def test_the_engines_line_names_the_limits_that_it_cannot_enforce(machines):
    machines["docker"] = replace(MACHINE, unenforced=("memory", "pids"))
    assert checks("docker")["docker"].detail.count("does not enforce the limits on memory and pids") == 1


def test_the_gpus_are_counted(machines):
    machines["docker"] = replace(MACHINE, engine="docker", gpus=("0", "1"))
    assert checks("docker")["GPUs"].detail == "docker offers 2 GPUs"


def test_without_a_registry_conda_forge_must_work(desk, machines):
    machines["docker"] = MACHINE
    desk.index.faults["repodata"] = 401
    assert failing("docker") == ["registry", "conda-forge"]


def test_an_index_without_upload_dates_is_pointed_out(desk, machines):
    desk.index.dates = False
    assert "it gives no upload dates" in checks()["package index"].detail
