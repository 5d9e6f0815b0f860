"""Forked runs on a real engine, with a stand-in for torch whose import is slow."""

import json

import psutil
import pytest
from support.lab import LAUNCHER, wait_for

SLOW = "import time\nbegan = time.process_time()\nwhile time.process_time() - began < 0.15: pass\n"
# The id of the process that ran the module's code. It is another one in a fork.
ORIGIN = "import os\nPID = os.getpid()\n"


@pytest.fixture
def forking(lab):
    """Publishes a slow torch with a launcher, and returns a function that runs one cell of a probe on two ranks."""
    lab.index.publish("torch", "2.0", SLOW + LAUNCHER, scripts={"torchrun": "torch:main"})

    def run(code, widget="", **keys):
        lab.releases({"1.0": SLOW + ORIGIN + widget})
        source = "import torch\nimport widget\nimport os, random, sys\n" + code
        return lab.cell(source, **{"launcher": "torchrun:2", "runs": 3, **keys})

    return run


def forks(entry):
    return [run.forked for run in entry.evidence.runs]


def is_forked_after_a_launch(entry):
    """A container that cannot be shown to be clean is replaced, so any one later run may be a normal launch too."""
    first, *later = forks(entry)
    return not first and any(later)


def printed(entry):
    return [rank.stdout for run in entry.evidence.runs for rank in run.ranks]


@pytest.mark.parametrize("engine", ["docker", "bubblewrap"], indirect=True)
def test_the_first_run_is_a_normal_launch_and_the_others_are_forked(forking, engine):
    entry = forking("print(widget.PID != os.getpid(), end=''); raise ValueError")
    assert (entry.verdict, entry.total) == ("reproduced", 3)
    assert forks(entry) == [False, True, True]
    # In the second run, one rank is forked from the launcher's server, and imports widget itself.
    assert printed(entry) == ["False", "False", "True", "False", "True", "True"]


def test_no_fork_launches_every_run(lab, forking):
    forking("raise ValueError", runs=1)
    record = json.loads(lab.repro("matrix", "bug", "--no-fork", "--runs=3", "--format=json").stdout)
    assert [run["forked"] for run in record["cells"][0]["evidence"]["runs"]] == [False] * 4


@pytest.mark.parametrize(("launcher", "runs"), [("torchrun:1", 4), ("torchrun:2", 6), ("torchrun:4", 3)])
def test_each_rank_has_its_own_hash_seed_in_each_run_and_the_record_has_it(forking, launcher, runs):
    entry = forking("print(os.environ['PYTHONHASHSEED'], hash('a'), end='')", launcher=launcher, runs=runs)
    assert sum(forks(entry)) >= runs // 2
    ranks_by_run = [run.ranks for run in entry.evidence.runs]
    for ranks in (*ranks_by_run, *zip(*ranks_by_run, strict=True)):
        assert len({rank.stdout.split()[1] for rank in ranks}) == len(ranks)
    assert all(rank.stdout.split()[0] == rank.hash_seed for ranks in ranks_by_run for rank in ranks)
    # One seed always gives one hash, so the recorded seed is the real one.
    assert len(set(printed(entry))) == len({text.split()[1] for text in printed(entry)})


def test_a_bug_in_the_order_of_a_set_between_ranks_shows_in_every_forked_run(forking):
    probe = """
import pathlib, time
order = str(list({f'layer{number}' for number in range(30)}))
pathlib.Path('/tmp/' + os.environ['RANK'] + '.new').write_text(order)
os.rename('/tmp/' + os.environ['RANK'] + '.new', '/tmp/' + os.environ['RANK'])
other = pathlib.Path('/tmp/' + str(1 - int(os.environ['RANK'])))
while not other.exists(): time.sleep(0.01)
if other.read_text() != order: raise ValueError
"""
    entry = forking(probe)
    assert (entry.verdict, is_forked_after_a_launch(entry)) == ("reproduced", True)


def test_a_bug_that_shows_only_in_a_normal_launch_has_its_series_run_without_forking(lab, forking):
    lab.releases({"0.9": SLOW + "def work(): pass"})
    forking("widget.work()", "def work():\n    if PID == os.getpid(): raise ValueError")
    clean, affected = lab.matrix(resume=True).entries
    assert (affected.verdict, affected.total, any(forks(affected))) == ("reproduced", 10, False)
    assert (clean.verdict, forks(clean)) == ("not-reproduced", [False] * 3)
    assert "this series was run without forking" in (lab.folder / "results/bug/README.md").read_text()


def test_a_failure_that_only_forks_have_is_not_the_bug(forking):
    entry = forking("if widget.PID != os.getpid(): raise ValueError")
    assert (entry.verdict, any(forks(entry))) == ("not-reproduced", False)


@pytest.mark.parametrize(
    "effect",
    [
        "print('hello')",
        "import warnings; warnings.warn('old')",
        "RANK = os.environ.get('RANK')",
        "import threading; threading.Thread(target=time.sleep, args=(60,), daemon=True).start()",
        "import socket; kept = socket.socket()",
        "open('/tmp/made' + str(PID), 'w').close()",
        "import mmap; kept = mmap.mmap(-1, 4096)",
    ],
)
def test_a_module_with_a_side_effect_is_imported_in_every_run(forking, effect):
    entry = forking("assert widget.PID == os.getpid()", effect)
    assert (entry.verdict, is_forked_after_a_launch(entry)) == ("not-reproduced", True)


