import pytest

PRINT_THE_STATE = """
import ctypes, os, socket
print(sorted(os.listdir("/tmp") + os.listdir("/dev/shm") + os.listdir(os.environ["HOME"])), os.listdir())
print(len([name for name in os.listdir("/proc") if name.isdigit()]) <= 6, oct(os.stat("/tmp").st_mode), os.nice(0))
print(ctypes.CDLL("librt.so.1").mq_open(b"/left", os.O_RDONLY))
print(open("/proc/net/tcp").read().count("\\n"), open("/proc/net/dev").read())
"""
LEFTOVERS = {
    "files": "for name in ('/tmp/a', '/dev/shm/a', os.environ['HOME'] + '/a', 'a'): os.makedirs(name + '/b')",
    "a locked folder": "os.makedirs('/tmp/a/b'); os.chmod('/tmp/a', 0)",
    "a socket": "kept = socket.create_server(('127.0.0.1', 5000)); socket.create_connection(('127.0.0.1', 5000))",
    "a queue": "assert ctypes.CDLL('librt.so.1').mq_open(b'/left', os.O_CREAT | os.O_RDWR, 0o600, None) >= 0",
    "a priority": "[os.setpriority(os.PRIO_PROCESS, int(pid), 15) for pid in os.listdir('/proc') if pid.isdigit()]",
    "a process": "import subprocess; [subprocess.Popen(['sleep', '9'], start_new_session=True) for _ in range(5)]",
}


@pytest.mark.parametrize("engine", ["docker", "bubblewrap"], indirect=True)
def test_a_run_sees_nothing_of_the_one_before(lab, engine, shell_tools):
    lab.recipe(PRINT_THE_STATE + "exec(os.environ['LEFTOVER'])\n", env={"LEFTOVER": list(LEFTOVERS.values())}, runs=3)
    for entry in lab.matrix(jobs=1).entries:
        ranks = [run.ranks[0] for run in entry.evidence.runs]
        assert entry.verdict == "not-reproduced"
        assert len({rank.stdout for rank in ranks}) == 1
        assert len({rank.hash_seed for rank in ranks}) == 3


def test_a_later_run_has_as_much_memory_as_the_first_and_its_own_peak(lab):
    lab.write("recipes/large.txt", "x" * (10 << 20))
    probe = """
        import os
        others = [pid for pid in os.listdir("/proc") if pid.isdigit() and int(pid) != os.getpid()]
        print(sum(int(open(f"/proc/{pid}/statm").read().split()[1]) for pid in others) * os.sysconf("SC_PAGESIZE"))
        held = b"x" * (60 << 20)
        raise ValueError
    """
    lab.recipe(probe, files=["large.txt"], runs=3)
    runs = lab.matrix(jobs=1).entries[0].evidence.runs
    memory_of_others = [int(run.ranks[0].stdout) for run in runs]
    assert max(memory_of_others) - min(memory_of_others) < 5 << 20
    assert min(run.peak_memory for run in runs) > 60 << 20


def test_light_runs_share_a_container_and_cells_do_not(lab):
    lab.releases({"1.0": "", "1.1": ""})
    lab.recipe("import widget\nprint(open('/proc/1/stat').read().split()[21])\n", runs=3)
    entries = lab.matrix(jobs=1).entries
    container_start_times = [{run.ranks[0].stdout for run in entry.evidence.runs} for entry in entries]
    assert list(map(len, container_start_times)) == [1, 1]
    assert container_start_times[0] != container_start_times[1]
