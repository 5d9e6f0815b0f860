"""Whatever breaks, the record opens whole, no verdict is lost or wrong, and --resume completes the table."""

import secrets
import shutil
import signal
import subprocess
from pathlib import Path

import docker as docker_api
import pytest
from support.lab import BAD, GOOD, PROBE, lingering, wait_for
from support.relay import BUILDING

import harness

COMPLETE = {"1.0": "reproduced", "2.0": "not-reproduced"}


class Scene:
    """Release 1.0 has its verdict. Release 2.0 is new to every cache, and takes a while to run."""

    def __init__(self, lab, seconds=0):
        self.lab = lab
        code, self.running = lingering(seconds)
        lab.cell()
        lab.releases({"2.0": code + GOOD})
        self.first = harness.read_record("bug").cells[0]

    def start(self):
        return self.lab.start("matrix", "bug", "--resume", "--engine", self.lab.engine)

    def check_and_resume(self):
        cells = harness.read_record("bug").cells
        assert cells[0] == self.first
        assert [cell.verdict for cell in cells[1:]] in ([], [None])
        self.lab.index.faults.clear()
        self.lab.matrix(resume=True)
        assert self.lab.verdicts() == COMPLETE
        assert harness.read_record("bug").cells[0] == self.first
        assert not self.running()


def containers_of(process):
    try:
        everything = docker_api.from_env().api.containers(all=True, filters={"label": "repro-harness.owner"})
    except docker_api.errors.DockerException:
        return []
    return [container for container in everything if f"-{process.pid}-" in container["Labels"]["repro-harness.owner"]]


@pytest.mark.parametrize("stage", ["resolving", "downloading", "building", "running"])
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda sent: sent.name)
def test_a_signal_in_any_stage_loses_no_verdict(lab, request, stage, sent):
    relay = request.getfixturevalue("relay") if stage == "building" else None
    if stage == "running":
        request.getfixturevalue("docker")
    scene = Scene(lab, seconds=2 if stage == "running" else 0)
    if stage == "downloading":
        # Resolving reads the wheel too, and must be over by then.
        lab.repro("matrix", "bug", "--dry-run")
    if stage in ("resolving", "downloading"):
        lab.index.faults["widget-2.0"] = "stall"
    if relay:
        relay.stall_on = BUILDING
    process = scene.start()
    if stage == "running":
        wait_for(scene.running)
    else:
        stalling_server = relay or lab.index
        wait_for(stalling_server.stalled.is_set)
    process.send_signal(sent)
    stderr = process.communicate(timeout=60)[1]
    if sent != signal.SIGKILL:
        assert (process.returncode, "Traceback" in stderr) == (130, False)
        assert not containers_of(process) and not scene.running()
    if relay:
        relay.stall_on = None
    scene.check_and_resume()
    assert not containers_of(process)


def test_an_engine_that_vanishes_mid_run_gives_no_verdict(lab, relay, monkeypatch):
    scene = Scene(lab, seconds=2)
    process = scene.start()
    wait_for(scene.running)
    relay.close()
    stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 3 and "the engine stopped answering" in stderr
    monkeypatch.setenv("DOCKER_HOST", f"unix://{relay.path}")
    scene.check_and_resume()
    assert not containers_of(process)


def test_a_container_killed_from_outside_gives_no_verdict(lab, docker):
    scene = Scene(lab, seconds=2)
    process = scene.start()
    wait_for(scene.running)
    for container in containers_of(process):
        docker.api.kill(container["Id"])
    assert "ended without a report" in process.communicate(timeout=60)[1] and process.returncode == 3
    scene.check_and_resume()


@pytest.mark.parametrize("where", ["simple/widget", "widget-2.0"])
@pytest.mark.parametrize("fault", [401, 429, 503, "stall"])
def test_an_index_that_fails_gives_no_verdict(lab, monkeypatch, where, fault):
    scene = Scene(lab)
    lab.index.faults[where] = fault
    with monkeypatch.context() as meanwhile:
        meanwhile.setenv("REPRO_TIMEOUT", "1")
        lab.repro("matrix", "bug", "--resume", status=3)
    scene.check_and_resume()


def test_a_wheel_with_the_wrong_hash_is_not_used(lab):
    scene = Scene(lab)
    lab.index.faults["widget-2.0"] = "tamper"
    assert "hash" in lab.repro("matrix", "bug", "--resume", status=3).stderr.lower()
    scene.check_and_resume()


