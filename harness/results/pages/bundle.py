"""The text files that reproduce one cell with Docker alone. `repro export` writes them."""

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
from harness.containers.images.layout import render_dockerfile
from harness.inside.conditions import OPEN_FILES
from harness.inside.events import HOME, PROGRAMS, STATE, SYSTEM
from harness.inside.workspace import system_environment
from harness.recipes.launchers import rank_environment
from harness.sources.store import site_packages

from .rerun import python_command

DRIVER = "_run_probe.py"
_DRIVER_MODULES = (
    "ast",
    "asyncio",
    "faulthandler",
    "importlib",
    "pytest",
    "runpy",
    "signal",
    "subprocess",
    "sys",
    "time",
    "traceback",
)
_SESSION = """\
for statement in ast.parse(open({file!r}, 'rb').read()).body:
    try:
        exec(compile(ast.Interactive([statement]), {file!r}, 'single'))
    except BaseException:
        traceback.print_exc()
"""


def _function_call(trial: Trial, deadline: list[str]) -> list[str]:
    module = posixpath.basename(trial.probe.file).removesuffix(".py")
    lines = [
        f"probe = getattr(importlib.import_module({module!r}), {trial.probe.name!r})",
        *deadline,
        "value = probe()",
        "print('returned', asyncio.run(value) if asyncio.iscoroutine(value) else value)",
    ]
    if deadline and trial.ranks > 1:
        seconds = math.ceil(trial.timeout)
        lines.append("signal.alarm(0)")
        lines.append(f"time.sleep({seconds})  # If this rank left, its peers would not hang but fail.")
    return lines


def _driver_body(trial: Trial, deadline: list[str]) -> list[str]:
    """Return the lines that run the probe. `deadline` are those that end a hang."""
    probe = trial.probe
    if probe.kind == "shell":
        command = f"['bash', '-e', '-o', 'pipefail', {probe.file!r}, *sys.argv[1:]]"
        return [*deadline, f"sys.exit(subprocess.call({command}))"]
    if trial.session:
        return [*deadline, *_SESSION.format(file=probe.file).splitlines()]
    if probe.kind == "script":
        return [*deadline, f"runpy.run_path({probe.file!r}, run_name='__main__')"]
    if probe.kind == "test":
        target = str(probe).removesuffix("::*")
        return [*deadline, f"sys.exit(pytest.main(['-q', '-s', *sys.argv[1:], {target!r}]))"]
    return _function_call(trial, deadline)


def driver(trial: Trial, *, hangs: bool) -> str | None:
    """Return the script that starts a probe outside the harness. A plain script needs none, unless it hangs."""
    if trial.probe.kind == "script" and not trial.session and not hangs:
        return None
    deadline = []
    if hangs:
        deadline = ["faulthandler.register(signal.SIGALRM, chain=True)", f"signal.alarm({math.ceil(trial.timeout)})"]
    lines = _driver_body(trial, deadline)
    folder = posixpath.dirname(trial.probe.file)
    if folder:
        lines.insert(0, f"sys.path.insert(0, {folder!r})")
    body = "\n".join(f"    {line}" for line in lines)
    imports = "".join(f"import {name}\n" for name in _DRIVER_MODULES if f"{name}." in body)
    return f'{imports}\nif __name__ == "__main__":\n{body}\n'


def _docker_size(size: int) -> str:
    """Format a number of bytes for Docker, in the largest unit that divides it."""
    for unit, unit_size in (("g", 1 << 30), ("m", 1 << 20)):
        if size % unit_size == 0:
            return f"{size // unit_size}{unit}"
    return str(size)


