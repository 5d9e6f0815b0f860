"""Docker, and whatever speaks its API. Images and input are streamed, so the engine may be on another machine."""

import itertools
import os
import secrets
import shutil
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import docker
import requests
import urllib3
from docker.errors import APIError, DockerException, NotFound
from docker.types import DeviceRequest, LogConfig, Ulimit

from ..errors import EngineUnavailable, ImageGone, MachineError
from ..host import owner
from ..host.cache import Cache, literal
from ..host.settings import image_repository
from ..host.threads import Stop, in_background
from ..inside.events import PATH
from ..model.sandbox import HOSTNAME, USER, Machine, Sandbox
from ..text import one_line
from . import archive, loading, storage
from .attachment import Attachment
from .gpus import find_gpus
from .protocol import Finished, Image

OWNER_LABEL = "repro-harness.owner"
_IMAGE_LABEL = "repro-harness.image"
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}
_CONNECTION = (requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError)
# Podman copies these from its own environment unless they are set.
_NO_PROXIES = [
    f"{case(name + '_proxy')}=" for name in ("http", "https", "ftp", "no") for case in (str.lower, str.upper)
]


class _Refused(MachineError):
    """The engine answered, and said no."""


class _NoIpv6(MachineError):
    """The next container is made without asking for it."""


def _refusal(message: object) -> MachineError:
    if "no space left" in str(message).lower():
        return MachineError("the engine's disk is full. Free some space (`repro prune` helps), then add --resume")
    return _Refused(f"the engine refused: {one_line(str(message))}")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise _refusal(error.explanation) from None
    except (DockerException, *_CONNECTION):
        raise EngineUnavailable("the engine stopped answering. Start it again, then add --resume") from None


def _own_ulimits() -> list[Ulimit] | None:
    """Podman raises these beyond its own, which fails where it runs inside a container itself."""
    if sys.platform != "linux":
        return None
    import resource

    files, processes = (resource.getrlimit(kind)[1] for kind in (resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC))
    # It first lowers its own to the kernel's pid_max, which is this at the least.
    limits = {"nofile": files, "nproc": min(processes, 32768)}
    return [Ulimit(name=name, soft=most, hard=most) for name, most in limits.items() if most > 0]


