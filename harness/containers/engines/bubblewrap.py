"""bubblewrap, for machines without a container engine. An image is made of folders in the cache."""

import os
import platform
import re
import selectors
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE

import psutil

from harness.base.errors import EngineUnavailable, SourceError, Untestable
from harness.base.host.cache import Cache
from harness.base.host.threads import Stop
from harness.base.model.sandbox import HOSTNAME, USER, Machine, Sandbox
from harness.base.model.values import digest
from harness.base.text import format_size, one_line
from harness.inside.events import PATH
from harness.inside.tools import drop_capabilities
from harness.sources.clients import Sources

from .container import MOST_READ_BYTES, STDERR, STDOUT, Container
from .folders import FolderStore
from .protocol import Image

# The first release that can size a tmpfs and forbid nested user namespaces.
_OLDEST_VERSION = (0, 8)
_ISOLATION_FLAGS = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--uid", str(USER), "--gid", str(USER)),
    *("--cap-drop", "ALL", "--die-with-parent", "--hostname", HOSTNAME),
)
_HOST_PROGRAM_FOLDERS = ("/usr", "/bin", "/lib", "/lib64", "/nix/store", "/gnu/store")
# Matches "CapBnd:  0000000000000000" in /proc/self/status.
_EMPTY_BOUNDING_SET = re.compile(r"^CapBnd:\s*0+$", re.MULTILINE)
# Matches, for example, "bwrap: setting up uid map: Permission denied".
_NAMESPACE_ERROR = re.compile(r"namespace|[ug]id map|RTM_NEW")
_NO_NAMESPACES = (
    "this system forbids user namespaces, which bubblewrap needs. An administrator can allow them: "
    "`sysctl kernel.apparmor_restrict_unprivileged_userns=0` on Ubuntu, or elsewhere "
    "`sysctl user.max_user_namespaces=15000 kernel.unprivileged_userns_clone=1`. Or use Docker or Podman"
)


def _version(program: str) -> tuple[int, ...]:
    """Return the version of a bwrap program, or () if it cannot be run."""
    try:
        output = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    except OSError:
        return ()
    return tuple(int(number) for number in re.findall(r"\d+", output))


def _system_program() -> str | None:
    """Return the path of the system's bwrap, if it has one that is new enough."""
    program = shutil.which("bwrap")
    if program and _version(program) >= _OLDEST_VERSION:
        return program
    return None


def is_installed(cache: Cache) -> bool:
    """Say whether bubblewrap can be used without a download."""
    return _system_program() is not None or cache.has("tools", "bubblewrap")


def _download_program(sources: Sources, arch: str) -> str:
    """Install conda-forge's bubblewrap into the cache, unless it is there, and return the path of bwrap."""
    prefix = sources.cache.folder / "tools/bubblewrap/files"

    def install(root: Path) -> None:
        packages = sources.conda.packages(sources.conda.solve(["bubblewrap >=0.8"], arch))
        download = format_size(sum(package.size for package in packages))
        sources.progress.notice(f"Downloading bubblewrap from conda-forge ({download}), since the system has none.")
        sources.conda.install(packages, arch, root, str(prefix))

    try:
        installed = sources.cache.tree("tools", "bubblewrap", install)
    except (SourceError, Untestable) as error:
        problem = "bubblewrap 0.8 or later is not installed, and could not be downloaded"
        raise EngineUnavailable(f"{problem} ({error.args[-1]})") from None
    return str(installed.root / "bin/bwrap")


def _status_in_trial_sandbox(program: str) -> str:
    """Start a trial sandbox, and return /proc/self/status as it reads there.

    Raises EngineUnavailable if no sandbox can be made. Only the host's programs are bound, not all its mounts.
    """
    cat = os.path.realpath(shutil.which("cat") or "/bin/cat")
    command = [program, *_ISOLATION_FLAGS]
    for folder in _HOST_PROGRAM_FOLDERS:
        command += ["--ro-bind-try", folder, folder]
    command += ["--proc", "/proc", "--dir", "/trial", "--ro-bind", cat, "/trial/cat"]
    command += ["/trial/cat", "/proc/self/status"]
    result = subprocess.run(command, capture_output=True, text=True, env={})
    if result.returncode == 0:
        return result.stdout
    cause = _NO_NAMESPACES if _NAMESPACE_ERROR.search(result.stderr) else "bubblewrap could not make a sandbox"
    raise EngineUnavailable(f"{cause} ({one_line(result.stderr)})")


