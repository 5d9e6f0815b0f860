"""One suite, run against each engine."""

import ast
import os

import pytest
from support.lab import BAD, GOOD, lingering, wait_for

from harness.base.model.observation import Conditions

pytestmark = pytest.mark.parametrize("engine", ["docker", "bubblewrap", "podman"], indirect=True)

LOOK_AROUND = """
import os, socket

def writable(path):
    try:
        open(os.path.join(path, "new"), "w").close()
    except OSError:
        return False
    return True

def look():
    status = dict(line.split(":", 1) for line in open("/proc/self/status"))
    return {
        "uid": os.getuid(),
        "interfaces": [name for _, name in socket.if_nameindex()],
        "read-only": bool(os.statvfs("/").f_flag & os.ST_RDONLY),
        "writable": [path for path in ("/", "/etc", "/usr/local/lib", "/opt/repro", "/tmp", ".") if writable(path)],
        "home": writable(os.environ["HOME"]),
        "capabilities": {int(status[name], 16) for name in ("CapEff", "CapPrm", "CapBnd")},
        "no new privileges": status["NoNewPrivs"].strip(),
        "variables": sorted(os.environ),
        "first process": open("/proc/1/environ").read() if os.access("/proc/1/environ", os.R_OK) else "",
    }
"""
# A kernel with tunnel modules loaded puts these, unconfigured, into every network namespace.
DORMANT = {"tunl0", "sit0", "ip6tnl0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6gre0"}


def test_a_run_is_confined(lab, engine, monkeypatch):
    monkeypatch.setenv("HOST_SECRET", "kept outside")
    entry = lab.cell(LOOK_AROUND, probe="bug.py:look")
    seen = ast.literal_eval(entry.evidence.runs[0].ranks[0].value)
    assert seen["uid"] == 65532
    assert set(seen["interfaces"]) - DORMANT == {"lo"}
    assert seen["read-only"] and seen["writable"] == ["/tmp", "."] and seen["home"]
    assert seen["capabilities"] == {0} and seen["no new privileges"] == "1"
    ours = {"HOME", "LANG", "PATH", "PYTHONHASHSEED", "PYTHONUNBUFFERED", "REPRO_RANK_FOLDER", "REPRO_VARIANT"}
    ours.add("HF_UPDATE_DOWNLOAD_COUNTS")
    assert {name for name in seen["variables"] if not name.endswith("_NUM_THREADS")} == ours
    assert "HOST_SECRET" not in seen["first process"]
    assert entry.evidence.engine == engine
    has_ipv6 = os.path.exists("/proc/net/if_inet6")
    loopback = ("127.0.0.1", "::1") if has_ipv6 else ("127.0.0.1",)
    assert entry.evidence.runs[0].conditions == Conditions(
        open_files=1024, stack=8 << 20, umask="022", loopback=loopback
    )


def test_verdicts_and_the_engines_name_reach_the_table(lab, engine):
    lab.releases({"1.0": BAD, "2.0": GOOD})
    lab.recipe()
    assert lab.matrix().record.fixed_in == "2.0"
    assert lab.verdicts() == {"1.0": "reproduced", "2.0": "not-reproduced"}
    table = (lab.folder / "results/bug/README.md").read_text()
    assert f"Engine: {engine}" in table
    if engine == "bubblewrap":
        assert "limits not enforced: memory, cpus, pids" in table


def test_no_run_sees_anothers_files(lab, engine):
    probe = """
        import os
        for folder in (".", "/tmp", "/dev/shm", os.environ["HOME"]):
            os.mkdir(folder + "/mark")
    """
    assert lab.cell(probe, runs=3).verdict == "not-reproduced"


def test_a_hang_is_ended_and_nothing_survives_it(lab, engine):
    code, running = lingering(1000)
    probe = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)\n" + code
    entry = lab.cell(probe, symptom={"hangs": True}, timeout=1)
    assert (entry.verdict, entry.detail) == ("reproduced", "hangs: rank 0 waits in `_try_wait`")
    wait_for(lambda: not running(), 10)


LIMITS = {
    "memory": """
        import subprocess, sys
        subprocess.run([sys.executable, "-c", "import time; hog = b'x' * (400 << 20); time.sleep(5)"])
    """,
    "pids": """
        import threading, time
        for _ in range(60):
            threading.Thread(target=time.sleep, args=(5,)).start()
    """,
    "tmp": "import tempfile; tempfile.TemporaryFile(buffering=0).writelines([bytes(1 << 20)] * 50)",
    "shm": """
        import mmap, tempfile
        with tempfile.TemporaryFile(dir="/dev/shm") as file:
            file.truncate(50 << 20)
            mmap.mmap(file.fileno(), 0).write(b"x" * (50 << 20))
    """,
}


@pytest.mark.parametrize("limit", LIMITS)
def test_a_limit_is_never_a_symptom_and_never_clean(lab, engine, limit):
    symptoms = [{"raises": "Exception"}, {"signal": "SIGBUS"}, {"signal": "SIGKILL"}]
    entry = lab.cell(LIMITS[limit], symptom=symptoms, limits={"memory": "128m", "pids": 32, "tmp": "8m", "shm": "8m"})
    assert (entry.verdict, entry.reason) == ("other-failure", "limit")
    assert limit in entry.detail


def test_shell_runs_a_command_in_the_cell(lab, engine, shell_tools):
    lab.recipe(env={"COLOUR": "green"})
    script = "echo $COLOUR $(id -u); ls; python -c 'import widget'; exit 7"
    shown = lab.repro("shell", "bug", "1.0", "--engine", lab.engine, stdin=script + "\n", status=7)
    assert shown.stdout.split() == ["green", "65532", "bug.py"]
