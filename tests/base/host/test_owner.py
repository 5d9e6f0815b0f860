import os

import pytest

from harness.base.host import owner

UNUSED_PID = 2**22 + 1


@pytest.mark.parametrize(
    ("label", "is_dead"),
    [
        pytest.param("{host}-{pid}-{started}", False, id="this process"),
        pytest.param("{host}-{unused}-{started}", True, id="no such process"),
        pytest.param("{host}-{pid}-1000", True, id="an earlier process with the same id"),
        pytest.param("elsewhere-{unused}-{started}", False, id="another host"),
        pytest.param("{host}-nonsense", False, id="not our format"),
    ],
)
def test_an_owner_is_dead_only_if_that_is_certain(label, is_dead):
    host, _, started = owner.name().split("-")
    assert owner.is_dead(label.format(host=host, pid=os.getpid(), started=started, unused=UNUSED_PID)) is is_dead
