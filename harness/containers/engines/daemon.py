"""Connect to Docker or Podman, find out what it can do, and translate its errors into ours."""

import os
import platform
import resource
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import docker
import requests
import urllib3
from docker.errors import APIError, DockerException
from docker.types import Ulimit

from harness.base.errors import EngineUnavailable, MachineError
from harness.base.model.sandbox import Machine
from harness.base.text import one_line

from .gpus import find_gpus

CONNECTION_ERRORS = (requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError)
_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}
# For each of our limits: the field of `docker info` that says it is supported, and the cgroup controller that sets it.
_INFO_FIELDS = {"memory": "MemoryLimit", "cpus": "CpuCfsQuota", "pids": "PidsLimit"}
_CGROUP_CONTROLLERS = {"memory": "memory", "cpus": "cpu", "pids": "pids"}
# Podman lowers its own process limit to the kernel's pid_max, which is at least this.
_SMALLEST_PID_MAX = 32768
_CONNECT_SECONDS = 10
_REQUEST_SECONDS = 300


class EngineRefusal(MachineError):
    """The engine answered a request with an error."""


def refusal_error(message: object) -> MachineError:
    """Return our error for an error message of the engine."""
    if "no space left" in str(message).lower():
        advice = "Free some space (`repro prune` helps), then run the command again"
        return MachineError(f"the engine's disk is full. {advice}")
    return EngineRefusal(f"the engine refused: {one_line(str(message))}")


@contextmanager
def translate_errors() -> Iterator[None]:
    """Turn the errors of docker-py and its connection into MachineErrors."""
    try:
        yield
    except APIError as error:
        raise refusal_error(error.explanation) from None
    except (DockerException, *CONNECTION_ERRORS):
        raise EngineUnavailable("the engine stopped answering. Restart it, then run the command again") from None


def current_ulimits() -> list[Ulimit] | None:
    """Return this process's hard limits on open files and processes, to pass on to a container.

    By default Podman asks for higher limits than it has itself, which fails when Podman runs inside a container.
    """
    if sys.platform != "linux":
        return None
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    _, most_processes = resource.getrlimit(resource.RLIMIT_NPROC)
    limits = {"nofile": most_files, "nproc": min(most_processes, _SMALLEST_PID_MAX)}
    return [Ulimit(name=name, soft=limit, hard=limit) for name, limit in limits.items() if limit > 0]


def _why_connecting_failed(error: Exception) -> str:
    if "paramiko" in str(error):
        return "over ssh needs `pip install 'repro-harness[ssh]'`"
    if "Permission denied" in str(error):
        return "refuses this user (join the docker group)"
    return "is not running or cannot be reached"


class Daemon:
    """A connection to the Docker or Podman that DOCKER_HOST, or the current Docker context, names."""

    def __init__(self, gpus: tuple[str, ...] | None) -> None:
        """Connect to the engine. `gpus` are those that the user lists; with None, they are detected."""
        use_ssh_client = os.environ.get("DOCKER_HOST", "").startswith("ssh:") and bool(shutil.which("ssh"))
        try:
            client = docker.from_env(timeout=_CONNECT_SECONDS, max_pool_size=256, use_ssh_client=use_ssh_client)
            self.api: Any = client.api
            self.info = self.api.info()
            version = self.api.version()
        except (DockerException, ImportError, *CONNECTION_ERRORS) as error:
            raise EngineUnavailable(f"Docker {_why_connecting_failed(error)}") from None
        if self.info.get("OSType") != "linux":
            raise EngineUnavailable("Docker runs Windows containers, and Linux ones are needed")
        self.api.timeout = _REQUEST_SECONDS
        self.is_local = self.api.base_url == "http+docker://localhost"
        self.is_podman = any("podman" in component["Name"].lower() for component in version.get("Components") or [])
        self.machine = self._describe_machine(version["Version"], gpus)

    def _describe_machine(self, version: str, gpus: tuple[str, ...] | None) -> Machine:
        if gpus is None:
            podman_version = version if self.is_podman else None
            gpus = find_gpus(self.info, local=self.is_local, podman=podman_version)
        podman_host = self._podman_host() if self.is_podman else None
        architecture = self.info["Architecture"]
        return Machine(
            engine="podman" if self.is_podman else "docker",
            version=version,
            arch=_ARCHITECTURES.get(architecture, architecture),
            kernel=self.info["KernelVersion"],
            cpus=self.info["NCPU"],
            memory=self.info["MemTotal"],
            gpus=gpus,
            unenforced=unenforced_limits(self.info, podman_host),
        )

    @property
    def runs_on_this_kernel(self) -> bool:
        """Whether the engine runs directly on this machine, so that mounting the cache is fast.

        Docker Desktop and Podman's machines share folders with a virtual machine, which is slow.
        """
        return self.is_local and sys.platform == "linux" and self.info["KernelVersion"] == platform.release()

    def _podman_host(self) -> dict[str, Any]:
        """Return the "host" part of `podman info`."""
        with translate_errors():
            response = self.api.get(f"{self.api.base_url}/v4.0.0/libpod/info", timeout=30)
        if not response.ok:
            return {}
        return dict(response.json().get("host", {}))


def unenforced_limits(info: dict[str, Any], podman_host: dict[str, Any] | None) -> tuple[str, ...]:
    """Return the limits that an engine cannot set.

    `info` is the answer to `docker info`. Podman's is wrong about limits, so its own API's `podman_host` decides.
    """
    if podman_host is None:
        return tuple(limit for limit, field in _INFO_FIELDS.items() if not info.get(field))
    is_rootless = info.get("Rootless") or podman_host.get("security", {}).get("rootless")
    if not is_rootless:
        return ()
    # A user gets no controller under cgroup v1, and before systemd 252 not the one for CPUs.
    delegated: list[str] = []
    if podman_host.get("cgroupVersion") == "v2":
        delegated = podman_host.get("cgroupControllers") or []
    return tuple(limit for limit, controller in _CGROUP_CONTROLLERS.items() if controller not in delegated)
