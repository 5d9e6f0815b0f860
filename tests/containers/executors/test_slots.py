import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.base.errors import MachineError, Stopped
from harness.base.host.cache import Cache
from harness.base.host.threads import Stop
from harness.base.model.sandbox import Machine, Sandbox
from harness.containers.executors.slots import Slots

MACHINE = Machine(engine="none", version="", arch="", kernel="", cpus=4, memory=8, gpus=("0", "1", "2"))


def overlaps(invocations, cpus=1, memory=1, gpus=0):
    """What was held at once, as each of twelve runs began."""
    held = []
    seen = []
    guard = threading.Lock()

    def run(number):
        sandbox = Sandbox(memory=memory, cpus=cpus, pids=1, tmp=1, shm=1)
        with invocations[number % len(invocations)].take(sandbox, gpus) as taken:
            with guard:
                held.append(taken)
                seen.append(list(held))
            time.sleep(0.02)
            with guard:
                held.remove(taken)

    list(ThreadPoolExecutor(12).map(run, range(12)))
    return seen


@pytest.mark.parametrize(
    ("jobs", "needs", "most"), [(None, {}, 4), (None, {"memory": 3}, 2), (None, {"cpus": 9}, 1), (3, {}, 3)]
)
def test_no_more_runs_are_admitted_than_the_machine_holds(tmp_path, jobs, needs, most):
    seen = overlaps([Slots(MACHINE, jobs, Cache(tmp_path, Stop()), Stop())], **needs)
    assert len(seen) == 12 and max(map(len, seen)) <= most


@pytest.mark.parametrize("gpus", [1, 2])
def test_runs_never_share_a_gpu_even_between_invocations(tmp_path, gpus):
    for held in overlaps([Slots(MACHINE, None, Cache(tmp_path, Stop()), Stop()) for _ in range(2)], gpus=gpus):
        assert len({gpu for taken in held for gpu in taken}) == gpus * len(held)


SANDBOX = Sandbox(memory=1, cpus=1, pids=1, tmp=1, shm=1)


def test_a_run_that_needs_more_gpus_than_there_are_does_not_wait_for_ever(tmp_path):
    slots = Slots(MACHINE, None, Cache(tmp_path, Stop()), Stop())
    with pytest.raises(MachineError, match="needs 4 GPUs"), slots.take(SANDBOX, gpus=4):
        pass


def test_no_run_is_admitted_after_an_interruption(tmp_path):
    stop = Stop()
    stop.set()
    with pytest.raises(Stopped), Slots(MACHINE, None, Cache(tmp_path, Stop()), stop).take(SANDBOX, gpus=0):
        pass


def test_one_more_job_keeps_fork_servers_than_can_run_at_once(tmp_path):
    slots = Slots(MACHINE, 2, Cache(tmp_path, Stop()), Stop())
    admitted = threading.Event()

    def fourth_job():
        with slots.keep_servers(SANDBOX):
            admitted.set()

    with slots.keep_servers(SANDBOX), slots.keep_servers(SANDBOX):
        with slots.keep_servers(SANDBOX):
            threading.Thread(target=fourth_job).start()
            assert not admitted.wait(0.1)
        assert admitted.wait(10)
