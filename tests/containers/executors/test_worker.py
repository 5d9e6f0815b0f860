from dataclasses import replace
from types import SimpleNamespace

import distributed
import pytest

from harness.base.errors import MachineError
from harness.containers.executors import worker

INVOCATION = worker.Invocation(session="first", version=worker.harness_version(), engine="auto", jobs=None)


def job_for(arch="x86_64", error=None):
    steps = [SimpleNamespace(lock=SimpleNamespace(base=SimpleNamespace(arch=arch)))]
    return SimpleNamespace(steps=steps, all_steps=steps, error=error)


class FakeLocal:
    """Returns itself as a job's result."""

    arch = "x86_64"

    def __init__(self, sources, *settings):
        self.sources = sources
        self.is_closed = False

    def announce(self, locks):
        pass

    def run(self, job):
        if job.error:
            raise job.error
        return self

    def close(self):
        self.is_closed = True


@pytest.fixture(autouse=True)
def on_a_worker(monkeypatch, tmp_path):
    monkeypatch.setenv("REPRO_CACHE", str(tmp_path))
    monkeypatch.setattr(worker, "LocalExecutor", FakeLocal)
    monkeypatch.setattr(distributed, "get_worker", lambda: SimpleNamespace(name="one", address="tcp://one"))
    yield
    worker.release(INVOCATION.session)


def test_an_invocation_keeps_its_executor_until_it_is_released():
    executor = worker.run(INVOCATION, job_for())
    assert worker.run(INVOCATION, job_for()) is executor
    assert not executor.is_closed
    worker.release(INVOCATION.session)
    assert executor.is_closed


def test_another_invocation_gets_its_own_executor_and_the_idle_one_is_closed():
    first = worker.run(INVOCATION, job_for())
    second = worker.run(replace(INVOCATION, session="second"), job_for())
    assert (first.is_closed, second.is_closed) == (True, False)


def test_an_error_is_returned_and_the_next_job_gets_a_new_executor():
    executor = worker.run(INVOCATION, job_for())
    failure = worker.run(INVOCATION, job_for(error=MachineError("no disk")))
    assert failure == worker.WorkerFailure(worker="tcp://one", message="the worker one (tcp://one): no disk")
    assert worker.run(INVOCATION, job_for()) is not executor


def test_a_job_from_another_version_is_refused():
    assert "the job is from 0.0.1" in worker.run(replace(INVOCATION, version="0.0.1"), job_for()).message


def test_a_job_for_another_architecture_is_refused():
    assert "the cell is for aarch64" in worker.run(INVOCATION, job_for("aarch64")).message
