"""Find the GPUs that an engine can hand out."""

import os
import re
import shutil
import subprocess
from typing import Any


def find_gpus(info: dict[str, Any], local: bool) -> tuple[str, ...]:
    """From the engine's own list where it has one; else from the driver, if the engine is local and has the toolkit."""
    devices = (
        re.fullmatch(r"nvidia\.com/gpu=(\d+)", device.get("ID", "")) for device in info.get("DiscoveredDevices") or []
    )
    gpus = [device[1] for device in devices if device]
    toolkit = "nvidia" in (info.get("Runtimes") or {}) or shutil.which("nvidia-container-runtime-hook")
    if not gpus and local and toolkit:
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
