"""Tests run on real engines, with a cache of their own that is pruned at the end."""

import gc
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import docker as docker_api
import pytest
from hypothesis import HealthCheck, settings
from support.doubles import FakeExecutor, FakeLocker
from support.github import TOKEN, FakeChat, FakeGitHub
from support.hub import FakeHub
from support.index import Index
from support.lab import ARCH, Lab, share_bases, wait_for
from support.relay import Relay

from harness.base.errors import EngineUnavailable, Untestable
from harness.base.host.cache import Cache
from harness.base.host.threads import Stop
from harness.containers.engines import open_engine
from harness.pipeline.session import Session
from harness.sources.clients import Sources

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


def pytest_configure(config):
    # As on the command line.
    gc.set_threshold(50_000)
    os.environ.update(REPRO_REGISTRY="none", REPRO_TORCH_INDEX="none", REPRO_GPUS="none")
    # The tests that need torch share the user's cache, and so its gigabytes.
    if hasattr(config, "workerinput") or config.option.markexpr == "torch":
        return
    cache = os.environ["REPRO_CACHE"] = tempfile.mkdtemp(prefix="repro-tests-")
    config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))
    config.add_cleanup(lambda: prune(cache))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "quickest_engine" in item.fixturenames:
            item.add_marker(pytest.mark.engine)
        if "docker" in item.fixturenames or (
            hasattr(item, "callspec") and item.callspec.params.get("engine") == "docker"
        ):
            item.add_marker(pytest.mark.docker)
    # Quick tests come last, so that no worker is left with a slow one when the others have ended.
    items.sort(key=lambda item: not item.get_closest_marker("engine"))


def prune(cache):
    for mark in Path(cache).glob("exported-*"):
        subprocess.run(["docker", "rmi", mark.name.removeprefix("exported-")], capture_output=True)
    if Path(cache, "images").exists():
        command = [sys.executable, "-m", "harness", "prune"]
        subprocess.run(command, env=os.environ | {"REPRO_CACHE": str(cache)}, capture_output=True)


def give_up_images(cache):
    """Take a cache's own tags off its images, which stay in the engine."""
    pattern = f"*:*.used-by-{Cache(cache, Stop()).name}"
    listing = ["docker", "images", "--format", "{{.Repository}}:{{.Tag}}", pattern]
    if tags := subprocess.run(listing, capture_output=True, text=True).stdout.split():
        subprocess.run(["docker", "rmi", *tags], capture_output=True)


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this needs {what}")


def need_engine(name):
    try:
        open_engine(name, Sources()).close()
    except EngineUnavailable as error:
        missing(f"an engine: {error}")


@pytest.fixture
def program():
    return lambda name: shutil.which(name) or missing(name)


@pytest.fixture
def in_channel():
    """A mirror may carry only part of conda-forge, above all for Arm."""

    def check(spec):
        try:
            Sources().conda.solve([spec], ARCH)
        except Untestable:
            pytest.skip(f"the conda channel has no {spec} for {ARCH}")

    return check


@pytest.fixture
def shell_tools():
    if not Sources().bases.choose("3.12", ARCH).has_tools:
        pytest.skip(f"the conda channel has no coreutils for {ARCH}")


@pytest.fixture
def index():
    server = Index()
    yield server
    server.close()