@dataclass(frozen=True)
class Bundle:
    """One cell as a Dockerfile, a requirements file and the commands that build and run it."""

    cell: Cell
    lock: Lock
    trial: Trial
    sandbox: Sandbox
    hangs: bool
    warns: bool
    hash_seed: str | None = None
    """Set for a bug that shows only with some hash seeds."""
    mirror: str | None = None
    """Where the official image is to be pulled from, if not from Docker Hub."""
    built: Mapping[str, str] = field(default_factory=dict)
    """The hashes of the wheels that were built, by their keys."""

    @property
    def dockerfile(self) -> str:
        torch_index = TORCH_CPU_INDEX if self.lock.torch_source == "cpu-index" else None
        site = "/" + site_packages(self.lock.base.abi)
        return render_dockerfile(
            "export",
            lock=self.lock,
            base=self.lock.base,
            site=site,
            torch_index=torch_index,
            needs_our_programs=self.needs_our_programs,
            built=any(wheel.build for wheel in self.lock.wheels),
            system=SYSTEM,
            system_environment=system_environment(),
        )

    @property
    def needs_our_programs(self) -> bool:
        return bool(self.sandbox.for_services) or self.cell.is_simulated

    @property
    def requirements(self) -> str:
        lines = []
        for wheel in self.lock.wheels:
            sha256 = self.built.get(wheel.key) if wheel.build else wheel.sha256
            requirement = f"{wheel.name}=={wheel.version}"
            if sha256:
                lines.append(f"{requirement} --hash=sha256:{sha256}\n")
            else:
                lines.append(f"{requirement}  # built from {wheel.filename}; `repro export` brings it\n")
        return "".join(lines)

    @property
    def driver(self) -> str | None:
        return driver(self.trial, hangs=self.hangs)

    def _environment_flags(self) -> list[str]:
        variables = {
            "HOME": HOME,
            "OMP_NUM_THREADS": str(max(1, int(self.sandbox.cpus))),
            "PYTHONWARNINGS": "always" if self.warns else None,
            "PYTHONHASHSEED": self.hash_seed,
            **rank_environment(self.trial, self.cell.variant),
        }
        return [f"--env={name}={value}" for name, value in variables.items() if value is not None]

    def _sandbox_flags(self) -> list[list[str]]:
        """Return the flags that confine the container as the harness does, in groups that each get a line."""
        sandbox = self.sandbox
        soft_limit, hard_limit = OPEN_FILES
        groups = [
            [
                "--cap-drop=ALL",
                "--security-opt=no-new-privileges",
                f"--hostname={HOSTNAME}",
                f"--add-host={HOSTNAME}:127.0.0.1",
            ],
            [
                f"--memory={_docker_size(sandbox.memory)}",
                f"--cpus={sandbox.cpus:g}",
                f"--pids-limit={sandbox.pids}",
                f"--shm-size={_docker_size(sandbox.shm)}",
                f"--ulimit=nofile={soft_limit}:{hard_limit}",
            ],
        ]
        for folder, size in sandbox.tmpfs.items():
            if folder != STATE:
                groups.append([f"--tmpfs={folder}:exec,mode=1777,size={_docker_size(size)}"])
        if self.lock.variant == "cuda":
            groups.append([f"--gpus={self.trial.ranks}"])
        return groups

    def _program(self) -> list[str]:
        script = DRIVER if self.driver else self.trial.probe.file
        command = python_command(self.trial, script)
        if self.needs_our_programs:
            return ["python", f"{PROGRAMS}/shell.py", *command]
        return command

    @property
    def commands(self) -> str:
        """The shell commands that build the image and run the probe in it."""
        name = f"{self.cell.subject}-{self.cell.version}".lower()
        image = "repro-" + re.sub(r"[^a-z0-9]+", "-", name).strip("-")
        build = ["docker", "build", "--tag", image]
        if self.mirror:
            build += ["--build-arg", f"IMAGE={self.mirror}"]
        build.append(".")
        run_lines = [
            ["docker", "run", "--rm", "--init", "--network=none", "--read-only", f"--user={USER}:{USER}"],
            *self._sandbox_flags(),
            self._environment_flags(),
            [image, *self._program()],
        ]
        run = " \\\n  ".join(shlex.join(words) for words in run_lines)
        # After a failed build, the tag may still name the image of an earlier export.
        return f"{shlex.join(build)} &&\n{run}\n"
