"""Which stacks show that only another rank can wake a process."""

import pytest

from harness.inside.collectives.deadlock import is_waiting_for_ranks
from harness.inside.events import WORK

C10D = "/usr/lib/site-packages/torch/distributed/distributed_c10d.py"
PROBE = f"{WORK}/probe.py"


def thread(path, source):
    return f'Thread 0x1 (most recent call first):\n  File "{path}", line 3 in f\n    {source}'


@pytest.mark.parametrize(
    ("threads", "is_waiting"),
    [
        ([thread(C10D, "work.wait()")], True),
        ([thread(PROBE, "handle.wait()")], True),
        ([thread("/usr/lib/site-packages/tqdm/_monitor.py", "pass"), thread(C10D, "work.wait()")], True),
        ([thread(PROBE, "time.sleep(30)")], False),
        ([thread(C10D, "time.sleep(1)")], False),
        ([thread("/usr/lib/subprocess.py", "os.waitpid(self.pid, 0)")], False),
        ([thread(PROBE, "time.sleep(30)"), thread(C10D, "work.wait()")], False),
        ([thread("/usr/lib/threading.py", "self.finished.wait(self.interval)"), thread(C10D, "work.wait()")], False),
        ([""], False),
    ],
)
def test_a_process_waits_for_ranks_only_if_nothing_else_can_wake_it(threads, is_waiting):
    assert is_waiting_for_ranks("\n\n".join(threads)) == is_waiting
