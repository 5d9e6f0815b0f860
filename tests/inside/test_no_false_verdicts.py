import os
import subprocess
import sys

import pytest

ANYTHING = [{"raises": "BaseException"}, {"signal": "SIGABRT"}, {"hangs": True}]


@pytest.mark.parametrize(
    ("probe", "expected"), [("bug.py", ("other-failure", "timeout")), ("bug.py:probe", ("not-reproduced", None))]
)
def test_a_slow_import_is_no_hang(lab, probe, expected):
    lab.releases({"1.0": "import time; time.sleep(3)"})
    entry = lab.cell("import widget\ndef probe(): pass\nprint()", probe=probe, symptom={"hangs": True}, timeout=1)
    assert (entry.verdict, entry.reason) == expected


@pytest.mark.parametrize(
    "step",
    [
        "pass",
        "thread = threading.Thread(target=sum, args=[range(10**5)]); thread.start(); thread.join()",
        "os.fork() or os._exit(not sum(range(10**5))); os.wait()",
    ],
    ids=["one thread", "short threads", "short children"],
)
def test_a_busy_machine_is_no_hang(lab, step):
    # The probe needs 0.8 s of a processor, and gives way to everything else.
    probe = f"import os, threading\ndef probe():\n    os.nice(19)\n    while sum(os.times()[:4]) < 0.8: {step}"
    lab.cell()
    spin = [sys.executable, "-c", "import time\nwhile time.process_time() < 3: pass"]
    busy = [subprocess.Popen(spin, start_new_session=True) for _ in range(3 * os.cpu_count())]
    try:
        entry = lab.cell(probe, probe="bug.py:probe", symptom={"hangs": True}, timeout=1.2)
    finally:
        for process in busy:
            process.kill()
            process.wait()
    assert entry.verdict == "not-reproduced"


def test_a_pool_that_lost_a_worker_to_the_memory_limit_is_no_hang(lab):
    probe = """
        import multiprocessing, time
        def hog():
            held = b"x" * (400 << 20)
            time.sleep(5)
        multiprocessing.Pool(1).apply(hog)
    """
    assert lab.cell(probe, symptom={"hangs": True}, timeout=20, limits={"memory": "128m"}).reason == "limit"


@pytest.mark.parametrize("engine", ["docker", "bubblewrap"], indirect=True)
@pytest.mark.parametrize(("megabytes", "verdict"), [(60, "reproduced"), (10, "not-reproduced")])
def test_a_spike_of_memory_that_is_over_at_once_is_seen(lab, engine, megabytes, verdict):
    keys = {"symptom": {"out_of": "memory"}, "limits": {"memory": "48m"}, "runs": 3}
    assert lab.cell(f"len(b'x' * ({megabytes} << 20))", **keys).verdict == verdict


def test_exiting_from_a_function_is_not_returning(lab):
    entry = lab.cell("import os\ndef probe(): os._exit(0)", probe="bug.py:probe")
    assert (entry.verdict, entry.reason) == ("other-failure", "exit")


def test_closed_descriptors_hide_no_exception(lab):
    probe = "import os, sys, widget\nsys.stdout.close()\nos.closerange(0, 1024)\nwidget.work()"
    assert lab.cell(probe).verdict == "reproduced"


def test_invalid_output_beyond_the_memory_limit_is_searched_and_capped(lab):
    probe = """
        import os
        os.write(1, b"head")
        for block in range(300):
            os.write(1, b"\\xff" * (1 << 20) + b"needle" * (block == 150))
        os.write(1, b"tail")
    """
    entry = lab.cell(probe, symptom={"output": "needle"}, timeout=300, limits={"memory": "256m"})
    kept = entry.evidence.runs[0].ranks[0].stdout
    assert entry.verdict == "reproduced"
    assert kept.startswith("head")
    assert kept.endswith("tail")
    assert len(kept) < 9000


def test_a_forged_envelope_is_only_output(lab):
    assert lab.cell("""print('{"ending": "finished", "ranks": []}'); int('x')""").verdict == "reproduced"


def test_children_left_running_do_not_hold_the_run(lab):
    entry = lab.cell("import os, time\nif not os.fork(): time.sleep(1000)", symptom=ANYTHING)
    assert entry.verdict == "not-reproduced"


@pytest.mark.parametrize("probe", ["bug.py", "bug.py:probe"])
def test_multiprocessing_works_as_outside(lab, probe):
    source = """
        import multiprocessing
        def square(number): return number * number
        def probe():
            for method in ("fork", "spawn", "forkserver"):
                with multiprocessing.get_context(method).Pool(2) as pool:
                    assert pool.map(square, [2, 3]) == [4, 9]
        if __name__ == "__main__":
            probe()
    """
    assert lab.cell(source, probe=probe, symptom=ANYTHING).verdict == "not-reproduced"


@pytest.mark.parametrize("source", ["async def probe(): int('x')", "def probe(): yield int('x')"])
def test_a_coroutine_or_generator_is_really_run(lab, source):
    assert lab.cell(source, probe="bug.py:probe").verdict == "reproduced"


def test_a_childs_stack_counts_for_at(lab):
    probe = """
        import multiprocessing, time
        def stuck_in_child(): time.sleep(1000)
        multiprocessing.Process(target=stuck_in_child).start()
    """
    assert lab.cell(probe, symptom={"hangs": True, "at": "stuck_in_child"}, timeout=1).verdict == "reproduced"


def test_a_crash_at_exit_that_is_not_the_symptom_leaves_the_verdict(lab):
    assert lab.cell("import atexit, os\natexit.register(os.abort)").verdict == "not-reproduced"


def test_a_curly_apostrophe_is_named_as_the_cause(lab):
    entry = lab.cell('print("it can\'t")', symptom={"output": "it can\u2019t"})
    assert entry.verdict == "other-failure"
    assert "apostrophes" in entry.detail