def test_an_import_that_seeds_random_gives_the_same_numbers_in_every_run(forking):
    entry = forking("print(random.random())", "import random; random.seed(1)")
    assert set(printed(entry)) == {"0.13436424411240122\n"}


def test_unseeded_random_numbers_differ_in_every_rank_and_run(forking):
    entry = forking("print(random.random())", "import random")
    assert is_forked_after_a_launch(entry)
    assert len(set(printed(entry))) == 6


def test_a_variable_that_an_import_sets_is_set_in_its_forks(forking):
    entry = forking("print(os.environ['MODE'], os.environ['RANK'])", "os.environ['MODE'] = 'fast'")
    assert is_forked_after_a_launch(entry)
    assert printed(entry) == ["fast 0\n", "fast 1\n"] * 3


@pytest.mark.parametrize("engine", ["docker", "bubblewrap"], indirect=True)
def test_a_forked_run_sees_nothing_of_the_one_before(forking, engine, shell_tools):
    probe = """
import glob, subprocess
sleepers = [path for path in glob.glob('/proc/*/comm') if os.path.exists(path) and open(path).read() == 'sleep\\n']
print(os.listdir('/tmp'), os.listdir('/dev/shm'), sleepers, end=' ')
print(hasattr(widget, 'mark'), 'LEFT' in os.environ, 'left' in dir())
left = widget.mark = os.environ['LEFT'] = 'x'
open('/tmp/left', 'w').close(); open('/dev/shm/left', 'w').close()
subprocess.Popen(['sleep', '60'], start_new_session=True)
"""
    entry = forking(probe, launcher="torchrun:1")
    assert is_forked_after_a_launch(entry)
    assert printed(entry) == ["[] [] [] False False False\n"] * 3


def test_a_port_that_an_earlier_run_used_changes_no_verdict(forking):
    probe = """
import socket
server = socket.socket(); server.bind(('127.0.0.1', 5000)); server.listen()
client = socket.create_connection(('127.0.0.1', 5000)); server.accept()[0].close(); client.close()
"""
    entry = forking(probe, launcher="torchrun:1")
    assert (entry.verdict, entry.total) == ("not-reproduced", 3)


@pytest.mark.parametrize("engine", ["docker", "bubblewrap"], indirect=True)
def test_the_servers_memory_does_not_count_against_the_probe(forking, engine):
    probe = "del widget.data\nheld = b'y' * (150 << 20)\nimport time; time.sleep(0.3)"
    entry = forking(probe, "data = b'x' * (150 << 20)", launcher="torchrun:1", limits={"memory": "256m"})
    assert (entry.verdict, forks(entry)) == ("not-reproduced", [False] * 3)


def test_a_crash_while_the_interpreter_shuts_down_shows_in_forked_runs(forking):
    probe = "import ctypes\nkept = type('A', (), {'__del__': lambda self, crash=ctypes.string_at: crash(0)})()"
    entry = forking(probe, symptom={"signal": "SIGSEGV"})
    assert (entry.verdict, is_forked_after_a_launch(entry)) == ("reproduced", True)


def test_an_error_in_a_finalizer_that_only_the_teardown_calls_shows_in_forked_runs(forking):
    probe = "class Handle:\n    def __del__(self, error=ValueError): raise error\nkept = Handle()"
    entry = forking(probe)
    assert (entry.verdict, is_forked_after_a_launch(entry)) == ("reproduced", True)


def test_a_forked_rank_that_hangs_has_its_own_stack(forking):
    probe = """
import time
def first(): time.sleep(99)
def second(): time.sleep(99)
[first, second][int(os.environ['RANK'])]()
"""
    entry = forking(probe, symptom={"hangs": True}, timeout=1)
    assert (entry.verdict, is_forked_after_a_launch(entry)) == ("reproduced", True)
    for run in entry.evidence.runs:
        assert [(len(rank.stacks), "in first" in rank.stacks[0].text) for rank in run.ranks] == [(1, True), (1, False)]


def test_controls_and_function_probes_are_forked(forking):
    entry = forking("def bug(): raise ValueError\ndef fine(): return __name__", probe="bug.py:bug", controls=["fine"])
    (control,) = entry.evidence.controls
    assert (entry.verdict, is_forked_after_a_launch(entry)) == ("reproduced", True)
    assert (control.run.forked, control.run.ranks[0].value) == (True, "'bug'")


def test_a_session_is_forked_with_each_statements_output(forking):
    entry = forking("1 + 1\nint('x')", session=True)
    assert (entry.verdict, is_forked_after_a_launch(entry)) == ("reproduced", True)
    assert {rank.statements[3].printed for run in entry.evidence.runs for rank in run.ranks} == {"2\n"}


@pytest.mark.parametrize("engine", ["docker", "bubblewrap"], indirect=True)
def test_a_killed_invocation_leaves_no_server_behind(lab, forking, engine):
    name = f"server{lab.index.url.rpartition(':')[2].partition('/')[0]}"
    lab.releases({"1.0": SLOW + f"open('/proc/self/comm', 'w').write('{name}')"})
    lab.recipe("import torch\nimport widget\nimport time; time.sleep(99)", launcher="torchrun:2", runs=3)

    def named():
        return [process for process in psutil.process_iter(["name"]) if process.info["name"] == name]

    invocation = lab.start("matrix", "bug")
    # Two ranks, and the server that each has left.
    wait_for(lambda: len(named()) >= 4)
    invocation.kill()
    wait_for(lambda: not named())
