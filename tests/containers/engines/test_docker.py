import hashlib
import json
import re
import secrets
from dataclasses import replace

import pytest
from docker import APIClient
from support.lab import BAD, closed_port

import harness
from harness.base.model.sandbox import Sandbox
from harness.commands.doctor import doctor
from harness.containers.engines import loading, open_engine
from harness.pipeline.runner import open_runner
from harness.pipeline.session import Session
from harness.recipes import load_recipe
from harness.sources.clients import Sources

SANDBOX = Sandbox(memory=1 << 30, cpus=1, pids=9, tmp=4096, shm=4096)


def test_a_remote_engine_needs_none_of_the_hosts_files(lab, relay):
    lab.releases({"1.0": f"{BAD}# {secrets.token_hex()}"})
    assert lab.cell().verdict == "reproduced"
    assert relay.builds
    config = open_engine("docker", Sources()).host_config(SANDBOX)
    assert not {"Binds", "Mounts"} & config.keys()


def test_the_current_context_is_used_and_the_users_proxy_stays_out(lab, relay, monkeypatch):
    context = {"Name": "far", "Metadata": {}, "Endpoints": {"docker": {"Host": relay.url, "SkipTLSVerify": False}}}
    lab.write(f"docker/contexts/meta/{hashlib.sha256(b'far').hexdigest()}/meta.json", json.dumps(context))
    proxies = {"default": {"httpProxy": "http://user:hunter2@127.0.0.1:9"}}
    lab.write("docker/config.json", json.dumps({"currentContext": "far", "proxies": proxies}))
    monkeypatch.delenv("DOCKER_HOST")
    monkeypatch.setenv("DOCKER_CONFIG", str(lab.folder / "docker"))
    assert lab.cell("print(open('/proc/1/environ').read())").verdict == "not-reproduced"
    assert any("/containers/create" in request for request in relay.requests)
    assert "hunter2" not in lab.stored_text()


def test_a_stopped_engine_gives_one_message(desk, monkeypatch):
    desk.recipe()
    monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{closed_port()}")
    stderr = desk.repro("matrix", "bug", "--engine", "docker", status=3).stderr
    assert stderr == "repro: Docker is not running or cannot be reached. Start it, or use --engine bubblewrap\n"


@pytest.mark.parametrize("engine", ["bubblewrap"], indirect=True)
def test_without_docker_bubblewrap_is_fetched_and_used(lab, engine, own_cache, in_channel, monkeypatch):
    in_channel("bubblewrap")
    lab.recipe("import widget; print(open('/proc/self/status').read()); widget.work()")
    monkeypatch.setenv("DOCKER_HOST", f"tcp://127.0.0.1:{closed_port()}")
    monkeypatch.setenv("PATH", str(lab.folder))
    monkeypatch.delenv("REPRO_ENGINE")
    result = lab.repro("matrix", "bug")
    assert "Using bubblewrap" in result.stderr and "Downloading bubblewrap" in result.stderr
    assert lab.verdicts() == {"1.0": "reproduced"}
    status = harness.read_record("bug").cells[0].evidence.runs[0].ranks[0].stdout
    assert set(re.findall(r"Cap\w+:\s*(\w+)", status)) == {"0" * 16}


def test_forbidden_user_namespaces_are_explained(lab, program):
    lab.recipe()
    jail = [program("bwrap"), "--unshare-user", "--disable-userns", "--dev-bind", "/", "/"]
    stderr = lab.repro("matrix", "bug", "--engine", "bubblewrap", prefix=jail, status=3).stderr
    assert "forbids user namespaces" in stderr and "sysctl" in stderr


@pytest.mark.parametrize("engine", ["docker"], indirect=True)
def test_a_run_asks_for_exactly_its_gpus(engine):
    opened = open_engine("docker", Sources())
    (request,) = opened.host_config(replace(SANDBOX, gpus=("1", "3")))["DeviceRequests"]
    expected = {"docker": (["1", "3"], [["gpu"]]), "podman": (["nvidia.com/gpu=1", "nvidia.com/gpu=3"], [])}
    assert (request["DeviceIDs"], request["Capabilities"]) == expected[engine]
    assert "DeviceRequests" not in opened.host_config(SANDBOX)


def test_a_loaded_layer_equals_the_one_that_its_dockerfile_builds(lab, docker, shell_tools, monkeypatch):
    monkeypatch.setenv("REPRO_MOUNT", "never")
    lab.releases({"1.0": f"{BAD}# {secrets.token_hex()}"})
    recipe = load_recipe(lab.recipe(variant="cuda"))
    seen = []
    listing = "echo $(find /opt/repro /usr/local/lib/*/site-packages -printf '%p %m %U %y\\n' | sort; env | sort)"
    for is_loaded in (True, False):
        if not is_loaded:
            # Without an archive of the layer, the engine builds the Dockerfile.
            monkeypatch.setattr(loading, "pack", lambda *_: None)
        with Session(lab.options()) as session:
            runner = open_runner(session, recipe, session.folder_of(recipe))
            image = session.local.builder.image(runner.lock(runner.plan.cells[0]))
            with session.local.engine.start(image, SANDBOX, ["sh", "-c", listing]) as container:
                shown = container.ask((), 60).decode()
        seen.append((shown, docker.images.get(image.name).attrs["Config"]["User"]))
        docker.images.remove(image.name)
    assert seen[0] == seen[1]
    assert "widget/__init__.py 644 0 f" in shown and "NVIDIA_DRIVER_CAPABILITIES=compute,utility" in shown


@pytest.mark.parametrize(("driver", "note_count"), [("overlay2", 0), ("fuse-overlayfs", 1), ("vfs", 1)])
def test_doctor_names_a_slow_storage_driver(docker, monkeypatch, driver, note_count):
    monkeypatch.setenv("REPRO_MOUNT", "never")
    info = APIClient.info
    monkeypatch.setattr(APIClient, "info", lambda self: info(self) | {"Driver": driver})
    notes = [check.detail for check in doctor("docker") if check.name == "speed"]
    assert len(notes) == note_count
    assert all(driver in note for note in notes)
