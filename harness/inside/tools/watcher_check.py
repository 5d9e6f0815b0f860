"""A probe that triggers each watcher once. Its text is run as a script on each new Python.

Each error's class is named after the watcher that should report it. judge/watchers.py checks the result.
"""

import asyncio
import atexit
import multiprocessing
import shutil
import threading
import unittest
import warnings


def fail(watcher: str) -> None:
    raise type(watcher, (Exception,), {"__module__": "__main__"})()


class FailingFinalizer:
    """An object that raises when it is destroyed."""

    def __del__(self) -> None:
        fail("finalizers")


class FailingTest(unittest.TestCase):
    """A test that raises."""

    def runTest(self) -> None:
        fail("tests")


async def fail_in_a_callback() -> None:
    asyncio.get_running_loop().call_soon(fail, "callbacks")
    await asyncio.sleep(0.01)


def main() -> None:
    thread = threading.Thread(target=fail, args=("threads",))
    child = multiprocessing.get_context("fork").Process(target=fail, args=("children",))
    for worker in (thread, child):
        worker.start()
        worker.join()
    asyncio.run(fail_in_a_callback())
    FailingFinalizer()
    atexit.register(fail, "atexit")
    unittest.TextTestRunner().run(FailingTest())
    # This is the name under which judge/watchers.py knows the watcher of missing resources.
    shutil.which("wants")
    warnings.warn("warnings", UserWarning, stacklevel=1)
    warnings.warn("hidden warnings", PendingDeprecationWarning, stacklevel=1)


if __name__ == "__main__":
    main()