class _ProcessStream:
    """The `Stream` of a bwrap process."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process = process
        self._stdin = process.stdin
        self._outputs = {STDOUT: process.stdout, STDERR: process.stderr}

    def send(self, data: bytes) -> None:
        unsent = memoryview(data)
        with suppress(BrokenPipeError):
            while unsent:
                written = self._stdin.write(unsent)
                unsent = unsent[written:]

    def frames(self) -> Iterator[tuple[int, bytes]]:
        selector = selectors.PollSelector()
        for channel, pipe in self._outputs.items():
            selector.register(pipe, selectors.EVENT_READ, channel)
        while selector.get_map():
            ready = selector.select(timeout=1)
            if not ready and self._process.poll() is not None:
                return
            for key, _ in ready:
                chunk = os.read(key.fd, MOST_READ_BYTES)
                if chunk:
                    yield key.data, chunk
                else:
                    selector.unregister(key.fileobj)

    def disconnect(self) -> None:
        self._process.kill()


class Bubblewrap:
    """The `Engine` that runs each command under bwrap. Get one from `open_bubblewrap`."""

    slowness: str | None = None

    def __init__(self, program: str, machine: Machine, cache: Cache, stop: Stop, *, leaves_capabilities: bool) -> None:
        self.machine = machine
        self._program = program
        self._stop = stop
        self._leaves_capabilities = leaves_capabilities
        self._folders = FolderStore(cache)
        # A sandbox dies with the thread that started it, so that thread must outlast every sandbox.
        self._starter = ThreadPoolExecutor(max_workers=1, thread_name_prefix="bubblewrap")

    def free_space(self) -> int | None:
        return None

    def has(self, name: str) -> bool:
        return self._folders.has(name)

    def ensure(self, image: Image) -> str:
        self._folders.view(image)
        return "sha256:" + digest(image.name)

    def _bwrap_command(self, image: Image, sandbox: Sandbox, command: Sequence[str]) -> list[str]:
        view = self._folders.view(image)
        arguments = [self._program, *_ISOLATION_FLAGS, "--new-session"]
        read_only = {"/": view.root, **view.mounts}
        for mount_point, path in read_only.items():
            arguments += ["--ro-bind", str(path), mount_point]
        arguments += ["--proc", "/proc", "--dev", "/dev", "--mqueue", "/dev/mqueue", "--tmpfs", "/sys"]
        # torch and numpy read the processor's layout there.
        arguments += ["--ro-bind-try", "/sys/devices/system/cpu", "/sys/devices/system/cpu"]
        writable = {**sandbox.tmpfs, "/dev/shm": sandbox.shm}
        for folder, limit in writable.items():
            arguments += ["--perms", "1777", "--size", str(limit), "--tmpfs", folder]
        if self._leaves_capabilities:
            # Our own program drops what this bwrap leaves in the bounding set, and needs CAP_SETPCAP to do so.
            arguments += ["--cap-add", "CAP_SETPCAP"]
            dropper = Path(drop_capabilities.__file__).read_text("utf-8")
            command = ["python3", "-I", "-S", "-c", dropper, *command]
        return [*arguments, "--remount-ro", "/dev", "--remount-ro", "/sys", "--chdir", "/", "--", *command]

    @contextmanager
    def start(self, image: Image, sandbox: Sandbox, command: Sequence[str]) -> Iterator[Container]:
        bwrap_command = self._bwrap_command(image, sandbox, command)
        env = {"PATH": PATH, "LANG": "C.UTF-8"}

        def spawn() -> subprocess.Popen[bytes]:
            # In a session of its own, so that Ctrl-C reaches us first and never looks like the probe's end.
            return subprocess.Popen(
                bwrap_command, bufsize=0, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=env, start_new_session=True
            )

        self._stop.check()
        with self._starter.submit(spawn).result() as process:
            try:
                with self._stop.on_stop(process.kill):
                    yield Container(_ProcessStream(process), self._stop, self.ensure(image))
            finally:
                process.kill()

    def interact(self, image: Image, sandbox: Sandbox, command: Sequence[str]) -> int:
        return subprocess.run(self._bwrap_command(image, sandbox, command), env={"PATH": PATH}).returncode

    def close(self) -> None:
        self._starter.shutdown(wait=False)


def open_bubblewrap(sources: Sources) -> Bubblewrap:
    """Find or download bwrap, and check that it can make a sandbox. Raises EngineUnavailable if it cannot."""
    if sys.platform != "linux":
        raise EngineUnavailable("bubblewrap runs only on Linux")
    program = _system_program() or _download_program(sources, platform.machine())
    leaves_capabilities = not _EMPTY_BOUNDING_SET.search(_status_in_trial_sandbox(program))
    machine = Machine(
        engine="bubblewrap",
        version=".".join(map(str, _version(program))),
        arch=platform.machine(),
        kernel=platform.release(),
        cpus=len(os.sched_getaffinity(0)),
        memory=psutil.virtual_memory().total,
        unenforced=("memory", "cpus", "pids"),
    )
    return Bubblewrap(program, machine, sources.cache, sources.stop, leaves_capabilities=leaves_capabilities)
