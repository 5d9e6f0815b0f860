"""The containers of Docker, and of whatever speaks its API."""

import itertools
import secrets
import shutil
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from docker.errors import APIError, DockerException, NotFound
from docker.types import LogConfig, Mount

from harness.base.errors import ImageGone, MachineError
from harness.base.host import owner
from harness.base.host.cache import Cache
from harness.base.host.disk import write_if_changed
from harness.base.host.threads import Once, Stop, in_background
from harness.base.model.sandbox import HOSTNAME, USER, Sandbox
from harness.base.model.values import digest
from harness.inside.events import PATH

from . import storage
from .attachment import Attachment
from .container import Container, NoReply
from .daemon import CONNECTION, Daemon, EngineRefusal, explained, own_ulimits
from .folders import Folders
from .gpus import request_for
from .image_store import ImageStore
from .protocol import LOCAL, Image

OWNER_LABEL = "repro-harness.owner"
# Podman copies these from its own environment unless they are set.
_NO_PROXIES = [
    f"{case(name + '_proxy')}=" for name in ("http", "https", "ftp", "no") for case in (str.lower, str.upper)
]


class _NoIpv6(MachineError):
    """The engine's kernel has no IPv6. The next container is made without asking for it."""


class Docker:
    def __init__(self, cache: Cache, stop: Stop, gpus: tuple[str, ...] | None, *, mounts: bool = True) -> None:
        self._cache, self._stop, self._daemon = cache, stop, Daemon(gpus)
        self._api, self.machine = self._daemon.api, self._daemon.machine
        self.images, self._folders = ImageStore(self._daemon, cache, stop), Folders(cache)
        self._owner = owner.name()
        self._session = secrets.token_hex(4)
        self._numbers = itertools.count()
        self._busy = threading.Condition()
        self._alive = 0
        self._init = self._ipv6 = True
        self._may_mount = mounts and self._daemon.may_see_our_files
        self._trials: Once[bool] = Once()
        self.slowness = None if self._may_mount else storage.slowness(self._daemon.info)
        with explained():
            self._sweep()

    def free_space(self) -> int | None:
        if self._may_mount or not self._daemon.is_local:
            return None
        try:
            return shutil.disk_usage(self._daemon.info.get("DockerRootDir", "")).free
        except OSError:
            return None

    def has(self, name: str) -> bool:
        return (self._may_mount and self._folders.has(name)) or self.images.has(name)

    def ensure(self, image: Image) -> str:
        return self.images.ensure(self._staged(image)[0])

    def _staged(self, image: Image) -> tuple[Image, dict[str, Path]]:
        """Return the image that is really run, and what is mounted over it."""
        if not (self._may_mount and (stage := image.stage)):
            return image, {}
        mounts = self._prepare(stage, image)
        return (stage, mounts) if self._trials.get("", lambda: self._can_mount(stage, mounts)) else (image, {})

    def _prepare(self, stage: Image, image: Image) -> dict[str, Path]:
        """Store the stage while the folders are made, and return those by where they are mounted."""
        stored = in_background(lambda: self.images.ensure(stage))
        view = self._folders.view(image)
        stored.result()
        return {f"/{name}": view.root / name for name in (LOCAL, "etc/hosts")} | view.mounts

    def _can_mount(self, stage: Image, mounts: dict[str, Path]) -> bool:
        """Try once whether the engine can mount our cache.

        SELinux, a snap's confinement or a socket that is shared into a container may each prevent it.
        """
        info = self._daemon.info
        mark = self._cache.folder / "tools" / f"mounts-{digest(info.get('DockerRootDir'), self.machine.version)[:12]}"
        if not mark.exists():
            box = Sandbox(memory=256 << 20, cpus=1, pids=16, tmp=1 << 20, shm=1 << 20)
            with (
                suppress(EngineRefusal, NoReply),
                self._started(stage, mounts, box, ["python3", "-c", "print()"]) as trial,
            ):
                if trial.ask((), 60) == b"\n":
                    write_if_changed(mark, b"")
        return mark.exists()

    def _sweep(self) -> None:
        """Remove the containers of killed invocations. Each has ended by itself, when its stdin closed."""
        for container in self._api.containers(all=True, filters={"label": OWNER_LABEL}):
            abandoned = container["State"] != "running" and time.time() - container["Created"] > 86400
            if abandoned or owner.is_dead(container["Labels"][OWNER_LABEL]):
                with suppress(APIError):
                    self._api.remove_container(container["Id"], force=True)

    def host_config(self, sandbox: Sandbox, mounts: Mapping[str, Path] | None = None) -> dict[str, Any]:
        swap = sandbox.memory if self._daemon.info.get("SwapLimit", True) else None
        limits: dict[str, dict[str, Any]] = {
            "memory": {"mem_limit": sandbox.memory, "memswap_limit": swap},
            "cpus": {"cpu_period": 100_000, "cpu_quota": int(min(sandbox.cpus, self.machine.cpus) * 100_000)},
            "pids": {"pids_limit": sandbox.pids},
        }
        binds = [Mount(at, str(path), "bind", read_only=True) for at, path in (mounts or {}).items()]
        gpus = request_for(sandbox.gpus, self._daemon.info, is_podman=self._daemon.is_podman)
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
            ulimits=own_ulimits() if self._daemon.is_podman and self._daemon.is_local else None,
            mounts=binds or None,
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

    def _create(
        self, image_id: str, name: str, config: dict[str, Any], command: Sequence[str], *, terminal: bool
    ) -> None:
        has_hosts = any(mount["Target"] == "/etc/hosts" for mount in config.get("Mounts", ()))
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
                # This spares Docker its set-up of an empty network, which is half of a container's start. It then
                # writes no hosts file, so ours must be among the mounts.
                network_disabled=has_hosts and not self._daemon.is_podman,
            )
        except APIError as error:
            if not config["Init"] or "init binary" not in str(error.explanation):
                raise
            # Podman's init is a package of its own. Without it, the supervisor reaps orphans.
            self._init = False
            self._create(image_id, name, config | {"Init": False}, command, terminal=terminal)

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
        self, image: Image, config: dict[str, Any], command: Sequence[str], *, terminal: bool = False
    ) -> Iterator[tuple[str, Attachment]]:
        image_id, name = self.images.ensure(image), f"repro-{self._session}-{next(self._numbers)}"
        with self._busy:
            self._stop.check()
            self._alive += 1
        try:
            with explained():
                try:
                    self._create(image_id, name, config, command, terminal=terminal)
                except NotFound:
                    self.images.forget()
                    raise ImageGone(f"the image {image.name} keeps being removed") from None
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                attachment = Attachment(self._api.attach_socket(name, streams))
                try:
                    with self._stop.calls(attachment.cut):
                        self._start(name)
                        yield name, attachment
                finally:
                    attachment.close()
        finally:
            with suppress(DockerException, *CONNECTION):
                self._api.remove_container(name, force=True)
            with self._busy:
                self._alive -= 1
                self._busy.notify_all()

    def start(self, image: Image, sandbox: Sandbox, command: Sequence[str]) -> AbstractContextManager[Container]:
        return self._started(*self._staged(image), sandbox, command)

    @contextmanager
    def _started(
        self, image: Image, mounts: dict[str, Path], sandbox: Sandbox, command: Sequence[str]
    ) -> Iterator[Container]:
        def was_out_of_memory() -> bool:
            # Asking also tells an engine that vanished from a container that said nothing.
            with explained():
                return bool(self._api.inspect_container(name)["State"].get("OOMKilled"))

        def attempt() -> tuple[str, Attachment]:
            return stack.enter_context(self._container(image, self.host_config(sandbox, mounts), command))

        with ExitStack() as stack:
            try:
                name, attachment = attempt()
            except (ImageGone, _NoIpv6):
                name, attachment = attempt()
            yield Container(
                attachment,
                self._stop,
                self.images.ensure(image),
                mounted=bool(mounts),
                was_out_of_memory=was_out_of_memory,
            )

    def interact(self, image: Image, sandbox: Sandbox, command: Sequence[str]) -> int:
        terminal = sys.stdin.isatty() and sys.stdout.isatty()
        stage, mounts = self._staged(image)
        with self._container(stage, self.host_config(sandbox, mounts), command, terminal=terminal) as (
            name,
            attachment,
        ):
            if terminal:
                columns, lines = shutil.get_terminal_size()
                with suppress(APIError):
                    self._api.resize(name, lines, columns)
            attachment.relay(terminal=terminal)
            return int(self._api.wait(name)["StatusCode"])

    def close(self) -> None:
        with self._busy:
            self._busy.wait_for(lambda: not self._alive, 30)
        self._api.close()
