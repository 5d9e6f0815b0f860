"""Run containers on Docker, or on an engine with the same API, such as Podman."""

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
from harness.sources.clients import Sources

from . import storage
from .attachment import Attachment
from .container import Container, NoReply
from .daemon import CONNECTION_ERRORS, Daemon, EngineRefusal, current_ulimits, translate_errors
from .folders import FolderStore
from .gpus import gpu_request
from .image_store import ImageStore
from .protocol import USR_LOCAL, Image

OWNER_LABEL = "repro-harness.owner"
# Podman copies these from its own environment unless they are set.
_EMPTY_PROXY_VARIABLES = (
    *("http_proxy=", "HTTP_PROXY=", "https_proxy=", "HTTPS_PROXY="),
    *("ftp_proxy=", "FTP_PROXY=", "no_proxy=", "NO_PROXY="),
)
_CPU_PERIOD_MICROSECONDS = 100_000
_ABANDONED_AFTER_SECONDS = 24 * 60 * 60
_CLOSE_SECONDS = 30
_TRIAL_SANDBOX = Sandbox(memory=256 << 20, cpus=1, pids=16, tmp=1 << 20, shm=1 << 20)


class _NoIpv6(MachineError):
    """The engine's kernel has no IPv6. The next container is made without asking for it."""


