"""Find the GPUs that an engine can hand out."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from docker.types import DeviceRequest

_CDI_FOLDERS = ("/etc/cdi", "/var/run/cdi")
# Before this release, Podman's Docker API takes a request for a CDI device and ignores it.
_PODMAN_WITH_CDI = (5, 4)


def _cdi_names(info: dict[str, Any], *, is_podman: bool) -> list[str] | None:
    """Return the GPUs of an engine that knows them through CDI; None for one that takes a request by capability."""
    if not is_podman:
        listed = " ".join(device.get("ID", "") for device in info.get("DiscoveredDevices") or [])
        return re.findall(r"nvidia\.com/gpu=(\S+)", listed) or None
    specs = (path.read_text(errors="replace") for folder in _CDI_FOLDERS for path in Path(folder).glob("*.*"))
    ours = "\n".join(spec for spec in specs if "nvidia.com/gpu" in spec)
    return re.findall(r"""\bname"?: *["']?(\d+|all|GPU-[\w-]+)\b""", ours)


def request_for(gpus: Sequence[str], info: dict[str, Any], *, is_podman: bool) -> DeviceRequest:
    """Ask for these GPUs in the way that the engine understands.

    A Docker that knows GPUs only through CDI refuses a request by capability, and Podman drops one silently.
    """
    if _cdi_names(info, is_podman=is_podman) is not None:
        return DeviceRequest(driver="cdi", device_ids=[f"nvidia.com/gpu={gpu}" for gpu in gpus])
    return DeviceRequest(device_ids=list(gpus), capabilities=[["gpu"]])


def _own_gpus() -> dict[str, str]:
    """Return the UUIDs of the GPUs that this process may use, by the numbers that it knows them by."""
    try:
        query = ["nvidia-smi", "--query-gpu=index,uuid", "--format=csv,noheader"]
        listing = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return {}
    uuids = dict(re.findall(r"(\d+), (\S+)", listing))
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return {number: uuid for number, uuid in uuids.items() if visible is None or {number, uuid} & {*visible.split(",")}}


def find_gpus(info: dict[str, Any], *, local: bool, podman: str | None = None) -> tuple[str, ...]:
    """List the GPUs that the engine can give to a run. `podman` is its version, if the engine is Podman."""
    if podman and (not local or tuple(map(int, re.findall(r"\d+", podman))) < _PODMAN_WITH_CDI):
        return ()
    names = _cdi_names(info, is_podman=bool(podman))
    if names and set(names) == {"all"}:
        # All that WSL2 offers.
        return ("all",)
    numbered = tuple(name for name in names or () if name.isdecimal())
    if not local:
        return numbered
    if names is None:
        has_toolkit = "nvidia" in (info.get("Runtimes") or {}) or shutil.which("nvidia-container-runtime-hook")
        # Slurm numbers a job's GPUs from 0, while the engine sees them all. Only a UUID means the same to both.
        return tuple(_own_gpus().values()) if has_toolkit else ()
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return numbered
    return tuple(uuid for uuid in _own_gpus().values() if uuid in names)
