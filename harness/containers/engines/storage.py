"""What an engine's way of storing images means for us. Each function takes the answer to `docker info`."""

from typing import Any

_SLOW = {"fuse-overlayfs": "reads a large image anew for each run", "vfs": "copies the whole image for each run"}


def is_containerd(info: dict[str, Any]) -> bool:
    """Say whether the engine has the image store of new installs and of Docker Desktop."""
    return "containerd" in str(info.get("DriverStatus"))


def slowness(info: dict[str, Any]) -> str | None:
    if (driver := info.get("Driver")) not in _SLOW:
        return None
    return f"the engine's storage driver, {driver}, {_SLOW[driver]}. overlay2 is faster, and so is --engine bubblewrap"