@pytest.fixture
def folder(tmp_path, index, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lab = Lab(tmp_path, index)
    yield lab
    for process in lab.started:
        process.kill()
        process.wait()


@pytest.fixture
def desk(folder, index, monkeypatch):
    """A user's folder and an index of its own, for tests that run no cell. It offers no engine."""
    monkeypatch.setenv("REPRO_ENGINE", "none: a test that runs a cell takes the `lab` fixture")
    for name in [name for name in os.environ if name.startswith(("UV_", "PIP_")) and name != "PIP_CERT"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("PIP_INDEX_URL", index.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return folder


@pytest.fixture
def double(desk, monkeypatch):
    """A desk whose cells are run by a test double: Python probes only, on the tests' own Python, with no isolation."""
    monkeypatch.setattr(Session, "executor", FakeExecutor(desk.index))
    monkeypatch.setattr(Session, "locker", lambda session, saved: FakeLocker(session.releases))
    return desk


@pytest.fixture(scope="session")
def quickest_engine():
    """Tests that are not about an engine take bubblewrap where it works, since it starts a run in half the time."""
    try:
        open_engine("bubblewrap", Sources()).close()
    except EngineUnavailable:
        need_engine("docker")
        return "docker"
    return "bubblewrap"


@pytest.fixture
def public_lab(folder, quickest_engine, monkeypatch):
    """With the user's own package index."""
    monkeypatch.setenv("REPRO_ENGINE", quickest_engine)
    return folder


@pytest.fixture
def lab(desk, quickest_engine, monkeypatch):
    monkeypatch.setenv("REPRO_ENGINE", quickest_engine)
    return desk


@pytest.fixture
def own_cache(lab, tmp_path, monkeypatch):
    """For tests that damage or prune it. It starts with the shared cache's bases, to save their download."""
    cache = tmp_path / "cache"
    bases = Sources().bases
    base = bases.choose("3.12", ARCH)
    bases.files(base)
    share_bases(Path(os.environ["REPRO_CACHE"]), cache)
    shared = Path(os.environ["REPRO_CACHE"], "images")
    monkeypatch.setenv("REPRO_CACHE", str(cache))
    yield cache
    # Other tests may be using its images by now, so they go at the very end.
    if (cache / "images").exists():
        shutil.copytree(cache / "images", shared, dirs_exist_ok=True)
        give_up_images(cache)
    shutil.rmtree(cache, ignore_errors=True)


@pytest.fixture
def docker(lab, monkeypatch):
    need_engine("docker")
    monkeypatch.setenv("REPRO_ENGINE", "docker")
    lab.engine = "docker"
    client = docker_api.from_env()
    yield client
    client.close()


@pytest.fixture
def relay(docker, monkeypatch):
    path = getattr(docker.api._custom_adapter, "socket_path", None) or missing("an engine on a local socket")
    relay = Relay(path)
    monkeypatch.setenv("DOCKER_HOST", relay.url)
    yield relay
    relay.close()


@pytest.fixture(scope="session")
def podman():
    """Podman's service, with storage of its own."""
    if not shutil.which("podman") or sys.platform != "linux":
        missing("podman")
    folder = Path(tempfile.mkdtemp(prefix="repro-podman-"))
    command = ["podman", f"--root={folder}/root", f"--runroot={folder}/run"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # Podman asks dpkg for its tools' versions at each connection, which is quick only with an empty database.
    env = os.environ | {"DPKG_ADMINDIR": str(folder)}
    service = subprocess.Popen([*command, "system", "service", "--time=0", f"unix://{folder}/socket"], env=env, **quiet)
    wait_for(lambda: (folder / "socket").exists() or service.poll() is not None)
    yield f"unix://{folder}/socket"
    subprocess.run([*command, "rmi", "--all", "--force"], **quiet)
    service.terminate()
    service.wait()
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def engine(request, lab, monkeypatch):
    """The lab on the engine that the test is parametrised with, and the name that its records should carry."""
    if request.param == "podman":
        monkeypatch.setenv("DOCKER_HOST", request.getfixturevalue("podman"))
    lab.engine = "bubblewrap" if request.param == "bubblewrap" else "docker"
    need_engine(lab.engine)
    monkeypatch.setenv("REPRO_ENGINE", lab.engine)
    # `make test-engines` also puts Podman behind DOCKER_HOST.
    return os.environ.get("TESTED_ENGINE", "docker") if request.param == "docker" else request.param


@pytest.fixture
def github(monkeypatch):
    server = FakeGitHub()
    monkeypatch.setenv("GH_HOST", server.host)
    monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
    yield server
    server.close()


@pytest.fixture
def chat(monkeypatch):
    server = FakeChat()
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://{server.host}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "key-for-tests")
    yield server
    server.close()


@pytest.fixture
def hub(monkeypatch):
    server = FakeHub()
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    yield server
    server.close()
