"""A user's folder, with an index of its own."""

import io
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from textwrap import dedent

import psutil
import pytest
import yaml

import harness
from harness import cli

ROOT = Path(__file__).parents[2]
BAD = "def work():\n    raise ValueError('the bug')\n"
GOOD = "def work():\n    return 'fine'\n"
BROKEN = "def work():\n    raise KeyError('something else')\n"
PROBE = "import widget\nwidget.work()\n"
# Stands in for torchrun, which is a download of gigabytes. The tests marked `torch` use the real one.
LAUNCHER = """
import os, subprocess, sys
def main():
    ranks = int(next(word for word in sys.argv if "nproc_per_node" in word).partition("=")[2])
    ranks += ("--one-more" in sys.argv) - ("--one-fewer" in sys.argv)
    if "--refuse" in sys.argv:
        sys.exit("no such option")
    environments = [dict(os.environ, LOCAL_RANK=str(rank), RANK=str(rank)) for rank in range(ranks)]
    for child in [subprocess.Popen([sys.executable, sys.argv[-1]], env=env) for env in environments]:
        child.wait()
"""


def closed_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def lingering(seconds):
    """Code that waits for a child of its own, and a function that lists that child while it runs."""
    marker = secrets.token_hex()
    child = f"[sys.executable, '-c', 'import time; time.sleep({seconds})', '{marker}']"
    return f"import subprocess, sys; subprocess.run({child}, start_new_session=True)\n", lambda: processes_named(marker)


def own_lines(stderr):
    """Without the notice that a machine with no Docker always gives."""
    return [line for line in stderr.splitlines() if "Using bubblewrap" not in line]


def processes_named(word):
    """A local engine's containers show among the host's processes."""
    return [one for one in psutil.process_iter(["cmdline"]) if word in (one.info["cmdline"] or [])]


def share_bases(cache, other):
    """With their bytecode and their unpacked files, which would take every new cache seconds to make."""
    for pattern in ("bases/*", "bytecode/base-*", "bytecode/programs-*", "roots/raw-*", "roots/base-*"):
        if found := list(cache.glob(pattern)):
            (target := other / found[0].parent.name).mkdir(parents=True, exist_ok=True)
            subprocess.run(["cp", "-al", *found, target], check=True)


class Notices(harness.Progress):
    def __init__(self):
        self.said = []

    def notice(self, text):
        self.said.append(text)

    def __contains__(self, text):
        return any(text in notice for notice in self.said)


class Lab:
    def __init__(self, folder, index):
        self.folder, self.index, self.engine = folder, index, "auto"
        self.notices, self.started = Notices(), []

    def releases(self, codes):
        for version, code in codes.items():
            self.index.publish("widget", version, code)

    def publish_launcher(self):
        self.index.publish("torch", "2.0", LAUNCHER, scripts={"torchrun": "torch:main"})

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text), "utf-8")
        return path

    def recipe(self, code=PROBE, name="bug", **keys):
        if "widget" not in self.index.projects:
            self.releases({"1.0": BAD})
        usual = {"probe": f"{name}.py", "matrix": {"widget": "*"}, "symptom": {"raises": "ValueError"}, "runs": 1}
        self.write(f"recipes/{name}.py", code)
        return self.write(f"recipes/{name}.yaml", yaml.safe_dump(usual | keys, sort_keys=False))

    def options(self, **given):
        return harness.Options(engine=self.engine, progress=self.notices, **given)

    def matrix(self, resume=False, candidates=(), name="bug", **options):
        result = harness.matrix(name, self.options(**options), resume=resume, candidates=candidates)
        assert not result.troubles, result.troubles[0]
        return result

    def cell(self, source=PROBE, **keys):
        self.recipe(source, **keys)
        return self.matrix().entries[0]

    def start(self, *words, prefix=(), **settings):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.PIPE}
        command = [*prefix, sys.executable, "-m", "harness", *map(str, words)]
        self.started.append(subprocess.Popen(command, text=True, **pipes | settings))
        return self.started[-1]

    def repro(self, *words, status=0, stdin="", **settings):
        """In this process where that will do, which saves a second of imports."""
        if stdin or settings or words[0] == "shell":
            process = self.start(*words, **settings)
            stdout, stderr = process.communicate(stdin, timeout=600)
            ended = process.returncode
        else:
            streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
            with redirect_stdout(streams[0]), redirect_stderr(streams[1]), pytest.raises(SystemExit) as end:
                sys.exit(cli.run(list(map(str, words))))
            ended, (stdout, stderr) = end.value.code, (stream.buffer.getvalue().decode() for stream in streams)
        assert "Traceback" not in stderr.replace("| Traceback", ""), stderr
        assert ended == status, stderr
        return subprocess.CompletedProcess(words, status, stdout, stderr)

    def refusal(self, *words):
        """What the command line says to bad input."""
        done = self.repro(*words, status=2)
        assert done.stdout == ""
        return done.stderr

    def verdicts(self, name="bug", results="results"):
        path = self.folder / results / name / "results.json"
        cells = json.loads(path.read_text())["cells"] if path.exists() else []
        plain = (cell for cell in cells if not (cell["workaround"] or cell["candidate"] or cell["held"]))
        return {cell["versions"]["widget"]: cell["verdict"] for cell in plain}

    def locks(self, name="bug"):
        return [json.loads(path.read_text()) for path in sorted(self.folder.glob(f"results/{name}/locks/*.json"))]

    def stored_text(self):
        return "".join(path.read_text() for path in self.folder.glob("results/**/*") if path.is_file())


ARCH = os.uname().machine.replace("arm64", "aarch64")