class Docker:
    def __init__(self, cache: Cache, stop: Stop, gpus: tuple[str, ...] | None) -> None:
        self._cache, self._stop = cache, stop
        self._owner = owner.name()
        self._session = secrets.token_hex(4)
        self._numbers = itertools.count()
        self._ids: dict[str, str] = {}
        self._busy = threading.Condition()
        self._alive = 0
        self._init = self._ipv6 = True
        try:
            ssh = os.environ.get("DOCKER_HOST", "").startswith("ssh:") and bool(shutil.which("ssh"))
            self._api: Any = docker.from_env(timeout=10, max_pool_size=256, use_ssh_client=ssh).api
            info, version = self._api.info(), self._api.version()
        except (DockerException, ImportError, *_CONNECTION) as error:
            denied = "Permission denied" in str(error)
            cause = "refuses this user (join the docker group)" if denied else "is not running or cannot be reached"
            cause = "over ssh needs `pip install 'repro-harness[ssh]'`" if "paramiko" in str(error) else cause
            raise EngineUnavailable(f"Docker {cause}") from None
        if info.get("OSType") != "linux":
            raise EngineUnavailable("Docker runs Windows containers, and Linux ones are needed")
        self._api.timeout = 300
        self._local = self._api.base_url == "http+docker://localhost"
        self._folder = info.get("DockerRootDir", "")
        podman = any("podman" in part["Name"].lower() for part in version.get("Components") or [])
        self._loads = not podman and storage.takes_partial_archives(info)
        self.slowness = storage.slowness(info)
        self._swap_limit = info.get("SwapLimit", True)
        if podman:
            # It reports no CPU quota whatever it can do; it lacks limits only when rootless on cgroup v1.
            limited = not (
                info.get("Rootless") and info.get("CgroupVersion", "1") == "1" and not info.get("MemoryLimit")
            )
            able = dict.fromkeys(("memory", "cpus", "pids"), limited)
        else:
            fields = {"memory": "MemoryLimit", "cpus": "CpuCfsQuota", "pids": "PidsLimit"}
            able = {name: bool(info.get(field)) for name, field in fields.items()}
        self.machine = Machine(
            engine="podman" if podman else "docker",
            version=version["Version"],
            arch=_ARCHITECTURES.get(info["Architecture"], info["Architecture"]),
            kernel=info["KernelVersion"],
            cpus=info["NCPU"],
            memory=info["MemTotal"],
            gpus=find_gpus(info, self._local) if gpus is None else gpus,
            unenforced=tuple(name for name, enforced in able.items() if not enforced),
        )
        with _explained():
            self._sweep()

    def free_space(self) -> int | None:
        try:
            return shutil.disk_usage(self._folder).free if self._local else None
        except OSError:
            return None

    def _sweep(self) -> None:
        """Remove the containers of killed invocations. Each has ended by itself, when its stdin closed."""
        for container in self._api.containers(all=True, filters={"label": OWNER_LABEL}):
            abandoned = container["State"] != "running" and time.time() - container["Created"] > 86400
            if abandoned or owner.is_dead(container["Labels"][OWNER_LABEL]):
                with suppress(APIError):
                    self._api.remove_container(container["Id"], force=True)

    def _find(self, name: str) -> str | None:
        if name not in self._ids:
            with _explained(), suppress(NotFound):
                self._ids[name] = self._api.inspect_image(name)["Id"]
        return self._ids.get(name)

    def has(self, name: str) -> bool:
        return self._find(name) is not None

    def ensure(self, image: Image) -> str:
        if found := self._find(image.name):
            return found
        tag = image.name.partition(":")[2]
        with self._cache.lock("image-" + tag):
            if not self._find(image.name):
                # The mark tells `repro prune` that this cache made the image.
                (self._cache.folder / "images").mkdir(exist_ok=True)
                (self._cache.folder / "images" / tag).touch()
                self._build(image)
        if not (found := self._find(image.name)):
            raise ImageGone(f"the image {image.name} was removed as soon as it was built")
        return found

    def _stream(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            self._stop.check()
            yield piece

    def _build(self, image: Image) -> None:
        if image.archive:
            changes = [f"USER {USER}:{USER}", f"ENV PATH={PATH}", "ENV LANG=C.UTF-8", f"LABEL {_IMAGE_LABEL}=1"]
            repository, _, tag = image.name.partition(":")
            query = {"fromSrc": "-", "repo": repository, "tag": tag, "changes": changes}
            if self.machine.engine == "podman":
                query = {"fromSrc": "-", "repo": image.name, "changes": changes}
            self._post("/images/create", query, archive.stream(image.files(), image.archive()))
            return
        assert image.parent
        # The parent may be gigabytes on their way, and this layer is made meanwhile.
        below = in_background(partial(self.ensure, image.parent))
        files = list(image.files())
        with self._cache.scratch() as scratch:
            layer = loading.pack(files, scratch / "layer.tar") if self._loads else None
            below.result()
            parent = self._inspected(image.parent)
            if layer and (config := loading.settings(image.dockerfile, parent)):
                with suppress(_Refused):
                    self._post("/images/load", {"quiet": "1"}, loading.loadable(image.name, *layer, config, parent))
                    return
        query = {"t": image.name, "rm": "1", "forcerm": "1", "networkmode": "none", "q": "1"}
        context = [literal("Dockerfile", image.dockerfile), *(replace(one, name="layer/" + one.name) for one in files)]
        self._post("/build", query, archive.stream(context))

    def _inspected(self, image: Image) -> dict[str, Any]:
        """Asked anew, since a missing parent must never send the engine to look for our name in a registry."""
        for _ in range(2):
            self.ensure(image)
            with _explained(), suppress(NotFound):
                return dict(self._api.inspect_image(image.name))
            self._ids.clear()
        raise ImageGone(f"the image {image.name} keeps being removed")

    def _post(self, path: str, query: dict[str, Any], body: Iterator[bytes]) -> None:
        # The library's own build() would send the user's registry logins and proxy passwords along.
        url, headers = f"{self._api.base_url}/v{self._api.api_version}{path}", {"Content-Type": "application/x-tar"}
        with _explained():
            response = self._api.post(url, params=query, data=self._stream(body), headers=headers, timeout=3600)
        if not response.ok or b'"errorDetail"' in response.content:
            raise _refusal(response.text[-400:])

    def host_config(self, sandbox: Sandbox) -> dict[str, Any]:
        limits: dict[str, dict[str, Any]] = {
            "memory": {"mem_limit": sandbox.memory, "memswap_limit": sandbox.memory if self._swap_limit else None},
            "cpus": {"cpu_period": 100_000, "cpu_quota": int(min(sandbox.cpus, self.machine.cpus) * 100_000)},
            "pids": {"pids_limit": sandbox.pids},
        }
        gpus = DeviceRequest(device_ids=list(sandbox.gpus), capabilities=[["gpu"]])
        config: dict[str, Any] = self._api.create_host_config(
            network_mode="none",
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            init=self._init,
            ipc_mode="private",
            shm_size=sandbox.shm,
            tmpfs={folder: f"rw,exec,nosuid,nodev,mode=1777,size={size}" for folder, size in sandbox.tmpfs.items()},
            # Without this, torchrun stalls on looking up its own name.
            extra_hosts={HOSTNAME: "127.0.0.1"},
            ulimits=_own_ulimits() if self.machine.engine == "podman" and self._local else None,
            # Some engines leave a container without ::1, and others do not.
            sysctls={"net.ipv6.conf.lo.disable_ipv6": "0"} if self._ipv6 else None,
            log_config=LogConfig(type="none"),
            device_requests=[gpus] if sandbox.gpus else None,
            **{
                key: item
                for name in limits
                if name not in self.machine.unenforced
                for key, item in limits[name].items()
            },
        )
        return config

    def _create(self, image_id: str, name: str, sandbox: Sandbox, command: Sequence[str], terminal: bool) -> None:
        config = self.host_config(sandbox)
        try:
            self._api.create_container(
                image_id,
                list(command),
                name=name,
                hostname=HOSTNAME,
                user=f"{USER}:{USER}",
                environment=[f"PATH={PATH}", *(_NO_PROXIES if self.machine.engine == "podman" else ())],
                labels={OWNER_LABEL: self._owner},
                stdin_open=True,
                tty=terminal,
                host_config=config,
                use_config_proxy=False,
            )
        except APIError as error:
            if not config["Init"] or "init binary not found" not in str(error.explanation):
                raise
            # Podman's init is a package of its own. Without it, the supervisor reaps orphans.
            self._init = False
            self._create(image_id, name, sandbox, command, terminal)

    def _start(self, name: str) -> None:
        try:
            self._api.start(name)
        except APIError as error:
            if "disable_ipv6" not in str(error.explanation):
                raise
            self._ipv6 = False
            raise _NoIpv6("the engine's kernel has no IPv6; run the command again") from None

    @contextmanager
    def _container(
        self, image: Image, sandbox: Sandbox, command: Sequence[str], terminal: bool = False
    ) -> Iterator[tuple[str, Attachment]]:
        image_id, name = self.ensure(image), f"repro-{self._session}-{next(self._numbers)}"
        with self._busy:
            self._stop.check()
            self._alive += 1
        try:
            with _explained():
                try:
                    self._create(image_id, name, sandbox, command, terminal)
                except NotFound:
                    self._ids.clear()
                    raise ImageGone(f"the image {image.name} keeps being removed") from None
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                attachment = Attachment(self._api.attach_socket(name, streams))
                try:
                    with self._stop.calls(attachment.cut):
                        self._start(name)
                        yield name, attachment
                finally:
                    attachment.close()
            self._stop.check()
        finally:
            with suppress(DockerException, *_CONNECTION):
                self._api.remove_container(name, force=True)
            with self._busy:
                self._alive -= 1
                self._busy.notify_all()

    def execute(self, image: Image, sandbox: Sandbox, command: Sequence[str], stdin: bytes, seconds: float) -> Finished:
        with suppress(ImageGone, _NoIpv6):
            return self._execute(image, sandbox, command, stdin, seconds)
        return self._execute(image, sandbox, command, stdin, seconds)

    def _execute(
        self, image: Image, sandbox: Sandbox, command: Sequence[str], stdin: bytes, seconds: float
    ) -> Finished:
        image_id = self.ensure(image)
        with self._container(image, sandbox, command) as (name, attachment):
            stdout, stderr = attachment.exchange(stdin, seconds)
            # Asking also tells an engine that vanished from a container that said nothing.
            if not stdout and self._api.inspect_container(name)["State"].get("OOMKilled"):
                stderr = "it was killed for lack of memory; raise limits.memory"
        return Finished(stdout, stderr, image_id)

    def interact(self, image: Image, sandbox: Sandbox, command: Sequence[str]) -> int:
        terminal = os.name == "posix" and sys.stdin.isatty() and sys.stdout.isatty()
        with self._container(image, sandbox, command, terminal) as (name, attachment):
            if terminal:
                columns, lines = shutil.get_terminal_size()
                with suppress(APIError):
                    self._api.resize(name, lines, columns)
            attachment.relay(terminal)
            return int(self._api.wait(name)["StatusCode"])

    def stored(self, everything: bool) -> dict[str, int]:
        """Our images, with the bytes that each adds: this cache's, or any that a harness made."""
        with _explained():
            listed = self._api.images(filters={"label": _IMAGE_LABEL})
            names = [name.rpartition("/")[2] for image in listed for name in image["RepoTags"] or []]
            ours = [name for name in names if name.startswith(image_repository() + ":")]
            images = {}
            for name in ours:
                with suppress(NotFound):
                    images[name] = self._api.inspect_image(name)
        sizes = {tuple(image["RootFS"]["Layers"]): image["Size"] for image in images.values()}
        return {
            name: image["Size"] - sizes.get(tuple(image["RootFS"]["Layers"][:-1]), 0)
            for name, image in images.items()
            if everything or (self._cache.folder / "images" / name.partition(":")[2]).exists()
        }

    def remove(self, names: Iterable[str]) -> None:
        self._ids.clear()
        for name in names:
            with _explained(), suppress(NotFound):
                self._api.remove_image(name)

    def close(self) -> None:
        with self._busy:
            self._busy.wait_for(lambda: not self._alive, 30)
        self._api.close()
