from types import SimpleNamespace

import docker
import pytest
import requests
from docker.errors import APIError, DockerException

from harness.base.errors import EngineUnavailable, MachineError
from harness.base.model.sandbox import Machine
from harness.containers.engines.daemon import Daemon, EngineRefusal, translate_errors, unenforced_limits

INFO = {
    "OSType": "linux",
    "Architecture": "arm64",
    "KernelVersion": "6.1",
    "NCPU": 4,
    "MemTotal": 8,
    "MemoryLimit": True,
}


@pytest.fixture
def connect(monkeypatch):
    """Connects to a remote engine that gives these answers."""

    def connect(info=INFO, components=(), podman_host=None):
        api = SimpleNamespace(
            base_url="http://remote",
            info=lambda: info,
            version=lambda: {"Version": "5.0", "Components": [{"Name": name} for name in components]},
            get=lambda url, timeout: SimpleNamespace(ok=True, json=lambda: {"host": podman_host}),
        )
        monkeypatch.setattr(docker, "from_env", lambda **options: SimpleNamespace(api=api))
        return Daemon(None)

    return connect


def test_the_machine_is_described_in_our_terms(connect):
    assert connect().machine == Machine(
        engine="docker", version="5.0", arch="aarch64", kernel="6.1", cpus=4, memory=8, unenforced=("cpus", "pids")
    )


def test_podman_is_asked_about_its_limits_in_its_own_api(connect):
    machine = connect(components=["Podman Engine"], podman_host={"security": {"rootless": False}}).machine
    assert (machine.engine, machine.unenforced) == ("podman", ())


def test_an_engine_for_windows_containers_is_refused(connect):
    with pytest.raises(EngineUnavailable, match="Linux ones are needed"):
        connect(INFO | {"OSType": "windows"})


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (DockerException("PermissionError(13, 'Permission denied')"), "join the docker group"),
        (ImportError("No module named 'paramiko'"), r"repro-harness\[ssh\]"),
        (requests.ConnectionError(), "is not running"),
    ],
)
def test_a_failure_to_connect_gets_its_own_advice(monkeypatch, error, advice):
    def fail(**options):
        raise error

    monkeypatch.setattr(docker, "from_env", fail)
    with pytest.raises(EngineUnavailable, match=advice):
        Daemon(())


@pytest.mark.parametrize(
    ("error", "kind", "words"),
    [
        (APIError("", explanation="no such device"), EngineRefusal, "the engine refused: no such device"),
        (APIError("", explanation="write: No space left on device"), MachineError, "disk is full"),
        (BrokenPipeError(), EngineUnavailable, "stopped answering"),
    ],
)
def test_the_engines_errors_become_ours_and_name_no_flag(error, kind, words):
    with pytest.raises(MachineError, match=words) as caught, translate_errors():
        raise error
    assert type(caught.value) is kind
    assert "--" not in str(caught.value)


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ({"cgroupVersion": "v2", "cgroupControllers": ["memory", "pids"]}, ("cpus",)),
        ({"cgroupVersion": "v1", "cgroupControllers": ["cpu", "memory", "pids"]}, ("memory", "cpus", "pids")),
    ],
)
def test_rootless_podman_sets_only_the_limits_that_it_was_given(host, expected):
    assert unenforced_limits({"Rootless": True}, host) == expected
