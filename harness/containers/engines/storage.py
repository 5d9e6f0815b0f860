"""Find out how an engine stores images. Each function takes the answer to `docker info`."""

from typing import Any

_SLOW_DRIVERS = {
    "fuse-overlayfs": "reads a large image again for each run",
    "vfs": "copies the whole image for each run",
}


def is_containerd(info: dict[str, Any]) -> bool:
    """Say whether the engine uses the containerd image store, as new installations and Docker Desktop do."""
    return "containerd" in str(info.get("DriverStatus"))


def slowness(info: dict[str, Any]) -> str | None:
    """Say why large images are slow with the engine's storage driver; None if they are not."""
    driver = info.get("Driver")
    if driver not in _SLOW_DRIVERS:
        return None
    problem = _SLOW_DRIVERS[driver]
    return f"the engine's storage driver, {driver}, {problem}. overlay2 is faster, and so is --engine bubblewrap"
