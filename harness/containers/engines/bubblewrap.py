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
from harness.base.model.sandbox import HOSTNAME, USER, Machine, Sandbox
from harness.base.model.values import digest
from harness.base.text import one_line, size
from harness.inside.events import PATH
from harness.inside.tools import drop_capabilities
from harness.sources.clients import Sources

from .container import STDERR, STDOUT, Container
from .folders import Folders
from .protocol import Image

# The first release that can size a tmpfs and forbid nested user namespaces.
_OLDEST = (0, 8)
_CONFINE = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--uid", str(USER), "--gid", str(USER)),
    *("--cap-drop", "ALL", "--die-with-parent", "--hostname", HOSTNAME),
)
NO_NAMESPACES = (
    "this system forbids user namespaces, which bubblewrap needs. An administrator can allow them: "
    "`sysctl kernel.apparmor_restrict_unprivileged_userns=0` on Ubuntu, or elsewhere "
    "`sysctl user.max_user_namespaces=15000 kernel.unprivileged_userns_clone=1`. Or use Docker or Podman"
)


def _version(program: str | None) -> tuple[int, ...]:
    with suppress(OSError):
        said = subprocess.run([program, "--version"], capture_output=True, text=True).stdout if program else ""
        return tuple(map(int, re.findall(r"\d+", said)))
    return ()


def is_at_hand(cache: Cache) -> bool:
    return _version(shutil.which("bwrap")) >= _OLDEST or cache.has("tools", "bubblewrap")


def _fetch(sources: Sources, arch: str) -> str:
    prefix = sources.cache.folder / "tools/bubblewrap/files"

    def fill(root: Path) -> None:
        packages = sources.conda.packages(sources.conda.solve(["bubblewrap >=0.8"], arch))
        download = size(sum(package.size for package in packages))
        sources.progress.notice(f"Downloading bubblewrap from conda-forge ({download}), since the system has none.")
        sources.conda.install(packages, arch, root, str(prefix))

    try:
        return str(sources.cache.tree("tools", "bubblewrap", fill).root / "bin/bwrap")
    except (SourceError, Untestable) as error:
        raise EngineUnavailable(f"bubblewrap 0.8 or later is not installed, nor to be had ({error.args[-1]})") from None


def _status_in_a_sandbox(program: str) -> str:
    """Try out a sandbox, and return its process's status file.

    Raises EngineUnavailable if no sandbox can be made. Only the system's programs are bound, not every mount.
    """
    folders = ("/usr", "/bin", "/lib", "/lib64", "/nix/store", "/gnu/store")
    binds = [word for folder in folders for word in ("--ro-bind-try", folder, folder)]
    cat = os.path.realpath(shutil.which("cat") or "/bin/cat")
    trial = [program, *_CONFINE, *binds, "--proc", "/proc", "--dir", "/trial", "--ro-bind", cat, "/trial/cat"]
    done = subprocess.run([*trial, "/trial/cat", "/proc/self/status"], capture_output=True, text=True, env={})
    if not done.returncode:
        return done.stdout
    forbidden = re.search(r"namespace|[ug]id map|RTM_NEW", done.stderr)
    cause = NO_NAMESPACES if forbidden else "bubblewrap could not make a sandbox"
    raise EngineUnavailable(f"{cause} ({one_line(done.stderr)})")


class _Pipes:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._stdin, self._outputs = process.stdin, {STDOUT: process.stdout, STDERR: process.stderr}
        self._process = process

    def send(self, data: bytes) -> None:
        unsent = memoryview(data)
        with suppress(BrokenPipeError):
            while unsent:
                unsent = unsent[self._stdin.write(unsent) :]

    def frames(self) -> Iterator[tuple[int, bytes]]:
        selector = selectors.PollSelector()
        for channel, pipe in self._outputs.items():
            selector.register(pipe, selectors.EVENT_READ, channel)
        while selector.get_map() and ((ready := selector.select(1)) or self._process.poll() is None):
            for key, _ in ready:
                if chunk := os.read(key.fd, 1 << 18):
                    yield key.data, chunk
                else:
                    selector.unregister(key.fileobj)

    def cut(self) -> None:
        self._process.kill()


class Bubblewrap:
    slowness: str | None = None

    def __init__(self, sources: Sources) -> None:
        if sys.platform != "linux":
            raise EngineUnavailable("bubblewrap runs only on Linux")
        self._stop = sources.stop
        self._folders = Folders(sources.cache)
        # A sandbox dies with the thread that started it, so that thread must outlast every sandbox.
        self._starter = ThreadPoolExecutor(1, "bubblewrap")
        system = shutil.which("bwrap")
        self._program = system if system and _version(system) >= _OLDEST else _fetch(sources, platform.machine())
        self._leaves_capabilities = not re.search(r"^CapBnd:\s*0+$", _status_in_a_sandbox(self._program), re.M)
        self.machine = Machine(
            engine="bubblewrap",
            version=".".join(map(str, _version(self._program))),
            arch=platform.machine(),
            kernel=platform.release(),
            cpus=len(os.sched_getaffinity(0)),
            memory=psutil.virtual_memory().total,
            unenforced=("memory", "cpus", "pids"),
        )

    def free_space(self) -> int | None:
        return None

    def has(self, name: str) -> bool:
        return self._folders.has(name)

    def ensure(self, image: Image) -> str:
        self._folders.view(image)
        return "sha256:" + digest(image.name)

    def _command(self, image: Image, sandbox: Sandbox, command: Sequence[str]) -> list[str]:
        view = self._folders.view(image)
        words = [self._program, *_CONFINE, "--new-session"]
        for at, path in {"/": view.root, **view.mounts}.items():
            words += ["--ro-bind", str(path), at]
        words += ["--proc", "/proc", "--dev", "/dev", "--mqueue", "/dev/mqueue", "--tmpfs", "/sys"]
        # torch and numpy read the processor's layout there.
        words += ["--ro-bind-try", "/sys/devices/system/cpu", "/sys/devices/system/cpu"]
        for folder, limit in {**sandbox.tmpfs, "/dev/shm": sandbox.shm}.items():
            words += ["--perms", "1777", "--size", str(limit), "--tmpfs", folder]
        if self._leaves_capabilities:
            words += ["--cap-add", "CAP_SETPCAP"]
            command = ["python3", "-I", "-S", "-c", Path(drop_capabilities.__file__).read_text("utf-8"), *command]
        return [*words, "--remount-ro", "/dev", "--remount-ro", "/sys", "--chdir", "/", "--", *command]

    @contextmanager
    def start(self, image: Image, sandbox: Sandbox, command: Sequence[str]) -> Iterator[Container]:
        words, env = self._command(image, sandbox, command), {"PATH": PATH, "LANG": "C.UTF-8"}

        def spawn() -> subprocess.Popen[bytes]:
            # In a session of its own, so that Ctrl-C reaches us first and never looks like the probe's end.
            return subprocess.Popen(words, 0, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=env, start_new_session=True)

        self._stop.check()
        with self._starter.submit(spawn).result() as process:
            try:
                with self._stop.calls(process.kill):
                    yield Container(_Pipes(process), self._stop, self.ensure(image))
            finally:
                process.kill()

    def interact(self, image: Image, sandbox: Sandbox, command: Sequence[str]) -> int:
        return subprocess.run(self._command(image, sandbox, command), env={"PATH": PATH}).returncode

    def close(self) -> None:
        self._starter.shutdown(wait=False)