class Docker:
    """The `Engine` for Docker and Podman. Get one from `open_docker`.

    Where the engine can mount the cache, a container runs the image's small `stage`, and the packages are mounted
    read-only. Elsewhere, the whole image is copied into the engine.
    """

    def __init__(self, daemon: Daemon, cache: Cache, stop: Stop, *, mounts: bool) -> None:
        self.machine = daemon.machine
        self._daemon = daemon
        self._api = daemon.api
        self._cache = cache
        self._stop = stop
        self._images = ImageStore(daemon, cache, stop)
        self._folders = FolderStore(cache)
        self._owner = owner.name()
        self._session = secrets.token_hex(4)
        self._container_numbers = itertools.count()
        self._count_changed = threading.Condition()
        self._container_count = 0
        # Each of these is turned off when the engine first fails for it.
        self._has_init = True
        self._has_ipv6 = True
        self._may_mount = mounts and daemon.runs_on_this_kernel
        self._mount_trial: Once[bool] = Once()
        self.slowness = None if self._may_mount else storage.slowness(daemon.info)

    def free_space(self) -> int | None:
        if self._may_mount or not self._daemon.is_local:
            return None
        try:
            return shutil.disk_usage(self._daemon.info.get("DockerRootDir", "")).free
        except OSError:
            return None

    def has(self, name: str) -> bool:
        if self._may_mount and self._folders.has(name):
            return True
        return self._images.has(name)

    def ensure(self, image: Image) -> str:
        image_to_run, _ = self._image_and_mounts(image)
        return self._images.ensure(image_to_run)

    def _image_and_mounts(self, image: Image) -> tuple[Image, dict[str, Path]]:
        """Return the image that is really run, and the host paths to mount over it, by mount point."""
        stage = image.stage
        if not self._may_mount or not stage:
            return image, {}
        mounts = self._prepare_mounts(stage, image)
        if self._mount_trial.get("", lambda: self._can_mount(stage, mounts)):
            return stage, mounts
        return image, {}

    def _prepare_mounts(self, stage: Image, image: Image) -> dict[str, Path]:
        """Store the stage while the image's folders are made, and return those by mount point."""
        storing = in_background(lambda: self._images.ensure(stage))
        view = self._folders.view(image)
        storing.result()
        from_base = {f"/{name}": view.root / name for name in (USR_LOCAL, "etc/hosts")}
        return from_base | view.mounts

    def _can_mount(self, stage: Image, mounts: dict[str, Path]) -> bool:
        """Try whether the engine can mount the cache. A marker file remembers a success.

        SELinux, a snap's confinement or a socket that is shared into a container may each prevent it.
        """
        engine_key = digest(self._daemon.info.get("DockerRootDir"), self.machine.version)[:12]
        marker = self._cache.folder / "tools" / f"mounts-{engine_key}"
        if marker.exists():
            return True
        with (
            suppress(EngineRefusal, NoReply),
            self._start_with_retry(stage, mounts, _TRIAL_SANDBOX, ["python3", "-c", "print()"]) as trial,
        ):
            if trial.ask((), seconds=60) == b"\n":
                write_if_changed(marker, b"")
        return marker.exists()

    def remove_orphans(self) -> None:
        """Remove the containers of killed invocations. Each has ended by itself, when its stdin closed."""
        with translate_errors():
            for container in self._api.containers(all=True, filters={"label": OWNER_LABEL}):
                has_ended = container["State"] != "running"
                is_abandoned = has_ended and time.time() - container["Created"] > _ABANDONED_AFTER_SECONDS
                if is_abandoned or owner.is_dead(container["Labels"][OWNER_LABEL]):
                    with suppress(APIError):
                        self._api.remove_container(container["Id"], force=True)

    def _resource_limits(self, sandbox: Sandbox) -> dict[str, Any]:
        """Return the host settings for those of the sandbox's limits that the engine can enforce."""
        limits: dict[str, Any] = {}
        if "memory" not in self.machine.unenforced:
            limits["mem_limit"] = sandbox.memory
            if self._daemon.info.get("SwapLimit", True):
                limits["memswap_limit"] = sandbox.memory
        if "cpus" not in self.machine.unenforced:
            cpus = min(sandbox.cpus, self.machine.cpus)
            limits["cpu_period"] = _CPU_PERIOD_MICROSECONDS
            limits["cpu_quota"] = int(cpus * _CPU_PERIOD_MICROSECONDS)
        if "pids" not in self.machine.unenforced:
            limits["pids_limit"] = sandbox.pids
        return limits

    def host_config(self, sandbox: Sandbox, mounts: Mapping[str, Path] | None = None) -> dict[str, Any]:
        """Return the settings that confine a container: its isolation, limits, mounts and GPUs."""
        optional: dict[str, Any] = {}
        if mounts:
            optional["mounts"] = [
                Mount(target=mount_point, source=str(path), type="bind", read_only=True)
                for mount_point, path in mounts.items()
            ]
        if sandbox.gpus:
            request = gpu_request(sandbox.gpus, self._daemon.info, is_podman=self._daemon.is_podman)
            optional["device_requests"] = [request]
        if self._daemon.is_podman and self._daemon.is_local:
            optional["ulimits"] = current_ulimits()
        if self._has_ipv6:
            # Some engines leave a container without ::1, and others do not.
            optional["sysctls"] = {"net.ipv6.conf.lo.disable_ipv6": "0"}
        config: dict[str, Any] = self._api.create_host_config(
            network_mode="none",
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            init=self._has_init,
            ipc_mode="private",
            shm_size=sandbox.shm,
            tmpfs={folder: f"rw,exec,nosuid,nodev,mode=1777,size={size}" for folder, size in sandbox.tmpfs.items()},
            # Without this, torchrun stalls on looking up its own name.
            extra_hosts={HOSTNAME: "127.0.0.1"},
            log_config=LogConfig(type="none"),
            **optional,
            **self._resource_limits(sandbox),
        )
        return config

    def _create_container(
        self, config: dict[str, Any], command: Sequence[str], *, image_id: str, name: str, terminal: bool
    ) -> None:
        environment = [f"PATH={PATH}"]
        if self._daemon.is_podman:
            environment += _EMPTY_PROXY_VARIABLES
        mounts_hosts_file = any(mount["Target"] == "/etc/hosts" for mount in config.get("Mounts", ()))
        try:
            self._api.create_container(
                image_id,
                list(command),
                name=name,
                hostname=HOSTNAME,
                user=f"{USER}:{USER}",
                environment=environment,
                labels={OWNER_LABEL: self._owner},
                stdin_open=True,
                tty=terminal,
                host_config=config,
                use_config_proxy=False,
                # This lets Docker skip the set-up of an empty network, which takes half of a container's start.
                # Docker then writes no hosts file, so ours must be among the mounts.
                network_disabled=mounts_hosts_file and not self._daemon.is_podman,
            )
        except APIError as error:
            if not config["Init"] or "init binary" not in str(error.explanation):
                raise
            # Podman's init is a package of its own. Without it, the supervisor reaps orphans.
            self._has_init = False
            self._create_container(config | {"Init": False}, command, image_id=image_id, name=name, terminal=terminal)

    def _start_container(self, name: str) -> None:
        try:
            self._api.start(name)
        except APIError as error:
            if "disable_ipv6" not in str(error.explanation):
                raise
            self._has_ipv6 = False
            raise _NoIpv6("the engine's kernel has no IPv6; run the command again") from None

    @contextmanager
    def _running_container(
        self, image: Image, config: dict[str, Any], command: Sequence[str], *, terminal: bool = False
    ) -> Iterator[tuple[str, Attachment]]:
        """Create, attach and start a container. Yields its name and its stream, and removes it afterwards."""
        image_id = self._images.ensure(image)
        name = f"repro-{self._session}-{next(self._container_numbers)}"
        with self._count_changed:
            self._stop.check()
            self._container_count += 1
        try:
            with translate_errors():
                try:
                    self._create_container(config, command, image_id=image_id, name=name, terminal=terminal)
                except NotFound:
                    self._images.forget()
                    raise ImageGone(f"the image {image.name} keeps being removed") from None
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                attachment = Attachment(self._api.attach_socket(name, streams))
                try:
                    with self._stop.on_stop(attachment.disconnect):
                        self._start_container(name)
                        yield name, attachment
                finally:
                    attachment.close()
        finally:
            with suppress(DockerException, *CONNECTION_ERRORS):
                self._api.remove_container(name, force=True)
            with self._count_changed:
                self._container_count -= 1
                self._count_changed.notify_all()

    def start(self, image: Image, sandbox: Sandbox, command: Sequence[str]) -> AbstractContextManager[Container]:
        image_to_run, mounts = self._image_and_mounts(image)
        return self._start_with_retry(image_to_run, mounts, sandbox, command)

    @contextmanager
    def _start_with_retry(
        self, image: Image, mounts: dict[str, Path], sandbox: Sandbox, command: Sequence[str]
    ) -> Iterator[Container]:
        """Start a container. If its image was just removed, or the kernel has no IPv6, try once more."""

        def attempt() -> AbstractContextManager[tuple[str, Attachment]]:
            return self._running_container(image, self.host_config(sandbox, mounts), command)

        with ExitStack() as cleanup:
            try:
                name, attachment = cleanup.enter_context(attempt())
            except (ImageGone, _NoIpv6):
                name, attachment = cleanup.enter_context(attempt())
            yield Container(
                attachment,
                self._stop,
                self._images.ensure(image),
                mounted=bool(mounts),
                was_out_of_memory=lambda: self._was_out_of_memory(name),
            )

    def _was_out_of_memory(self, name: str) -> bool:
        # If the engine itself has stopped, this raises that error, and the container does not get the blame.
        with translate_errors():
            return bool(self._api.inspect_container(name)["State"].get("OOMKilled"))

    def interact(self, image: Image, sandbox: Sandbox, command: Sequence[str]) -> int:
        terminal = sys.stdin.isatty() and sys.stdout.isatty()
        image_to_run, mounts = self._image_and_mounts(image)
        config = self.host_config(sandbox, mounts)
        with self._running_container(image_to_run, config, command, terminal=terminal) as (name, attachment):
            if terminal:
                columns, lines = shutil.get_terminal_size()
                with suppress(APIError):
                    self._api.resize(name, height=lines, width=columns)
            attachment.relay(terminal=terminal)
            return int(self._api.wait(name)["StatusCode"])

    def close(self) -> None:
        with self._count_changed:
            self._count_changed.wait_for(lambda: self._container_count == 0, timeout=_CLOSE_SECONDS)
        self._api.close()


def open_docker(sources: Sources) -> Docker:
    """Connect to Docker or Podman, and remove what killed invocations left there. Raises EngineUnavailable."""
    daemon = Daemon(sources.settings.gpus)
    engine = Docker(daemon, sources.cache, sources.stop, mounts=sources.settings.mounts)
    engine.remove_orphans()
    return engine