@pytest.mark.parametrize("engine", ["bubblewrap"], indirect=True)
def test_damaged_cache_entries_are_made_again(lab, engine, own_cache):
    assert lab.cell().verdict == "reproduced"
    damaged = [*own_cache.glob("wheels/**/__init__.py"), *own_cache.glob("bytecode/**/widget/**/*.pyc")]
    assert len(damaged) == 2
    for path in [*damaged, *own_cache.glob("index/*")]:
        path.write_text("")
    assert lab.matrix().entries[0].verdict == "reproduced"


@pytest.mark.parametrize("mount", ["auto", "never"])
def test_an_image_deleted_behind_our_back_is_built_again(lab, docker, monkeypatch, request, mount):
    monkeypatch.setenv("REPRO_MOUNT", mount)
    if mount == "auto":
        # Mounted cells all run one image, which the other tests must keep.
        name = f"repro-test-{secrets.token_hex(4)}"
        monkeypatch.setenv("REPRO_IMAGE_NAME", name)
        request.addfinalizer(lambda: [image.remove(force=True) for image in docker.images.list(name)])
    lab.releases({"1.0": f"{BAD}# {secrets.token_hex()}"})
    # An idle container would keep the image in use. So the watchers get their check beforehand, and the probe
    # leaves a process running, which ends its container.
    lab.cell()
    lab.recipe("import os, time\nif not os.fork(): time.sleep(9)\n" + PROBE, workarounds={"again": {"env": {"A": "1"}}})

    class Deleting(harness.Progress):
        """Removes each cell's image as soon as the cell has finished."""

        def finished(self, entry):
            docker.images.remove(entry.evidence.image, force=True)

    result = harness.matrix("bug", harness.Options(progress=Deleting()))
    assert [entry.verdict for entry in result.entries] == ["reproduced"] * 2


@pytest.fixture
def small_disk(lab, program):
    """A real file system of 1 MiB, in a mount namespace that a sleeping process holds open."""
    (lab.folder / "disk").mkdir()
    mount = ["--dev-bind", "/", "/", "--size", str(1 << 20), "--tmpfs", lab.folder / "disk"]
    holder = [program("bwrap"), "--die-with-parent", *mount, "sh", "-c", "echo $$; exec sleep 600"]
    lab.started.append(subprocess.Popen(holder, stdout=subprocess.PIPE, text=True))
    return Path(f"/proc/{lab.started[-1].stdout.readline().strip()}/root{lab.folder}/disk")


def test_a_full_disk_under_the_results_loses_no_verdict(lab, small_disk):
    scene = Scene(lab, seconds=2)
    shutil.move(lab.folder / "results", small_disk)
    (lab.folder / "results").symlink_to(small_disk / "results")
    process = lab.start("matrix", "bug", "--resume", "--results", small_disk / "results")
    wait_for(scene.running)
    with pytest.raises(OSError, match="No space"):
        (small_disk / "filler").write_bytes(bytes(2 << 20))
    stderr = process.communicate(timeout=60)[1]
    assert process.returncode == 3 and "No space left on device" in stderr and "Traceback" not in stderr
    (lab.folder / "results").unlink()
    shutil.copytree(small_disk / "results", lab.folder / "results")
    scene.check_and_resume()


def test_a_full_disk_under_the_cache_loses_no_verdict(lab, program, own_cache):
    scene = Scene(lab)
    jail = [program("bwrap"), "--dev-bind", "/", "/", "--size", "4096", "--tmpfs", own_cache / "scratch"]
    assert "space" in lab.repro("matrix", "bug", "--resume", prefix=jail, status=3).stderr
    scene.check_and_resume()


def test_a_download_that_cannot_fit_is_refused_before_it_starts(lab):
    scene = Scene(lab)
    lab.index.projects["widget"][-1]["size"] = 10**15
    assert "of disk for the cache" in lab.repro("matrix", "bug", "--resume", status=3).stderr
    lab.index.projects["widget"][-1]["size"] = 1000
    shutil.rmtree(lab.folder / "results/bug/locks")
    scene.check_and_resume()


def test_invocations_at_once_lose_nothing(lab):
    lab.releases({version: f"{code}# {secrets.token_hex()}" for version, code in {"1.0": BAD, "2.0": GOOD}.items()})
    lab.recipe()
    lab.recipe(name="other")
    for process in [lab.start("matrix", name) for name in ("bug", "bug", "other")]:
        assert (process.communicate(timeout=300)[1].count("repro:"), process.returncode) == (0, 0)
    assert lab.verdicts() == lab.verdicts("other") == COMPLETE
    assert [entry.total for entry in harness.read_record("bug").cells] == [2, 2]
