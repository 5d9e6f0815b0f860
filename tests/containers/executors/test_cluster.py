"""A real scheduler and real worker processes on loopback."""

import os
import secrets
import shutil
import subprocess
import sys

import distributed
import pytest
from support.lab import BAD, GOOD, ROOT, accepts, closed_port, lingering, share_bases, wait_for

import harness
from harness.containers.cache_limit import make_room
from harness.sources.clients import Sources


class Cluster:
    def __init__(self, lab, cache):
        self._lab = lab
        self._cache = cache
        port = closed_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self.workers = {}
        self.scheduler = self._dask("scheduler", f"--port={port}", "--dashboard-address=127.0.0.1:0")
        wait_for(lambda: accepts(port))

    def _dask(self, *words, **env):
        command = [sys.executable, "-m", "dask", *words, "--host=127.0.0.1", "--no-dashboard"]
        self._lab.started.append(subprocess.Popen(command, env=os.environ | env, stderr=subprocess.DEVNULL))
        return self._lab.started[-1]

    def add(self, name, *words, **env):
        cache = self._cache / f"worker-{name}"
        share_bases(self._cache, cache)
        flags = [f"--name={name}", "--nthreads=1", "--no-nanny", "--dashboard-address=127.0.0.1:0", *words]
        self.workers[name] = self._dask("worker", self.address, *flags, REPRO_CACHE=str(cache), **env)
        with distributed.Client(self.address, set_as_default=False) as client:
            client.wait_for_workers(sum(worker.poll() is None for worker in self.workers.values()), 120)

    def kill_the_busy_worker(self):
        with distributed.Client(self.address, set_as_default=False) as client:
            names = client.scheduler_info()["workers"]
            busy = next(names[address]["name"] for address, tasks in client.processing().items() if tasks)
        self.workers[busy].kill()


@pytest.fixture
def cluster(lab, own_cache):
    yield Cluster(lab, own_cache)
    for marks in own_cache.glob("worker-*/images"):
        shutil.copytree(marks, own_cache / "images", dirs_exist_ok=True)


def slow_release(lab, version):
    code, running = lingering(4)
    lab.releases({version: code + GOOD})
    return running


def test_a_worker_keeps_its_packages_while_it_runs_and_its_limit_afterwards(lab, cluster, own_cache, monkeypatch):
    cluster.add("one", REPRO_CACHE_LIMIT="1m")
    code, running = lingering(100)
    lab.index.publish("widget", "1.0", f"{code}from .late import work", files={"widget/late.py": BAD})
    lab.recipe(timeout=200)
    process = lab.start("matrix", "bug", "--scheduler", cluster.address)
    (sleeper,) = wait_for(running)
    workers_cache = own_cache / "worker-one"
    monkeypatch.setenv("REPRO_CACHE", str(workers_cache))
    monkeypatch.setenv("REPRO_CACHE_LIMIT", "1m")
    make_room(Sources())
    sleeper.kill()
    process.communicate()
    assert lab.verdicts() == {"1.0": "reproduced"}
    wait_for(lambda: not list(workers_cache.glob("roots/base-*")))


def test_the_table_is_the_same_when_a_worker_or_the_coordinator_dies(lab, cluster):
    cluster.add("one")
    cluster.add("two")
    lab.recipe()
    running = slow_release(lab, "2.0")
    process = lab.start("matrix", "bug", "--scheduler", cluster.address)
    wait_for(lambda: lab.verdicts().get("1.0") and running())
    cluster.kill_the_busy_worker()
    _, stderr = process.communicate(timeout=300)
    assert "repro:" not in stderr
    assert process.returncode == 0
    assert lab.verdicts() == {"1.0": "reproduced", "2.0": "not-reproduced"}

    running = slow_release(lab, "3.0")
    process = lab.start("matrix", "bug", "--resume", "--scheduler", cluster.address)
    wait_for(running)
    process.kill()
    process.wait()
    record = lab.matrix(resume=True, scheduler=cluster.address).record
    assert [cell.verdict for cell in record.cells] == ["reproduced", "not-reproduced", "not-reproduced"]
    assert all(cell.evidence.engine and cell.evidence.image and cell.evidence.platform for cell in record.cells)
    assert not record.history


def test_an_infrastructure_error_on_a_worker_costs_a_retry_elsewhere(lab, cluster):
    for name in ("cut off", "also cut off"):
        cluster.add(name.replace(" ", "-"), PIP_INDEX_URL=f"http://127.0.0.1:{closed_port()}/simple")
    lab.releases({"1.0": f"{BAD}# {secrets.token_hex()}"})
    lab.recipe()
    assert "cut-off" in lab.repro("matrix", "bug", "--scheduler", cluster.address, status=3).stderr
    cluster.add("sound")
    assert lab.matrix(scheduler=cluster.address).entries[0].verdict == "reproduced"


def test_a_comparison_runs_on_a_worker(lab, cluster):
    cluster.add("one")
    lab.releases({"1.0": "def work(): print('a')", "1.1": "def work(): print('a')", "2.0": "def work(): print('b')"})
    lab.recipe(symptom={"differs": True, "than": "1.0"})
    lab.matrix(scheduler=cluster.address)
    assert lab.verdicts() == {"1.0": "not-reproduced", "1.1": "not-reproduced", "2.0": "reproduced"}


def test_another_version_is_refused_by_name(lab, cluster):
    shutil.copytree(ROOT / "harness", lab.folder / "other/harness")
    lab.write("other/harness/base/version.py", '__version__ = "0.0.1"')
    cluster.add("elder", PYTHONPATH=str(lab.folder / "other"))
    lab.recipe()
    stderr = lab.repro("matrix", "bug", "--scheduler", cluster.address, status=3).stderr
    assert "the worker elder" in stderr and "has repro-harness 0.0.1" in stderr


def test_cuda_cells_go_only_to_workers_that_declare_gpus(lab, docker, cluster):
    cluster.add("plain")
    lab.recipe(variant="cuda")
    assert lab.matrix(scheduler=cluster.address).entries[0].reason == "no-gpu"
    # No engine has this GPU, so its refusal shows which worker asked for it.
    cluster.add("graphic", "--resources=GPU=1", REPRO_GPUS="GPU-absent")
    (error,) = harness.matrix("bug", lab.options(scheduler=cluster.address)).troubles
    assert "the worker graphic" in str(error) and "the engine refused" in str(error)


def test_nothing_waits_for_ever(lab, cluster, monkeypatch):
    monkeypatch.setenv("REPRO_TIMEOUT", "3")
    running = slow_release(lab, "1.0")
    lab.recipe()
    assert "has no worker" in lab.repro("matrix", "bug", "--scheduler", cluster.address, status=3).stderr
    for name in ("worker", "scheduler"):
        cluster.add(name, REPRO_TIMEOUT="30")
        process = lab.start("matrix", "bug", "--scheduler", cluster.address)
        wait_for(running)
        victim = cluster.workers[name] if name == "worker" else cluster.scheduler
        victim.kill()
        _, stderr = process.communicate(timeout=120)
        assert "cluster" in stderr
        assert process.returncode == 3
        wait_for(lambda: not running())
    assert lab.verdicts() == {"1.0": None}
    assert "cannot be reached" in lab.repro("matrix", "bug", "--scheduler", cluster.address, status=3).stderr
