"""Find the GPUs that an engine can give to a container, and ask for them.

An engine knows GPUs either through CDI (the Container Device Interface), or through the older NVIDIA runtime, which
takes a request for the capability "gpu". `info` is always the engine's answer to `docker info`.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from docker.types import DeviceRequest

_CDI_FOLDERS = ("/etc/cdi", "/var/run/cdi")
# A GPU's name in a CDI file, in YAML or JSON: `name: "0"`, `name: all` or `"name": "GPU-5d1c-77"`.
_NAME_IN_CDI_FILE = re.compile(r"""\bname"?: *["']?(\d+|all|GPU-[\w-]+)\b""")
# Before this release, Podman's Docker API accepts a request for a CDI device and ignores it.
_FIRST_PODMAN_WITH_CDI = (5, 4)


def _cdi_names(info: dict[str, Any], *, is_podman: bool) -> list[str] | None:
    """Return the names of the engine's GPUs in CDI, or None for an engine that does not use CDI."""
    if not is_podman:
        device_ids = " ".join(device.get("ID", "") for device in info.get("DiscoveredDevices") or [])
        return re.findall(r"nvidia\.com/gpu=(\S+)", device_ids) or None
    specs = [path.read_text(errors="replace") for folder in _CDI_FOLDERS for path in Path(folder).glob("*.*")]
    nvidia_specs = [spec for spec in specs if "nvidia.com/gpu" in spec]
    return _NAME_IN_CDI_FILE.findall("\n".join(nvidia_specs))


def gpu_request(gpus: Sequence[str], info: dict[str, Any], *, is_podman: bool) -> DeviceRequest:
    """Return the request for these GPUs, in the form that the engine understands.

    A Docker that knows GPUs only through CDI refuses a request by capability, and Podman drops one silently.
    """
    if _cdi_names(info, is_podman=is_podman) is not None:
        return DeviceRequest(driver="cdi", device_ids=[f"nvidia.com/gpu={gpu}" for gpu in gpus])
    return DeviceRequest(device_ids=list(gpus), capabilities=[["gpu"]])


def _visible_uuids() -> tuple[str, ...]:
    """Return the UUIDs of the GPUs that this process may use."""
    query = ["nvidia-smi", "--query-gpu=index,uuid", "--format=csv,noheader"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=20, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ()
    uuid_by_index = dict(re.findall(r"(\d+), (\S+)", listing))
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if setting is None:
        return tuple(uuid_by_index.values())
    visible = setting.split(",")
    return tuple(uuid for index, uuid in uuid_by_index.items() if index in visible or uuid in visible)


def _podman_has_cdi(version: str) -> bool:
    return tuple(int(number) for number in re.findall(r"\d+", version)) >= _FIRST_PODMAN_WITH_CDI


def find_gpus(info: dict[str, Any], *, local: bool, podman: str | None = None) -> tuple[str, ...]:
    """List the GPUs that the engine can give to a run. `podman` is its version, if the engine is Podman."""
    if podman and not (local and _podman_has_cdi(podman)):
        return ()
    cdi_names = _cdi_names(info, is_podman=bool(podman))
    if cdi_names and set(cdi_names) == {"all"}:
        # WSL2 offers only this name.
        return ("all",)
    numbered = tuple(name for name in cdi_names or () if name.isdecimal())
    if not local:
        return numbered
    # Slurm numbers a job's GPUs from 0, while the engine sees them all. Only a UUID means the same to both.
    if cdi_names is None:
        has_toolkit = "nvidia" in (info.get("Runtimes") or {}) or shutil.which("nvidia-container-runtime-hook")
        return _visible_uuids() if has_toolkit else ()
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return numbered
    return tuple(uuid for uuid in _visible_uuids() if uuid in cdi_names)
