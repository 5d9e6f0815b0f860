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


def _has_toolkit(info: dict[str, Any], is_podman: bool) -> bool:
    if is_podman:
        return any(
            b"nvidia.com/gpu" in path.read_bytes() for folder in _CDI_FOLDERS for path in Path(folder).glob("*.*")
        )
    return "nvidia" in (info.get("Runtimes") or {}) or bool(shutil.which("nvidia-container-runtime-hook"))


def request_for(gpus: Sequence[str], info: dict[str, Any], is_podman: bool) -> DeviceRequest:
    """A Docker that knows GPUs only through CDI refuses a request by capability, and Podman drops one silently."""
    if is_podman or "nvidia.com/gpu=" in str(info.get("DiscoveredDevices")):
        return DeviceRequest(driver="cdi", device_ids=[f"nvidia.com/gpu={gpu}" for gpu in gpus])
    return DeviceRequest(device_ids=list(gpus), capabilities=[["gpu"]])


def find_gpus(info: dict[str, Any], local: bool, is_podman: bool = False) -> tuple[str, ...]:
    """From the engine's own list where it has one; else from the driver, if the engine is local and has the toolkit."""
    devices = (
        re.fullmatch(r"nvidia\.com/gpu=(\d+)", device.get("ID", "")) for device in info.get("DiscoveredDevices") or []
    )
    gpus = [device[1] for device in devices if device]
    if not gpus and local and _has_toolkit(info, is_podman):
        try:
            query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
            gpus = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout.split()
        except (OSError, subprocess.SubprocessError):
            return ()
    # Batch systems give each job its GPUs this way.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES") if local else None
    if gpus and visible is not None:
        return tuple(gpu for gpu in visible.split(",") if gpu in gpus or gpu.startswith("GPU-"))
    return tuple(gpus)
