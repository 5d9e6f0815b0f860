"""The text files that reproduce one cell with Docker alone. `repro export` writes them, and the note quotes them."""

import math
import posixpath
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.base.host.settings import TORCH_CPU_INDEX
from harness.base.model.cell import Cell
from harness.base.model.lock import Lock
from harness.base.model.sandbox import HOSTNAME, USER, Sandbox
from harness.base.model.trial import Trial
from harness.containers.images.layout import render
from harness.inside.conditions import OPEN_FILES
from harness.inside.events import HOME, PROGRAMS, STATE, SYSTEM
from harness.inside.workspace import system_environment
from harness.recipes.launchers import launch_command, rank_environment
from harness.sources.store import site_packages

DRIVER = "_run_probe.py"
_SESSION = """\
for statement in ast.parse(open({file!r}, 'rb').read()).body:
    try:
        exec(compile(ast.Interactive([statement]), {file!r}, 'single'))
    except BaseException:
        traceback.print_exc()
"""


def driver(trial: Trial, *, hangs: bool) -> str | None:
    """Write the script that starts a probe outside the harness.

    A script needs none, unless somebody must end its hang.
    """
    probe, seconds = trial.probe, math.ceil(trial.timeout)
    deadline = ["faulthandler.register(signal.SIGALRM, chain=True)", f"signal.alarm({seconds})"] if hangs else []
    folder, file = posixpath.split(probe.file)
    lines = [f"sys.path.insert(0, {folder!r})"] if folder else []
    if probe.kind == "shell":
        command = f"['bash', '-e', '-o', 'pipefail', {probe.file!r}, *sys.argv[1:]]"
        lines += [*deadline, f"sys.exit(subprocess.call({command}))"]
    elif trial.session:
        lines += [*deadline, *_SESSION.format(file=probe.file).splitlines()]
    elif probe.kind == "script":
        if not hangs:
            return None
        lines += [*deadline, f"runpy.run_path({probe.file!r}, run_name='__main__')"]
    elif probe.kind == "test":
        target = probe.file if probe.name == "*" else str(probe)
        lines += [*deadline, f"sys.exit(pytest.main(['-q', '-s', *sys.argv[1:], {target!r}]))"]
    else:
        lines += [
            f"probe = getattr(importlib.import_module({file[:-3]!r}), {probe.name!r})",
            *deadline,
            "value = probe()",
        ]
        lines += ["print('returned', asyncio.run(value) if asyncio.iscoroutine(value) else value)"]
        if hangs and trial.ranks > 1:
            lines += [
                "signal.alarm(0)",
                f"time.sleep({seconds})  # If this rank left, its peers would not hang but fail.",
            ]
    known = "ast asyncio faulthandler importlib pytest runpy signal subprocess sys time traceback".split()  # noqa: SIM905
    imports = [f"import {name}" for name in known if any(f"{name}." in line for line in lines)]
    return "\n".join([*imports, "", 'if __name__ == "__main__":', *("    " + line for line in lines)]) + "\n"


def _size(number: int) -> str:
    return next(
        f"{number >> shift}{unit}" for unit, shift in (("g", 30), ("m", 20), ("", 0)) if not number % (1 << shift)
    )


@dataclass(frozen=True)
class Bundle:
    cell: Cell
    lock: Lock
    trial: Trial
    sandbox: Sandbox
    hangs: bool
    warns: bool
    hash_seed: str | None = None
    """For a bug that shows only with some."""
    mirror: str | None = None
    """Where the official image is to be pulled from, if not from Docker Hub."""
    built: Mapping[str, str] = field(default_factory=dict)
    """The hashes of the wheels that were built, by their keys."""

    @property
    def dockerfile(self) -> str:
        torch_index = TORCH_CPU_INDEX if self.lock.torch_source == "cpu-index" else None
        site = "/" + site_packages(self.lock.base.abi)
        return render(
            "export",
            lock=self.lock,
            base=self.lock.base,
            site=site,
            torch_index=torch_index,
            has_servers=self.has_servers,
            built=any(wheel.build for wheel in self.lock.wheels),
            system=SYSTEM,
            system_environment=system_environment(),
        )

    @property
    def has_servers(self) -> bool:
        return bool(self.sandbox.for_services)

    @property
    def requirements(self) -> str:
        lines = []
        for wheel in self.lock.wheels:
            sha256 = self.built.get(wheel.key) if wheel.build else wheel.sha256
            pin = f"--hash=sha256:{sha256}" if sha256 else f" # built from {wheel.filename}; `repro export` brings it"
            lines.append(f"{wheel.name}=={wheel.version} {pin}\n")
        return "".join(lines)

    @property
    def driver(self) -> str | None:
        return driver(self.trial, hangs=self.hangs)

    def _environment(self) -> dict[str, str | None]:
        return {
            "OMP_NUM_THREADS": str(max(1, int(self.sandbox.cpus))),
            "PYTHONWARNINGS": "always" if self.warns else None,
            "PYTHONHASHSEED": self.hash_seed,
            **rank_environment(self.trial, self.lock.variant),
        }

    @property
    def commands(self) -> str:
        box, trial = self.sandbox, self.trial
        image = "repro-" + re.sub(r"[^a-z0-9]+", "-", f"{self.cell.subject}-{self.cell.version}".lower()).strip("-")
        build = [
            "docker",
            "build",
            "--tag",
            image,
            *(["--build-arg", f"IMAGE={self.mirror}"] if self.mirror else []),
            ".",
        ]
        lines = [
            ["docker", "run", "--rm", "--init", "--network=none", "--read-only", f"--user={USER}:{USER}"],
            [
                "--cap-drop=ALL",
                "--security-opt=no-new-privileges",
                f"--hostname={HOSTNAME}",
                f"--add-host={HOSTNAME}:127.0.0.1",
            ],
            [
                f"--memory={_size(box.memory)}",
                f"--cpus={box.cpus:g}",
                f"--pids-limit={box.pids}",
                f"--shm-size={_size(box.shm)}",
                "--ulimit=nofile={}:{}".format(*OPEN_FILES),
            ],
            *(
                [f"--tmpfs={folder}:exec,mode=1777,size={_size(size)}"]
                for folder, size in box.tmpfs.items()
                if folder != STATE
            ),
            [f"--gpus={trial.ranks}"] if self.lock.variant == "cuda" else [],
            [
                f"--env={name}={text}"
                for name, text in {"HOME": HOME, **self._environment()}.items()
                if text is not None
            ],
            [
                image,
                *(["python", f"{PROGRAMS}/shell.py"] if self.has_servers else ()),
                *(launch_command(trial) or ["python"]),
                DRIVER if self.driver else trial.probe.file,
                *trial.args,
            ],
        ]
        # After a failed build, the tag may still name the image of an earlier export.
        return shlex.join(build) + " &&\n" + " \\\n  ".join(map(shlex.join, filter(None, lines))) + "\n"
