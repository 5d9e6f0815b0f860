"""The connection to Docker or Podman, its errors in our words, and what it says that it can do."""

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

_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}
CONNECTION = (requests.RequestException, urllib3.exceptions.HTTPError, ConnectionError)
_CONTROLLERS = {"memory": "memory", "cpus": "cpu", "pids": "pids"}


class EngineRefusal(MachineError):
    """The engine answered, and said no."""


def refusal(message: object) -> MachineError:
    if "no space left" in str(message).lower():
        return MachineError("the engine's disk is full. Free some space (`repro prune` helps), then add --resume")
    return EngineRefusal(f"the engine refused: {one_line(str(message))}")


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise refusal(error.explanation) from None
    except (DockerException, *CONNECTION):
        raise EngineUnavailable("the engine stopped answering. Start it again, then add --resume") from None


def own_ulimits() -> list[Ulimit] | None:
    """Return our own limits on files and processes.

    Podman raises these beyond its own, which fails where it runs inside a container itself.
    """
    if sys.platform != "linux":
        return None
    files, processes = (resource.getrlimit(kind)[1] for kind in (resource.RLIMIT_NOFILE, resource.RLIMIT_NPROC))
    # It first lowers its own to the kernel's pid_max, which is this at the least.
    limits = {"nofile": files, "nproc": min(processes, 32768)}
    return [Ulimit(name=name, soft=most, hard=most) for name, most in limits.items() if most > 0]


class Daemon:
    def __init__(self, gpus: tuple[str, ...] | None) -> None:
        """Connect to the engine. `gpus` are those that the user lists; None leaves it to us to find them."""
        try:
            ssh = os.environ.get("DOCKER_HOST", "").startswith("ssh:") and bool(shutil.which("ssh"))
            self.api: Any = docker.from_env(timeout=10, max_pool_size=256, use_ssh_client=ssh).api
            self.info, version = self.api.info(), self.api.version()
        except (DockerException, ImportError, *CONNECTION) as error:
            denied = "Permission denied" in str(error)
            cause = "refuses this user (join the docker group)" if denied else "is not running or cannot be reached"
            cause = "over ssh needs `pip install 'repro-harness[ssh]'`" if "paramiko" in str(error) else cause
            raise EngineUnavailable(f"Docker {cause}") from None
        if self.info.get("OSType") != "linux":
            raise EngineUnavailable("Docker runs Windows containers, and Linux ones are needed")
        self.api.timeout = 300
        self.is_local = self.api.base_url == "http+docker://localhost"
        self.is_podman = any("podman" in part["Name"].lower() for part in version.get("Components") or [])
        podman = version["Version"] if self.is_podman else None
        self.machine = Machine(
            engine="podman" if self.is_podman else "docker",
            version=version["Version"],
            arch=_ARCHITECTURES.get(self.info["Architecture"], self.info["Architecture"]),
            kernel=self.info["KernelVersion"],
            cpus=self.info["NCPU"],
            memory=self.info["MemTotal"],
            gpus=find_gpus(self.info, local=self.is_local, podman=podman) if gpus is None else gpus,
            unenforced=unenforced(self.info, self._podman_host() if self.is_podman else None),
        )

    @property
    def may_see_our_files(self) -> bool:
        """Whether our cache can be mounted.

        Docker Desktop and Podman's machines share folders with a virtual machine, which is slow.
        """
        return self.is_local and sys.platform == "linux" and self.info["KernelVersion"] == platform.release()

    def _podman_host(self) -> dict[str, Any]:
        with explained():
            response = self.api.get(f"{self.api.base_url}/v4.0.0/libpod/info", timeout=30)
        return dict(response.json().get("host", {})) if response.ok else {}


def unenforced(info: dict[str, Any], podman_host: dict[str, Any] | None) -> tuple[str, ...]:
    """Return the limits that an engine cannot set. Podman's answer to `docker info` is no guide, but its own is."""
    if podman_host is None:
        fields = {"memory": "MemoryLimit", "cpus": "CpuCfsQuota", "pids": "PidsLimit"}
        return tuple(name for name, field in fields.items() if not info.get(field))
    if not (info.get("Rootless") or podman_host.get("security", {}).get("rootless")):
        return ()
    # A user gets no controller under cgroup v1, and before systemd 252 not the one for CPUs.
    delegated = podman_host.get("cgroupControllers") if podman_host.get("cgroupVersion") == "v2" else None
    return tuple(name for name, controller in _CONTROLLERS.items() if controller not in (delegated or ()))
