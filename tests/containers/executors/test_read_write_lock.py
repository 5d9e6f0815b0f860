"""A wait ends with Stopped once the invocation is stopped, which shows here that a thread would have waited."""

import pytest

from harness.base.errors import Stopped
from harness.base.host.cache import Cache
from harness.base.host.threads import Stop
from harness.containers.executors.read_write_lock import ReadWriteLock


@pytest.fixture
def lock(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.containers.executors.read_write_lock._STOP_CHECK_SECONDS", 0)
    stop = Stop()
    stop.set()
    return ReadWriteLock(Cache(tmp_path, Stop()), stop)


def must_wait(hold):
    try:
        with hold():
            return False
    except Stopped:
        return True


def test_shared_holders_keep_out_only_an_exclusive_one(lock):
    with lock.shared():
        assert must_wait(lock.exclusive)
        assert not must_wait(lock.shared)
    assert not must_wait(lock.exclusive)


def test_an_exclusive_holder_keeps_out_shared_ones(lock):
    with lock.exclusive():
        assert must_wait(lock.shared)
    assert not must_wait(lock.shared)
