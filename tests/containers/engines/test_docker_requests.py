"""What Docker is asked to do. A double stands in for its API; test_engines.py runs the real one."""

import socket
import time
from types import SimpleNamespace

import pytest
from docker.errors import APIError
from docker.types import HostConfig

from harness.base.host import owner
from harness.base.host.cache import Cache
from harness.base.host.threads import Stop
from harness.base.model.sandbox import Machine, Sandbox
from harness.containers.engines import Image
from harness.containers.engines.daemon import EngineRefusal
from harness.containers.engines.docker import OWNER_LABEL, Docker

SANDBOX = Sandbox(memory=1000, cpus=8, pids=9, tmp=4096, shm=4096)
STAGE = Image("x:stage", list, rootfs=list)
IMAGE = Image("x:cell", list, rootfs=list, stage=STAGE)


class FakeApi:
    """Has every image. Each container prints an empty line, and ends."""

    def __init__(self):
        self.created = []
        self.removed = []
        self.existing = []
        self.refuse_to_create = lambda config: None
        self.refuse_to_start = lambda config: None

    def create_host_config(self, **settings):
        return HostConfig("1.41", **settings)

    def inspect_image(self, name):
        return {"Id": name, "Size": 1}

    def tag(self, *names):
        pass

    def create_container(self, image, command, **settings):
        explanation = self.refuse_to_create(settings["host_config"])
        if explanation:
            raise APIError("", explanation=explanation)
        self.created.append(SimpleNamespace(image=image, **settings))

    def attach_socket(self, name, streams):
        ours, theirs = socket.socketpair()
        with theirs:
            theirs.sendall(b"\1\0\0\0\0\0\0\1\n")
        return ours

    def start(self, name):
        explanation = self.refuse_to_start(self.created[-1].host_config)
        if explanation:
            raise APIError("", explanation=explanation)

    def containers(self, **filters):
        return self.existing

    def remove_container(self, name, force):
        self.removed.append(name)


@pytest.fixture
def api():
    return FakeApi()


@pytest.fixture
def make_docker(api, tmp_path):
    def make_docker(*, mounts=False, is_podman=False, unenforced=()):
        machine = Machine(engine="", version="1", arch="x86_64", kernel="", cpus=2, memory=1, unenforced=unenforced)
        daemon = SimpleNamespace(
            api=api, info={}, machine=machine, is_podman=is_podman, is_local=True, runs_on_this_kernel=True
        )
        return Docker(daemon, Cache(tmp_path, Stop()), Stop(), mounts=mounts)

    return make_docker


def run(engine):
    with engine.start(IMAGE, SANDBOX, ["probe"]) as container:
        return container


def test_a_container_is_confined(make_docker, api):
    run(make_docker())
    (container,) = api.created
    expected = {
        "NetworkMode": "none",
        "ReadonlyRootfs": True,
        "CapDrop": ["ALL"],
        "SecurityOpt": ["no-new-privileges"],
        "IpcMode": "private",
        "Memory": 1000,
        "MemorySwap": 1000,
        "PidsLimit": 9,
    }
    assert {key: container.host_config[key] for key in expected} == expected
    assert container.user == "65532:65532"
    assert container.use_config_proxy is False


def test_no_more_cores_are_asked_for_than_the_machine_has(make_docker):
    config = make_docker().host_config(SANDBOX)
    assert config["CpuQuota"] / config["CpuPeriod"] == 2


def test_a_limit_that_the_engine_cannot_enforce_is_not_asked_for(make_docker):
    config = make_docker(unenforced=("cpus", "pids")).host_config(SANDBOX)
    assert config.keys() & {"Memory", "CpuQuota", "PidsLimit"} == {"Memory"}


def test_podmans_own_proxy_settings_are_blanked(make_docker, api):
    run(make_docker(is_podman=True))
    assert {"https_proxy=", "HTTPS_PROXY="} <= set(api.created[0].environment)


def test_with_mounts_the_stage_runs_and_every_mount_is_read_only(make_docker, api):
    assert run(make_docker(mounts=True)).mounted
    container = api.created[-1]
    assert container.image == "x:stage"
    mounts = {mount["Target"]: mount["ReadOnly"] for mount in container.host_config["Mounts"]}
    assert mounts == {"/usr/local": True, "/etc/hosts": True}


def test_an_engine_that_refuses_mounts_gets_the_whole_image(make_docker, api):
    api.refuse_to_create = lambda config: "Mounts" in config and "permission denied"
    assert not run(make_docker(mounts=True)).mounted
    assert [container.image for container in api.created] == ["x:cell"]


def test_an_engine_without_an_init_program_runs_without_one(make_docker, api):
    api.refuse_to_create = lambda config: config["Init"] and "lookup init binary: not found"
    run(make_docker())
    assert [container.host_config["Init"] for container in api.created] == [False]


def test_a_kernel_without_ipv6_costs_one_container(make_docker, api):
    api.refuse_to_start = lambda config: "Sysctls" in config and "open disable_ipv6: no such file"
    engine = make_docker()
    run(engine)
    run(engine)
    assert ["Sysctls" in container.host_config for container in api.created] == [True, False, False]
    assert api.removed == [container.name for container in api.created]


def test_a_container_that_does_not_start_is_removed(make_docker, api):
    api.refuse_to_start = lambda config: "no such device"
    with pytest.raises(EngineRefusal, match="no such device"):
        run(make_docker())
    assert api.removed == [api.created[0].name]


def test_only_containers_whose_owner_is_gone_are_removed(make_docker, api):
    def container(name, owned_by, state, age_in_days):
        created = time.time() - age_in_days * 86400
        return {"Id": name, "State": state, "Created": created, "Labels": {OWNER_LABEL: owned_by}}

    same_pid_long_ago = owner.name().rpartition("-")[0] + "-1"
    api.existing = [
        container("ours", owner.name(), "running", 0),
        container("owner died", same_pid_long_ago, "running", 0),
        container("just ended elsewhere", "other-1-1", "exited", 0),
        container("still running elsewhere", "other-1-1", "running", 2),
        container("abandoned elsewhere", "other-1-1", "exited", 2),
    ]
    make_docker().remove_orphans()
    assert api.removed == ["owner died", "abandoned elsewhere"]
