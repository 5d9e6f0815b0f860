"""Which workers are used, and when a job is given up. A double stands in for Dask; test_cluster.py runs Dask."""

from dataclasses import replace
from types import SimpleNamespace

import distributed
import pytest
from support.doubles import MACHINE
from support.lab import Notices

from harness.base.errors import MachineError
from harness.containers.executors import worker
from harness.containers.executors.cluster import ClusterExecutor
from harness.containers.executors.job import Job, JobResult, JobStep

JOB = Job(steps=(JobStep(lock=None, sandbox=None, request={}, seconds=1),), files={})


class FakeClient:
    """Runs each job at once, on the first worker that is allowed. A result names its worker as the image."""

    scheduler = SimpleNamespace(identity=None)

    def __init__(self, machines, failing=(), versions=None, declared_gpus=0):
        self._machines = machines
        self._failing = failing
        self._versions = dict.fromkeys(machines, worker.harness_version()) | (versions or {})
        self._resources = {"GPU": declared_gpus}
        self.tried = []

    def wait_for_workers(self, count, timeout):
        if not self._machines:
            raise TimeoutError

    def sync(self, function, **options):
        return {
            "workers": {name: {"name": name, "nthreads": 2, "resources": self._resources} for name in self._machines}
        }

    def run(self, function, *arguments, **options):
        return self._versions if function is worker.harness_version else self._machines

    def submit(self, function, *arguments, workers, **options):
        name = next(iter(workers or self._machines))
        self.tried.append(name)
        answer = JobResult(machine=MACHINE, images=(name,), answers=())
        if name in self._failing:
            answer = worker.WorkerFailure(worker=name, message=f"{name} failed")
        future = SimpleNamespace(result=lambda timeout: answer)
        future.add_done_callback = lambda callback: callback(future)
        return future

    def close(self, timeout):
        pass


@pytest.fixture
def connect(monkeypatch, request):
    def connect(client):
        monkeypatch.setattr(distributed, "Client", lambda *address, **options: client)
        cluster = ClusterExecutor("scheduler", "auto", None, Notices(), 60)
        request.addfinalizer(cluster.close)
        return cluster

    return connect


def test_only_working_engines_of_the_commonest_architecture_are_used(connect):
    broken = worker.WorkerFailure(worker="broken", message="no engine")
    cluster = connect(
        FakeClient({"arm": replace(MACHINE, arch="aarch64"), "broken": broken, "a": MACHINE, "b": MACHINE})
    )
    assert (cluster.arch, cluster.capacity) == ("x86_64", 4)
    assert cluster.run(JOB).images == ("a",)


@pytest.mark.parametrize(
    ("machines", "versions", "problem"),
    [
        ({}, {}, "has no worker"),
        ({"a": worker.WorkerFailure(worker="a", message="no engine")}, {}, "no engine"),
        ({"a": MACHINE}, {"a": "0.0.1"}, r"the worker a has repro-harness 0\.0\.1"),
        ({"a": MACHINE}, {"a": ImportError("no harness")}, r"the worker a cannot run the harness \(no harness\)"),
    ],
)
def test_a_cluster_that_cannot_work_is_refused(connect, machines, versions, problem):
    with pytest.raises(MachineError, match=problem):
        connect(FakeClient(machines, versions=versions))


@pytest.mark.parametrize(("present", "declared", "is_enough"), [(("0",), 1, True), (("0",), 0, False), ((), 1, False)])
def test_a_gpu_must_be_both_present_and_declared(connect, present, declared, is_enough):
    cluster = connect(FakeClient({"a": replace(MACHINE, gpus=present)}, declared_gpus=declared))
    assert (cluster.lacks_gpus(1) is None) == is_enough


def test_a_job_that_fails_on_one_worker_goes_to_another(connect):
    assert connect(FakeClient({"a": MACHINE, "b": MACHINE}, failing="a")).run(JOB).images == ("b",)


@pytest.mark.parametrize(("workers", "tried"), [("ab", ["a", "b"]), ("abcd", ["a", "b", "c"])])
def test_a_job_is_tried_once_on_each_worker_and_three_times_at_most(connect, workers, tried):
    client = FakeClient(dict.fromkeys(workers, MACHINE), failing=workers)
    with pytest.raises(MachineError, match=f"{tried[-1]} failed"):
        connect(client).run(JOB)
    assert client.tried == tried
